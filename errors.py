"""The errors that users see. Each message names the place, the cause and the remedy."""

import re

# Control characters could move a terminal's cursor, and the others reorder or break the text.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# An option, and its value if that is quoted, a placeholder, a setting or a decimal mark.
_OPTION = re.compile(r"(?<![^\s(])--([a-z][a-z-]*)(?:[ =]('[^']*'|[A-Z]{2,}\b|\w+=\w+|[,.](?= )))?")


def visible(text: str) -> str:
    """A user's text, with escapes for what a terminal or a page would not show as text."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


class WearcastError(Exception):
    """Base of all our errors. The command prints `args[0]`, and exits with 2.

    A message is written with the command's options. In Python it names their keywords instead.
    """

    def __str__(self) -> str:
        return _OPTION.sub(_as_keyword, super().__str__())


def _as_keyword(option: re.Match[str]) -> str:
    name, value = option[1].replace("-", "_"), option[2]
    if name == "set" and value:
        return f"`{value}`"
    name = "start" if name == "from" else name  # Python keeps that word for itself
    return f"`{name}={repr(value) if value in (',', '.') else value}`" if value else f"`{name}`"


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
