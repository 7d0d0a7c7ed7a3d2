"""The errors that users see. Each message names the place, the cause and the remedy."""

import re

# Control characters could move a terminal's cursor, and the others reorder or break the text.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A message puts each option that it names in backticks, as in "Pass `--time 'hours'`". That tells
# it from the user's own text, such as a file called "pump --old.csv".
_OPTION = re.compile(r"`(--([a-z][a-z-]*)(?:[ =]([^`]*))?)`")


def visible(text: str) -> str:
    """A user's text, with escapes for what a terminal or a page would not show as text."""
    return _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)


def for_command(message: str) -> str:
    """An error or a note as the command shows it: Pass --time 'hours'."""
    return _OPTION.sub(r"\1", message)


def for_python(message: str) -> str:
    """An error or a note with keywords in place of options: Pass `time='hours'`."""
    return _OPTION.sub(_as_keyword, message)


def _as_keyword(option: re.Match[str]) -> str:
    name, value = option[2].replace("-", "_"), option[3]
    if name == "from":  # Python keeps that word for itself
        name = "start"
    if not value:
        return f"`{name}`"
    if name == "set":
        return f"`{value}`"
    if not re.fullmatch(r"['\"].*|[A-Z]+|\d+(\.\d+)?", value):  # quoted, a placeholder, a number
        value = repr(value)
    return f"`{name}={value}`"


class WearcastError(Exception):
    """Base of all our errors. The command prints `args[0]`, and exits with 2.

    `str(error)` names Python's keywords in place of the command's options. `message` is the text
    as it was written, for use within another message or a note.
    """

    def __init__(self, message: str):
        super().__init__(for_command(message))
        self.message = message

    def __str__(self) -> str:
        return for_python(self.message)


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
