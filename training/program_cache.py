"""Compiled programs, kept in the user's private cache folder from one run to the next."""

import logging
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import platformdirs

MAX_BYTES = 500 * 10**6  # some thousand programs


def keep_programs() -> bool:
    """Switch the cache on, unless the user has a folder of their own or the home is read-only."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return False
    folder = platformdirs.user_cache_path("wearcast") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # whoever can write here can run code
    except OSError:
        return False
    with suppress(OSError):  # another process may be evicting too
        evict(folder, MAX_BYTES)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _replace_damaged(folder)
    return True


def evict(folder: Path, most: int) -> None:
    """Remove the programs that were used longest ago, down to `most` bytes."""
    entries = [(entry.stat(), entry.path) for entry in os.scandir(folder)]
    for stat, path in sorted(entries, key=lambda entry: -entry[0].st_atime):
        if (most := most - stat.st_size) < 0:
            Path(path).unlink()


def _replace_damaged(folder: Path) -> None:
    """JAX warns of an entry that was cut short, compiles again, and would leave the entry there."""
    show = warnings.showwarning

    def remove_or_show(message: Warning | str, *rest: Any, **named: Any) -> None:
        damaged = re.match(
            r"Error reading persistent compilation cache entry for '(\w+)", str(message)
        )
        if not damaged:
            return show(message, *rest, **named)
        for path in folder.glob(f"{damaged[1]}-*"):
            path.unlink(missing_ok=True)
        return None

    warnings.showwarning = remove_or_show


def quieten() -> None:
    """On each hit, XLA logs a page about tuning hints that it mistakes for missing CPU features."""
    if jax.config.values["jax_logging_level"] in (None, "NOTSET"):
        jax.config.update("jax_logging_level", "CRITICAL")
        for name in ("jax", "jaxlib"):  # only the log of the C++ part is meant
            logging.getLogger(name).setLevel(logging.WARNING)
