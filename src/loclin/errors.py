"""Errors that a user can fix. The command line prints these without a traceback."""

import re
import sys
import warnings
from collections.abc import Iterable
from typing import Any, Self


class Message(str):
    """Text for Python users, with its wording for other callers. Join with +, not f-strings."""

    with_flags: str
    in_memory: str  # a table in memory takes none of the options that only `scan` has

    def __new__(cls, text: str) -> Self:
        self = super().__new__(cls, text)
        self.with_flags = getattr(text, "with_flags", str(text))
        self.in_memory = getattr(text, "in_memory", str(text))
        return self

    def __add__(self, text: str) -> "Message":
        other = Message(text)
        in_memory = self.in_memory + other.in_memory
        return hint(self.with_flags + other.with_flags, f"{self}{other}", in_memory)

    def __radd__(self, text: str) -> "Message":
        return Message(text) + self


def hint(with_flags: str, in_python: str | None = None, in_memory: str | None = None) -> Message:
    """Word advice for each caller; --temp-dir becomes temp_dir=. Never pass a user's text.

    Give `in_memory` if a table in memory can meet the advice, and only `scan` has its option.
    """
    if in_python is None:
        in_python = re.sub(r"--([a-z-]+)", lambda flag: flag[1].replace("-", "_") + "=", with_flags)
    message = Message(in_python)
    message.with_flags = with_flags
    message.in_memory = in_python if in_memory is None else in_memory
    return message


def for_command_line(message: str | Exception) -> str:
    text = message.args[0] if isinstance(message, LoclinError) else message
    return text.with_flags if isinstance(text, Message) else str(text)


def for_table_in_memory(text: str) -> str:
    if not isinstance(text, Message):
        return text
    return type(text)(hint(text.with_flags, text.in_memory))


class LoclinError(ValueError):
    """The base of every error that names a cause and is not a bug in loclin. It is a ValueError.

    Examples
    --------
    >>> import loclin
    >>> try:
    ...     loclin.LinearRegressor(max_iter=0).fit([[1], [2]], [2, 4])
    ... except loclin.LoclinError as error:
    ...     print(type(error).__name__, error)
    SettingsError max_iter must be a whole number of 1 or more, not 0
    """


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
    """Something about the training data may cost accuracy, or may not be what was meant.

    The same text is among the estimator's `notes_`, and so is kept if the warning is silenced.

    Examples
    --------
    >>> import loclin, warnings
    >>> flats = {"rooms": [1, 2, 3, 4] * 25, "price": [100, 200, 300, None] * 25}
    >>> with warnings.catch_warnings(action="ignore", category=loclin.errors.DataWarning):
    ...     model = loclin.LinearRegressor().fit(flats, "price")
    >>> [note for note in model.notes_ if "target" in note]
    ['Rows without a target: 25.']
    """


class Concern(Message):
    """A note on the data that Python also gives as a `DataWarning`."""


class RangeWarning(UserWarning):
    """A tenth or more of the rows to predict lie beyond the training range in some column.

    Check the units, or train on rows like these.

    Examples
    --------
    >>> import loclin, warnings
    >>> model = loclin.LinearRegressor().fit({"metres": [1, 2] * 50}, [2, 4] * 50)
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = model.predict({"metres": [150]})
    >>> caught[0].category.__name__
    'RangeWarning'
    """


def warn_of_concerns(notes: Iterable[str]) -> None:
    """Give each concern among the notes as a warning, at the line that called into loclin."""
    frame: Any = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "loclin":
        frame, level = frame.f_back, level + 1
    for note in notes:
        if isinstance(note, Concern):
            warnings.warn(str(note), DataWarning, stacklevel=level)


INDEX_FROM_ZERO = hint("pass --index-base 0", "pass index_base=0")
