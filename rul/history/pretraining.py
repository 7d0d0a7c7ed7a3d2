"""Make the wear network's weights again: `python -m wearcast.rul.history.pretraining`.

It trains on simulated fleets alone. Each is cut as a user's would be, with some units failed and
the rest still running, and each of its units is asked about with the others as references.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import joblib
import numpy as np
import safetensors.numpy
from jaxtyping import Array, Float, Int

from ...data.simulate.wear import WornUnit, log_uniform, wearing_fleet
from ...models.model_file import weights_by_gate
from ...models.recipe import NetworkRecipe
from ...rnn import Network
from ...rnn.noise import Seeds
from ...train import run_epochs
from ...training import Run, Task, use_devices
from ...training.task import Losses
from .wear import ARCHITECTURE, WEIGHTS, mixture
from .wear_inputs import References, Watched, distances, line_terms, network_inputs

FLEETS = 30_000
QUESTIONS = 36  # rows of each fleet, at most
PAIRED = 4  # of so many rows, one is also asked about twice more, moved towards the limit
ORDER_WEIGHT = 12.0  # in the loss, of a longer life for the nearer of such a pair
RECIPE = NetworkRecipe(
    "wear", epochs=5, batch=256, learning_rate=4e-3, anneal=True, clip=1.0, weight_decay=0.02
)


class Examples(NamedTuple):
    x: Float[np.ndarray, "n steps inputs"]
    y: Float[np.ndarray, " n"]  # ln(time left / time watched)
    further: Float[np.ndarray, "pairs steps inputs"]  # from the limit
    nearer: Float[np.ndarray, "pairs steps inputs"]


def examples(seed: int) -> Examples:
    """Some rows of one new fleet."""
    rng = np.random.default_rng(seed)
    units, blur = wearing_fleet(rng)
    span = max(np.quantile([1 - np.nan_to_num(unit.wear[0]) for unit in units], 0.75), 0.3)
    lives = [_watch(unit, span) for unit in units]
    references = _references(units, lives, rng)

    # Both ends of a life are asked about more often: they are the hardest, and matter most.
    asked = rng.integers(len(units), size=min(QUESTIONS, QUESTIONS // 3 * len(units)))
    rows = [int(rng.beta(0.85, 0.85) * 0.9999 * len(units[k].age)) for k in asked]
    histories = [_part(lives[k], slice(row + 1)) for k, row in zip(asked, rows, strict=True)]
    left = np.array([units[k].life - units[k].age[row] for k, row in zip(asked, rows, strict=True)])

    # Without such pairs, the network would take a reading near the limit for an outlier.
    further, nearer = zip(*(_moved(history, rng) for history in histories[::PAIRED]), strict=True)
    now = _join([_part(history, slice(-1, None)) for history in (*histories, *further, *nearer)])
    others = np.r_[asked, asked[::PAIRED], asked[::PAIRED]][:, None, None] != np.arange(len(units))
    x = network_inputs(now, references, blur * rng.lognormal(0, 0.3), others).astype(np.float16)
    left = left.clip(0) + rng.uniform(0.005, 0.03, len(left))  # so that its logarithm is finite
    y = np.log(left / now.time[: len(left), 0]).astype(np.float32)
    return Examples(x[: len(y)], y, *np.split(x[len(y) :], 2))


def _watch(unit: WornUnit, span: float) -> Watched:
    age, (distance, seen) = unit.age[:, None] + 1, distances(unit.wear[:, None], 1.0, span)
    time, settings = age - age[0] + 1, np.tile(unit.settings, (len(age), 1))
    return Watched(age, time, distance, seen, line_terms(time, distance, seen).cumsum(0), settings)


def _references(
    units: list[WornUnit], lives: list[Watched], rng: np.random.Generator
) -> References:
    """The fleet as it was on one day, or else with each unit at a random point of its life."""
    lengths = np.array([len(unit.age) for unit in units])
    watched = np.array([unit.life - unit.age[0] for unit in units])
    if rng.random() < 0.3:
        day = np.quantile(watched, rng.random()) * log_uniform(rng, 0.2, 1.5)
        shown, failed = np.array([(life.time <= day + 1).sum() for life in lives]), watched <= day
    else:
        failed = np.arange(len(units)) < log_uniform(rng, 0.5, 2 * len(units), 0.65) - 0.5
        shares = rng.uniform(0.1, 1, len(units)) * min(rng.uniform(0.3, 1.6), 1)
        shown = np.ceil(shares * lengths).astype(int)
    shown = np.where(failed, lengths, shown.clip(1))
    past = _join([_part(life, slice(rows)) for life, rows in zip(lives, shown, strict=True)])
    left = np.array([max(unit.life - unit.age[-1], 0) for unit in units])
    return References.fit(past, shown, left, failed)


def _moved(history: Watched, rng: np.random.Generator) -> list[Watched]:
    """Its last row twice, with the history moved towards the limit: first less, then more."""
    shape = (history.time / history.time[-1]) ** log_uniform(rng, 1, 10 * len(history.time) ** 1.5)
    less = rng.uniform(-0.2, 0.9)
    moved = []
    for share in less, min(less + rng.uniform(0.05, 0.5), 1):
        distance = (history.distance - share * shape * history.distance[-1].clip(0)) * history.seen
        sums = line_terms(history.time, distance, history.seen).sum(axis=0, keepdims=True)
        moved.append(history._replace(distance=distance, sums=sums))
    return moved


def _part(watched: Watched, rows: slice) -> Watched:
    return Watched(*(field[rows] for field in watched))


def _join[T: (Watched, Examples)](parts: list[T]) -> T:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def loss(
    network: Network, data: Examples, rows: Int[Array, " batch"], seeds: Seeds | None
) -> Losses:
    """The negative log-likelihood, and a penalty where the nearer of a pair lasts longer."""
    pairs = rows[::PAIRED] // PAIRED
    parts = [jnp.asarray(data.x)[rows], *(jnp.asarray(x)[pairs] for x in data[2:])]
    x = jnp.concatenate(parts).astype(jnp.float32)
    centre, scale, odds = mixture(network(x.swapaxes(0, 1)), x, jnp)
    weight, logistic, n = jax.nn.softmax(odds), jax.scipy.stats.logistic, len(rows)

    density = logistic.logpdf(jnp.asarray(data.y)[rows, None], centre[:n], scale[:n])
    likelihood = jax.nn.logsumexp(density + jax.nn.log_softmax(odds[:n]), axis=1)

    centre, scale, weight = (a[n:].reshape(2, len(pairs), 1, -1) for a in (centre, scale, weight))
    times = jax.lax.stop_gradient((centre + scale).mean(axis=0, keepdims=True).swapaxes(2, 3))
    further, nearer = (logistic.cdf(times, centre, scale) * weight).sum(axis=-1)
    return ORDER_WEIGHT * jax.nn.relu(further - nearer).mean() - likelihood, jnp.ones(n)


def main() -> None:
    use_devices()
    data = _join(joblib.Parallel(n_jobs=-1)(map(joblib.delayed(examples), range(FLEETS))))
    task = Task(ARCHITECTURE, RECIPE, loss, data, lambda rng, _: rng.permutation(len(data.y)))
    network, curves = run_epochs(task, RECIPE, 0, Run(progress=True))
    safetensors.numpy.save_file(weights_by_gate(network), WEIGHTS)
    print(f"Saved {WEIGHTS}. The last epoch's loss was {curves[-1, 0]:.3f}.")


if __name__ == "__main__":
    main()
