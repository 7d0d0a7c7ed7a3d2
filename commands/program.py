"""Turning functions into a command line, and our errors into one message and exit code 2."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import typer

from ..errors import WearcastError
from . import printing

HELP = "Predict how long an engine has left, and diagnose a gearbox from its vibration."


def run(commands: dict[str, Callable[..., None]], arguments: list[str] | None = None) -> None:
    app = typer.Typer(
        help=HELP, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
    )
    for name, command in commands.items():
        app.command(name)(_with_groups(command))
    try:
        app(arguments)
    except WearcastError as error:
        printing.note(f"Error: {error}")
        sys.exit(2)


def _with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of each dataclass parameter as options, so commands can share them."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if is_dataclass(p.annotation)
    }

    def flat(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    options = [p for p in parameters if p.name not in groups]
    options += [
        p for group in groups.values() for p in inspect.signature(group).parameters.values()
    ]
    flat.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    flat.__annotations__ = {p.name: p.annotation for p in options}
    flat.__doc__ = command.__doc__
    return flat
