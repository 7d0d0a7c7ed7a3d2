"""The command line of accuracy.py and diagnosis.py."""

import argparse
from pathlib import Path

from wearcast.commands import printing
from wearcast.commands.options import parse_settings
from wearcast.papers.ledger import Ledger
from wearcast.training import use_devices


def main(description, *experiments):
    """Each experiment takes a ledger and settings, and returns titled tables."""
    named = {experiment.__name__: experiment for experiment in experiments}
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiment", choices=named, nargs="?", default="test")
    parser.add_argument("--out", type=Path, default=Path("wearcast-results"))
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    printing.note(f"Using {use_devices()}")
    ledger = Ledger(arguments.out, printing.note)
    printing.sections(named[arguments.experiment](ledger, parse_settings(arguments.set)))
