"""The squared envelope spectrum, in which repeated impacts show as lines at their rate.

A flaw strikes once each time it passes, and each strike rings the housing at a resonance. The
spectrum shows only the resonance; the envelope's spectrum shows how often it is struck.
"""

from collections.abc import Mapping

import numpy as np
import scipy  # it loads scipy.fft on first use, so a fleet does not wait for it
from jaxtyping import Float

from ...errors import SettingError
from ..options import split_list
from .spectra import USABLE, hann

HARMONICS = 3  # higher ones smear, since a bearing slips
SLIP = 0.02  # by which a rate may differ from its nominal one: bearings and motors both slip
SIDEBANDS = 4  # on each side of a line, from a flaw that turns through the load with the shaft
ECHO = 1 / 3  # of the strongest order's height; weaker lines may be its further sidebands
WHITENING_BINS = 64  # several lines of a train of impacts, which must keep their proportions
FLOOR_BINS = 31  # of a running median: many more than a line and its sidebands take
CHANCE = 1e-4  # that noise alone lifts one bin so far that it counts as a line
MIN_HEIGHT = 2.5  # times the floor, however long the recording: a real floor is not pure noise

_MULTIPLES = np.arange(1, HARMONICS + 1)

Orders = Mapping[str, float]  # named multiples of the shaft's speed
OrdersGiven = Orders | str | list[str] | tuple[str, ...] | None


def read_orders(given: OrdersGiven) -> dict[str, float]:
    """From a mapping, or from text such as "mesh=32,outer=3.585"."""
    if isinstance(given, Mapping):
        given = [f"{name}={order}" for name, order in given.items()]
    orders: dict[str, float] = {}
    for item in split_list(given):
        name, _, number = map(str.strip, item.rpartition("="))
        try:
            order = float(number)
        except ValueError:
            order = np.nan
        if not name or name in orders or not 0 < order < np.inf:
            raise SettingError(
                f"`--orders` has {item!r}. Give each multiple of the shaft's speed a name of its "
                "own, with a decimal point, such as mesh=32,outer=3.585."
            )
        orders[name] = order
    return orders


def envelope_spectrum(x: Float[np.ndarray, "*batch samples"]) -> Float[np.ndarray, "*batch bins"]:
    """The depth to which each FFT frequency modulates the power of x, which has a peak near 1.

    Whitening divides each bin by the level around it. Gear lines and resonances then weigh no
    more than any other part of the spectrum, so no band has to be chosen.
    """
    from scipy.ndimage import uniform_filter1d

    samples = x.shape[-1]
    bins = scipy.fft.rfft(x)[..., 1 : int(USABLE * samples / 2)]
    level = np.sqrt(np.abs(uniform_filter1d(np.abs(bins) ** 2, WHITENING_BINS, axis=-1)))
    # Without its negative frequencies, the inverse transform is the analytic signal.
    power = np.abs(scipy.fft.ifft(bins / (level + np.float32(1e-12)), samples)) ** 2
    power = power / (power.mean(axis=-1, keepdims=True) + np.float32(1e-30)) - 1
    return np.abs(scipy.fft.rfft(power * hann(samples))) * np.float32(4 / samples)


def near_harmonics(order_in_bins: float, bins: int) -> list[slice]:
    """The bins in which to look for each harmonic that lies within the spectrum."""
    found = []
    for centre in order_in_bins * _MULTIPLES:
        reach = max(SLIP * centre, 1)
        first, last = int(np.ceil(centre - reach)), int(centre + reach)
        if first > 1 and last < bins:  # the taper spreads the mean over bins 0 and 1
            found.append(slice(first, last + 1))
    return found


def over_floor(depth: Float[np.ndarray, "segments bins"]) -> Float[np.ndarray, " bins"]:
    """The segments' mean spectrum, as a multiple of its running median."""
    from scipy.ndimage import median_filter

    mean = np.sqrt((depth**2).mean(axis=0))
    return mean / (median_filter(mean, FLOOR_BINS, mode="mirror") + 1e-30)


def line_height(segments: int) -> float:
    """The multiple of the floor from which a bin is a line. The mean power of noise is gamma."""
    from scipy.special import gammainccinv

    return max(MIN_HEIGHT, (gammainccinv(segments, CHANCE) / gammainccinv(segments, 0.5)) ** 0.5)


def standing_out(
    spectrum: Float[np.ndarray, " bins"], height: float, orders: Orders, turn: float
) -> dict[str, float]:
    """The orders with two harmonics above `height`, strongest first, each with the second's height.

    A line and its sidebands count once, since one flaw's often lie on another's harmonics.

    Args:
        spectrum: As a multiple of its floor.
        turn: The shaft's speed in bins.
    """
    spectrum, left = np.pad(spectrum, (0, 1)), dict(orders)
    found: dict[str, float] = {}
    spectrum[:2] = 0  # the taper spreads the mean over these
    while left:
        combs = {name: _best_comb(spectrum, order * turn) for name, order in left.items()}
        best = max(combs, key=lambda name: combs[name][0])
        if combs[best][0] < max(height, ECHO * max(found.values(), default=0)):
            break
        found[best], fundamental = combs[best]
        sides = fundamental / left.pop(best) * np.arange(-SIDEBANDS, SIDEBANDS + 1)
        lines = fundamental * np.arange(1, 2 * HARMONICS + 1)  # up to a higher order's third
        spectrum[_around(np.add.outer(lines, sides), len(spectrum))] = 0
    return found


def _best_comb(spectrum: Float[np.ndarray, " bins"], nominal: float) -> tuple[float, float]:
    """The height of the second highest harmonic, and the fundamental near `nominal` that has it."""
    if nominal > len(spectrum):
        return 0.0, nominal
    fundamentals = (
        nominal + np.linspace(-1, 1, 2 * int(SLIP * nominal * HARMONICS) + 3) * SLIP * nominal
    )
    heights = spectrum[_around(np.outer(fundamentals, _MULTIPLES), len(spectrum))].max(axis=-1)
    second = np.sort(heights, axis=1)[:, -2]
    best = np.flatnonzero(second == second.max())
    return float(second.max()), float(fundamentals[best[len(best) // 2]])


def _around(places: np.ndarray, bins: int) -> np.ndarray:
    """The three bins over which the taper spreads a line; past the end, the last."""
    return np.add.outer(np.round(places).astype(int), [-1, 0, 1]).clip(0, bins - 1)
