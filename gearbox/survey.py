"""One pass over a recording: its windows' features, and whether it can be judged at all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from ..data.vibration import resampling, spectra
from ..data.vibration.signals import Samples, Signal
from .framing import Framing

OUTLINE_BANDS = 28  # each wider than speed moves a line
OUTLINES_KEPT = 64  # of a recording's windows
REFERENCES = 1000  # recordings at most, which bounds the model's size
CLIPPED_SHARE = 0.002  # of the samples at a channel's extremes
CHANCE_PEAKS = 4  # samples that may share an extreme without any clipping
STILL = 1e-5  # of a channel's level: float32 holds no smaller movement reliably
MARGIN = 1.5  # on the distance of held-out recordings from the others
LEAST_LIMIT = 0.1  # in log power: about the noise of an outline

Outlines = Float[np.ndarray, "windows bands"]
LogSpectra = Float[np.ndarray, "windows channels bins"]
Extract = Callable[[resampling.Windows, LogSpectra], np.ndarray]  # something for each window


class Survey(NamedTuple):
    values: np.ndarray  # what `extract` made of each window that is not silent
    starts: Int[np.ndarray, " windows"]  # in samples at the model's rate
    spectrum: Float[np.ndarray, "channels bins"]  # the mean log spectrum
    outlines: Outlines
    problem: str  # empty for a sound recording


def survey(signal: Signal, framing: Framing, hop: int, extract: Extract) -> Survey:
    """Read windows that start `hop` samples apart, a block at a time."""
    values, outlines, heard = [], [], []
    total, peaks = np.zeros((1, 1)), _Peaks()
    for raw, windows in resampling.blocks(signal, framing.rate, framing.window, hop):
        peaks.add(raw)
        level = np.abs(windows[..., 0])
        heard.append((np.ptp(windows, axis=-1) > STILL * level + 1e-30).all(axis=1))
        if heard[-1].any():
            windows = windows if heard[-1].all() else windows[heard[-1]]
            log = spectra.log_spectrum(windows, framing.segment)
            values.append(extract(windows, log))
            outlines.append(outline(log[:: 1 + len(log) // OUTLINES_KEPT]))
            total = total + log.sum(axis=0, dtype=float)
    if not heard:
        problem = f"too short: a window has {framing.window} samples"
        problem += f" at {framing.rate:g} Hz" if framing.rate else ""
    elif np.concatenate(heard).mean() < 0.5:
        problem = "silent: a channel does not move"
    else:
        share = peaks.share()
        problem = (
            f"clipped: {share:.1%} of the samples are at the limit" if share > CLIPPED_SHARE else ""
        )
        starts, joined = np.flatnonzero(np.concatenate(heard)) * hop, np.concatenate(outlines)
        kept = joined[:: 1 + len(joined) // OUTLINES_KEPT]
        return Survey(np.concatenate(values), starts, total / len(starts), kept, problem)
    return Survey(np.empty(0), np.empty(0, int), total, np.empty((0, 0)), problem)


def blank_features(framing: Framing, channels: int, extract: Extract) -> np.ndarray:
    """What `extract` makes of one silent window, which shows its shape."""
    windows = np.zeros((1, channels, framing.window), np.float32)
    return extract(windows, spectra.log_spectrum(windows, framing.segment))


class _Peaks:
    """Counts the samples at a channel's extremes. Unless it is clipped, there are one or two."""

    def __init__(self) -> None:
        self.blocks: list[tuple[np.ndarray, np.ndarray]] = []
        self.samples = 0

    def add(self, raw: Samples) -> None:
        rows = np.ascontiguousarray(raw.T)
        high, low = rows.max(axis=1, keepdims=True), rows.min(axis=1, keepdims=True)
        counts = [np.count_nonzero(rows == limit, axis=1) for limit in (high, low)]
        self.blocks.append((np.r_[high[:, 0], -low[:, 0].astype(float)], np.concatenate(counts)))
        self.samples += len(raw)

    def share(self) -> float:
        limits, counts = map(np.array, zip(*self.blocks, strict=True))
        at_limit = (counts * (limits == limits.max(axis=0))).sum(axis=0)
        return float(
            np.where(at_limit > CHANCE_PEAKS, at_limit, 0).reshape(2, -1).sum(axis=0).max()
            / self.samples
        )


def outline(log: LogSpectra) -> Outlines:
    """The spectrum in broad bands: the machine's resonances, without the lines that speed moves."""
    bands = [part.mean(axis=-1) for part in np.array_split(log, OUTLINE_BANDS, axis=-1)]
    return np.stack(bands, axis=-1).reshape(len(log), -1)


@dataclass(frozen=True)
class Familiarity:
    """An outline is familiar if it is about as near to training's as held-out ones were."""

    references: Float[np.ndarray, "references bands"]  # one for each training recording
    limit: float
    noise_margin: float = 0.8  # white noise must be this much nearer than training, to be named

    @classmethod
    def fit(
        cls,
        outlines: list[Outlines],
        group: Int[np.ndarray, " recordings"],
        label: Int[np.ndarray, " recordings"],
    ) -> Self:
        kept = np.sort(np.random.default_rng(0).permutation(len(outlines))[:REFERENCES])
        references = np.array([outlines[k].mean(axis=0) for k in kept])
        distances = []
        for k in kept:
            others = group[kept] != group[k]
            if (label[kept][others] == label[k]).any():
                distances.append(_distance(outlines[k], references[others]))
            else:  # nothing shows how far another recording of its class would lie
                distances.append(MARGIN * _distance(outlines[k], references))
        return cls(references, max(MARGIN * float(np.quantile(distances, 0.95)), LEAST_LIMIT))

    def problem(self, outlines: Outlines) -> str:
        distance = _distance(outlines, self.references)
        flat = _distance(outlines, np.zeros((1, outlines.shape[1])))
        if flat < self.noise_margin * distance:
            return "unfamiliar: more like white noise than like any training recording"
        if distance > self.limit:
            return (
                f"unfamiliar: its spectrum lies {distance / self.limit:.1f} times the limit "
                "from training's"
            )
        return ""


def _distance(outlines: Outlines, references: Float[np.ndarray, "references bands"]) -> float:
    """The median window's root mean square difference from its nearest reference."""
    squares = (
        (outlines**2).sum(axis=1)[:, None]
        + (references**2).sum(axis=1)
        - 2 * outlines @ references.T
    )
    return float(np.sqrt(max(np.median(squares.min(axis=1)), 0) / outlines.shape[1]))
