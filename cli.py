"""The `wearcast` program. It only gathers the commands, which import JAX when they run."""

import atexit
import gc
import sys
from collections.abc import Callable

from cyclopts import App, CycloptsError, Parameter

from wearcast.commands import (
    bench,
    demo,
    eval,
    inspect,
    predict,
    printing,
    reproduce,
    train,
    verify,
)
from wearcast.errors import WearcastError

GARBAGE_THRESHOLD = 500_000  # new objects between two collections; Python's own is 700

app = App(
    "wearcast",
    "Predict how long a machine has left, and diagnose its faults from vibration.\n\n"
    "Start with: wearcast demo",
    help_format="plaintext",
    help_flags="--help",
    version_flags=(),
    default_parameter=Parameter(negative=(), allow_repeating=True),
)
app["--help"].show = False
COMMANDS: dict[str, list[Callable[..., None]]] = {
    "For your machines": [
        demo.demo,
        inspect.inspect,
        train.train,
        predict.predict,
        eval.eval,
        eval.backtest,
        train.export,
    ],
    "To learn and to check": [inspect.trace, verify.verify, reproduce.reproduce, bench.bench],
}
for title, commands in COMMANDS.items():
    for place, command in enumerate(commands):
        app.command(command, group=title, sort_key=place)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input gives one message and the exit code 2."""
    # Importing JAX makes a million objects that all stay. Looking through them for garbage, as
    # they come and again at the exit, would take a quarter of a short command's time.
    gc.set_threshold(GARBAGE_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except (WearcastError, CycloptsError) as error:
        printing.note(f"Error: {error.args[0] if isinstance(error, WearcastError) else error}")
        sys.exit(2)


if __name__ == "__main__":
    main()
