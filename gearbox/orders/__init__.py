"""Which of the named orders a recording shows, with no recording of its machine to learn from.

`speed` steadies the recording, `envelopes` finds each order's lines, and a small pretrained
LSTM judges them. `__main__` trains it.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import scipy  # it loads scipy.special on first use
from jaxtyping import Float

from ...data.vibration.envelope import Orders, is_mesh
from ...data.vibration.framing import read_at
from ...data.vibration.reading.signals import Signal
from ...data.vibration.spectra import USABLE, power_spectrum
from ...errors import DataError
from ...features.closeup import OrderVerdict
from ...models.model_file import take_ensemble
from ...rnn import Architecture
from ...training import Ensemble
from ...training.sealed import load_sealed
from .envelopes import BANDS, HARMONICS, INPUTS, STEP, Channels, Envelopes
from .speed import steadied

WEIGHTS = Path(__file__).with_name("weights.safetensors")
ARCHITECTURE = Architecture(INPUTS, layers=(32,), dense=(32,))

TURNS = (8, 160)  # the fewest that can be judged, and the most that are read
LOWEST_ORDER = 0.15
MAX_VALUES = 2**23  # of an excerpt, whatever the speed and the channels
NAMED, DOUBTFUL = 0.9, 0.25  # the chances from which an order is named, and worth a note
SHARPER = 0.5  # in ln(power): so much higher lines show that a speed was followed rightly
WANDER = 0.02  # a speed that varies by more may hide a flaw, even if it is followed
IMPULSIVE = 0.7  # in ln(kurtosis): twice that of Gaussian noise
SEGMENT = 20  # turns, for a spectrum that shows a mesh's sidebands
LINE = 3.0  # times the floor between them, from which those are lines
STRONG_SIDEBANDS = 0.1  # of the mesh's line: the tooth force then swings by a fifth in each turn

Inputs = Float[np.ndarray, "orders hypotheses harmonics inputs"]


def judge_orders(
    signal: Signal, rpm: float | None, orders: Orders, seconds: tuple[float, float] | None = None
) -> OrderVerdict:
    """From the middle of the recording, or of its part between those `seconds`."""
    if not (rpm and (rate := signal.rate)):
        lacks = (
            "the shaft's speed. Pass `--rpm` or `--tacho`"
            if signal.rate
            else "a sample rate. Pass `--rate`"
        )
        raise DataError(f"{signal.source}: named orders need {lacks}, or give it in a manifest.")
    shaft, per_turn = rpm / 60, 60 * rate / rpm
    first, last = np.multiply(seconds or (0, np.inf), rate).clip(0, signal.length)
    length = int(min(last - first, TURNS[1] * per_turn, MAX_VALUES / len(signal.names)))
    if (turns := length / per_turn) < TURNS[0]:
        return OrderVerdict("unsure", f"{turns:.2g} turns are too few to judge orders by")
    visible = {name: o for name, o in orders.items() if LOWEST_ORDER < o < USABLE * per_turn / 2}
    doubts = [f"{name} is too slow or too fast to see" for name in orders if name not in visible]
    if not visible:
        return OrderVerdict("unsure", "; ".join(doubts))

    start = int(first + last - length) // 2
    x = read_at(signal, rate, start, start + length)[1]
    x -= x.mean(axis=1, keepdims=True)
    x /= np.abs(x).max(axis=1, keepdims=True) + np.float32(1e-30)  # any unit then suits float32
    envelopes, notes = Envelopes.of(x, turns, shaft, max(visible.values())), []
    steady, spread = (x, 0) if signal.by_angle else steadied(x, per_turn)
    if steady is not x:
        followed = Envelopes.of(steady, turns, shaft, max(visible.values()))
        gains = followed.sharpness - envelopes.sharpness
        if gains.max() > SHARPER and gains[0] > -SHARPER:  # else it may be another machine's speed
            x, envelopes = steady, followed
        if x is steady and spread > WANDER:
            notes.append(f"the speed varied by {spread:.1%}, and was followed without a tachometer")

    hypotheses = [envelopes.hypotheses(order) for order in visible.values()]
    odds = log_odds(np.array([each.inputs for each in hypotheses]))
    chances = scipy.special.expit(scipy.special.logsumexp(odds, axis=1))
    ranked = sorted(zip(visible, chances.tolist(), strict=True), key=lambda pair: -pair[1])
    found = [pair for pair in ranked if pair[1] >= NAMED] + list(_sidebands(x, per_turn, visible))
    doubts += [f"perhaps {name} ({p:.0%})" for name, p in ranked if DOUBTFUL <= p < NAMED]
    if not found and envelopes.impacts > IMPULSIVE:
        doubts.append("it has impacts that fit no named order")

    k = chances.argmax()
    likeliest, best = ranked[0][0], odds[k].argmax()
    fundamental, spectrum = hypotheses[k].rates[best], hypotheses[k].spectra[best]
    band, channel = divmod(int(spectrum), len(x))
    harmonics = fundamental * np.arange(1, HARMONICS + 1)
    return OrderVerdict(
        "fault" if found else "unsure" if doubts or notes else "nothing found",
        "; ".join(doubts + notes),
        ", ".join(name for name, _ in found),
        (found or ranked)[0][1],
        likeliest,
        channel,
        tuple(edge * USABLE * rate / 2 for edge in BANDS[band]),
        (
            STEP * np.arange(envelopes.heights.shape[1]),
            envelopes.heights[spectrum] * 10 / np.log(10),
        ),
        harmonics,
        np.add.outer(harmonics, np.array([-1, 1]) * fundamental / visible[likeliest]).ravel(),
    )


def log_odds(inputs: Inputs) -> Float[np.ndarray, "orders hypotheses"]:
    """That each hypothesis is a flaw. An order's odds are the sum of its hypotheses'."""
    sequences = np.arange(inputs[..., 0, 0].size)
    steps = np.arange(HARMONICS)[:, None]
    outputs = _shipped().read(
        inputs.reshape(-1, INPUTS), lambda k: k[None] * HARMONICS + steps, sequences
    )
    return outputs.mean(axis=0, dtype=float).reshape(inputs.shape[:2])


@cache
def _shipped() -> Ensemble:
    return take_ensemble(ARCHITECTURE, load_sealed(WEIGHTS, "network", 1)[1])


def _sidebands(x: Channels, per_turn: float, orders: Orders) -> Iterator[tuple[str, float]]:
    """Meshes with strong sidebands, the sign of wear, and the chance that noise is not so high."""
    segment = min(int(SEGMENT * per_turn), x.shape[1])
    turn = segment / per_turn  # in bins
    reach = round(turn / 4)  # the speed may be a little off, but a sideband is a turn away
    for name in (name for name, order in orders.items() if is_mesh(order)):
        centres = [round((orders[name] + side) * turn) - 1 for side in (-1, 0, 1)]
        for spectrum in np.sqrt(power_spectrum(x[None], segment)[0]):
            if centres[-1] + reach >= len(spectrum):
                break
            below, line, above = (spectrum[k - reach : k + reach + 1].max() for k in centres)
            height = min(below, line, above) / np.median(spectrum[centres[0] : centres[-1] + 1])
            if height > LINE and below + above >= 2 * STRONG_SIDEBANDS * line:
                yield f"{name} sidebands", float(1 - 0.5**height**2)  # Rayleigh's distribution
                break
