"""What the lessons share: the training loop of lesson 0, and the checking of exercises."""

from contextlib import suppress

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax

from wearcast.rnn import Weights, plain_scan
from wearcast.rnn.cell import zero_state

plt.rcParams |= {
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
EXERCISES = []  # of the running lesson: each answer with its check


@jax.jit(static_argnums=(1, 2))
def new_lstm(key, inputs, hidden):
    """Small random weights, and a forget bias of 1. Lesson 1 explains their layout."""
    W = jax.random.normal(key, (hidden + inputs, 4 * hidden)) / np.sqrt(hidden + inputs)
    return Weights(W, jnp.zeros(4 * hidden).at[:hidden].set(1))


def run_lstm(weights, x, valid=None, reverse=False):
    """The output h at every step of x, which is (time, batch, inputs), from a state of zeros."""
    return plain_scan(weights, zero_state(weights, x.shape[1]), x, valid, reverse)[1]


def fit(loss, params, steps, rate=0.01, watch=lambda params: 0):
    """Lesson 0's loop, with Adam (lesson 0), clipping (lesson 2), and a rate that falls to 0.

    `loss(params, key)` draws its own batch. Returns the trained parameters, and for each step the
    loss and the value of `watch(params)`.
    """
    schedule = optax.cosine_decay_schedule(rate, steps)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule))

    def train_step(carry, key):
        params, moments = carry
        value, gradient = jax.value_and_grad(loss)(params, key)
        updates, moments = optimiser.update(gradient, moments)
        return (optax.apply_updates(params, updates), moments), (value, watch(params))

    keys = jax.random.split(jax.random.key(1), steps)
    (params, _), (losses, watched) = jax.lax.scan(
        train_step, (params, optimiser.init(params)), keys
    )
    return params, np.asarray(losses), np.asarray(watched)


def save(figure, name):
    figure.savefig(f"lesson-{name}.png", dpi=100)
    print(f"Saved lesson-{name}.png")


class Off(Exception):
    """An answer is wrong. The message says how."""


class Blank(Exception):
    """An answer still returns `...`."""


def expect(got, wanted, hint, within=1e-4):
    """Compare an answer's value with the right one. `hint` names the likely mistake."""
    got, wanted = np.asarray(got, float), np.asarray(wanted, float)
    if got.shape != wanted.shape:
        raise Off(f"The shape is {got.shape}, but should be {wanted.shape}. {hint}")
    wrong = ~np.isclose(got, wanted, rtol=0, atol=within)
    if wrong.any():
        place = tuple(np.argwhere(wrong)[0].tolist())
        where = f" at {list(place)}" if place else ""
        raise Off(f"It gives {got[place]:.4g}{where}, but should give {wanted[place]:.4g}. {hint}")


def grade(answer, check):
    """One of: "right", "not done yet", or "off" with the reason."""

    def attempt(*arguments):
        if (value := answer(*arguments)) is ...:
            raise Blank
        return value

    with suppress(Blank):
        try:
            check(attempt)
        except Off as reason:
            return f"off. {reason}"
        return "right"
    return "not done yet"


def exercise(answer):
    """Put this above a check. It runs the check on `answer` at once, and prints the result."""

    def run(check):
        EXERCISES.append((answer, check))
        print(f"Exercise {answer.__name__}: {grade(answer, check)}")

    return run
