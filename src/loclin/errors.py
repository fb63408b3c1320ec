"""Mistakes that a user can mend. The command line prints these without a traceback."""


class LoclinError(ValueError):
    """The base of every error that names a cause and is no bug of ours."""


class SettingsError(LoclinError):
    """A setting is out of range, or two cannot work together."""


class DataError(LoclinError):
    """The input cannot be read, or does not fit the model."""


class ModelFileError(LoclinError):
    """A model file or checkpoint is damaged, foreign or from a newer format."""


class ResourceError(LoclinError):
    """There is too little memory or disk, or the cluster cannot do the job."""


class DivergenceError(LoclinError):
    """Training ran away at the rate that the user gave."""
