"""The errors that users see. Each message names the place, the cause and the remedy."""


class WearcastError(Exception):
    """Base of all our errors. The command prints the message and exits with 2."""


class DataError(WearcastError, ValueError):
    """A table or recording cannot be read, or does not suit the model."""


class SettingError(WearcastError, ValueError):
    """An option or a recipe's setting is out of range."""


class ModelFileError(WearcastError):
    """A model file or checkpoint is damaged, foreign or too new."""


class OutputError(WearcastError):
    """A result cannot be written where it was asked for."""


class TrainingError(WearcastError):
    """Training diverged or collapsed, so there is no model worth saving."""
