"""Errors that a user can fix. The command line prints these without a traceback."""

import re


class Message(str):
    """Text for Python users, with its wording for the command line. Join with +, not f-strings."""

    with_flags: str

    def __add__(self, other: str) -> "Message":
        return hint(for_command_line(self) + for_command_line(other), f"{self}{other}")

    def __radd__(self, other: str) -> "Message":
        return hint(other, other) + self


def hint(with_flags: str, in_python: str | None = None) -> Message:
    """Word advice for both interfaces; --temp-dir becomes temp_dir=. Never pass a user's text."""
    if in_python is None:
        in_python = re.sub(r"--([a-z-]+)", lambda flag: flag[1].replace("-", "_") + "=", with_flags)
    message = Message(in_python)
    message.with_flags = with_flags
    return message


def for_command_line(message: str | Exception) -> str:
    text = message.args[0] if isinstance(message, LoclinError) else message
    return text.with_flags if isinstance(text, Message) else str(text)


class LoclinError(ValueError):
    """The base of every error that names a cause and is not a bug in loclin."""


class SettingsError(LoclinError):
    """A setting is out of range, or two cannot work together."""


class DataError(LoclinError):
    """The input cannot be read, or does not fit the model."""


class ModelFileError(LoclinError):
    """A model file or checkpoint is damaged, foreign or from a newer format."""


class ResourceError(LoclinError):
    """There is too little memory or disk, or the cluster cannot do the job."""


class DivergenceError(LoclinError):
    """Training diverged at the rate that the user gave."""


class ExportError(LoclinError):
    """A model cannot be written in another format."""


class DataWarning(UserWarning):
    """Something about the training data may cost accuracy, or may not be what was meant."""


class Concern(str):
    """A note on the data that Python also gives as a `DataWarning`."""


class RangeWarning(UserWarning):
    """Many of the rows to predict have values beyond the training range."""


INDEX_FROM_ZERO = hint("pass --index-base 0", "pass index_base=0")
