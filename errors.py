"""The errors that users see. Each message names the place, the cause and the remedy."""

import re

# Control characters could move a terminal's cursor, and the others reorder or break the text.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """A user's text, with escapes for what a terminal or a page would not show as text."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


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
