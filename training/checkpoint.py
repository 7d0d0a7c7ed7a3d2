"""The state of an unfinished training, from which `--resume` goes on."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..errors import ModelFileError
from ..models.recipe import Recipe
from .sealed import digest, load_sealed, save_sealed

VERSION = 1


def fingerprint(recipe: Recipe, seed: int, *arrays: Any) -> str:
    """What a checkpoint must share with the run that resumes it."""
    return digest([asdict(recipe), seed], map(np.asarray, jax.tree.leaves(arrays)))


def save(path: Path, identity: str, state: Any, curves: np.ndarray) -> None:
    tensors = {str(k): leaf for k, leaf in enumerate(jax.tree.leaves(state))}
    header = {"format": "checkpoint", "version": VERSION, "identity": identity}
    save_sealed(path, header, tensors | {"curves": curves})


def load(path: Path, identity: str, like: Any) -> tuple[Any, np.ndarray]:
    """The state, in the structure of `like`, and the losses so far."""
    header, tensors = load_sealed(path, "checkpoint", VERSION)
    if header["identity"] != identity:
        raise ModelFileError(
            f"The checkpoint {path} comes from other data, other settings or another seed. "
            "Repeat the first command, or leave out --resume to start again."
        )
    structure: Any = jax.tree.structure(like)
    leaves = [tensors[str(k)] for k in range(structure.num_leaves)]
    return structure.unflatten(leaves), tensors["curves"]
