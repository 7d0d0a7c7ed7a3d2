"""What a method gives the training loop: a network to build, data, a loss and a schedule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import optax
from jaxtyping import Array, Float, Int, PyTree
from msgspec import Meta

from ..rnn import Architecture, Network
from ..rnn.noise import Seeds

WARM_UP = 0.1  # share of the training in which an annealed rate rises, while RMSprop's mean settles
# With annealing, the last epoch counts as the best even if its validation loss is higher by this
# share. While the rate is high the weights jump about, so an early low is mostly luck.
HEAD_START = 0.25

Examples = Int[np.ndarray, "examples ..."]  # indices into the data, so that no row is copied
Losses = tuple[Float[Array, " batch"], Float[Array, " batch"]]  # each example's loss and weight
Loss = Callable[[Network, PyTree, Array, Seeds | None], Losses]  # (network, data, examples, seeds)
Curves = Float[np.ndarray, "epochs 2"]  # training and validation loss; NaN without validation


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How many networks train, for how long and how fast."""

    members: Annotated[int, Meta(ge=1, le=64)] = 1
    """The networks of the ensemble."""
    epochs: Annotated[int, Meta(ge=1, le=10**5)] = 100
    """The most epochs to train for."""
    batch: Annotated[int, Meta(ge=1, le=2**16)] = 32
    """The examples in one step."""
    learning_rate: Annotated[float, Meta(ge=0, le=1e6)] = 1e-3
    """RMSprop's rate, or with `anneal` its peak."""
    anneal: bool = False
    """Warm the rate up, and then let it fall along a cosine."""
    clip: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    """The gradient's largest norm."""
    weight_decay: Annotated[float, Meta(ge=0, le=100)] = 0.0
    """Each step shrinks the weights by this times the rate."""
    patience: Annotated[int, Meta(ge=1, le=10**5)] | None = None
    """Stop after so many epochs without a lower validation loss, and keep the best."""

    def best_epoch(self, validation: Float[np.ndarray, " epochs"]) -> int:
        """That of the lowest validation loss. With `anneal`, later ones have a head start."""
        if self.anneal:
            validation = validation * (1 - HEAD_START * np.arange(len(validation)) / self.epochs)
        return int(np.argmin(validation))

    def rates(self, epoch: int, steps: int) -> Float[np.ndarray, " steps"]:
        """The learning rate at each of an epoch's `steps`."""
        done = (epoch + (np.arange(steps) + 0.5) / steps) / self.epochs
        annealed = np.minimum(done / WARM_UP, 1) * (1 + np.cos(np.pi * done)) / 2
        return np.full(steps, self.learning_rate * (annealed if self.anneal else 1), np.float32)


@dataclass(frozen=True)
class Task:
    architecture: Architecture
    schedule: Schedule
    loss: Loss  # a function or a frozen dataclass, so that equal ones share a compiled program
    data: PyTree[np.ndarray]  # goes to the device once
    draw: Callable[[np.random.Generator, int], Examples]  # a member's epoch; always one size
    validation: list[Examples] | None = None  # for each member
    length: int | None = None  # the steps of an example; it only helps to divide the work


def rmsprop(clip: float | None = None, weight_decay: float = 0) -> optax.GradientTransformation:
    """RMSprop at a rate of 1: the rate is data, so a schedule compiles nothing.

    Epsilon stands outside the root, as in Keras up to 2.10, and in `keras.optimizers.legacy` after
    it. The optimiser that replaced that one in Keras 2.11 has it inside.
    """
    return optax.chain(
        optax.identity() if clip is None else optax.clip_by_global_norm(clip),
        optax.rmsprop(1.0, decay=0.9, eps=1e-7, eps_in_sqrt=False),
        optax.add_decayed_weights(-weight_decay) if weight_decay else optax.identity(),
    )
