"""The layouts that `bench --tune` found fastest on this machine, kept in the user's cache."""

from pathlib import Path

import jax
import msgspec
import platformdirs
from jax.sharding import Mesh

from ..outputs import make_folder, write_atomically
from ..rnn import layouts
from ..rnn.layouts import Layout
from .task import Task


def case_of(task: Task, mesh: Mesh) -> str:
    """All that decides which layout is the fastest. Lengths count as short or long."""
    device, architecture, schedule = mesh.devices.flat[0], task.architecture, task.schedule
    return repr(
        [
            (device.device_kind, jax.process_count(), mesh.devices.shape, jax.__version__),
            (layouts.activations.value, architecture.layers, architecture.bidirectional),
            (schedule.members, schedule.batch, (task.length or 0) >= layouts.LONG),
        ]
    )


def winners() -> dict[str, Layout | None]:
    """By case; None stands for the built-in choice. A damaged file counts as empty."""
    try:
        return msgspec.json.decode(_path().read_bytes(), type=dict[str, Layout | None])
    except OSError, msgspec.DecodeError:
        return {}


def keep_winner(case: str, layout: Layout | None) -> None:
    make_folder(_path().parent)
    write_atomically(_path(), msgspec.json.encode(winners() | {case: layout}))


def _path() -> Path:
    return platformdirs.user_cache_path("wearcast") / "layouts.json"
