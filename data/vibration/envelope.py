"""The squared envelope spectrum, in which repeated impacts show as lines at their rate.

A flaw strikes once each time it passes, and each strike rings the housing at a resonance. The
spectrum shows only the resonance; the envelope's spectrum shows how often it is struck.
"""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy  # it loads scipy.fft on first use, so a fleet does not wait for it
from jaxtyping import Float

from ...errors import SettingError
from ..options import split_list
from .spectra import USABLE, hann

HARMONICS = 3  # higher ones smear, since a bearing slips
SLIP = 0.02  # by which a rate may differ from its nominal one: bearings and motors both slip
WHITENING_BINS = 64  # several lines of a train of impacts, which must keep their proportions
MIN_TEETH = 7  # fewer are found only on worms

Orders = Mapping[str, float]  # named multiples of the shaft's speed
OrdersGiven = Orders | str | list[str] | tuple[str, ...] | None


def read_orders(orders: OrdersGiven, bearing: OrdersGiven = None) -> dict[str, float]:
    """The options `--orders` and `--bearing`, each a mapping or text such as "mesh=32,shaft=1"."""
    named = _read_numbers(orders)
    if named is None or 0 in named.values():
        raise SettingError(
            f"`--orders` is {orders!r}. Give each multiple of the shaft's speed a name of its "
            "own, with a decimal point, such as mesh=32,outer=3.585."
        )
    if not bearing:
        return named
    match {"angle": 0} | (_read_numbers(bearing) or {}):
        case {"balls": balls, "ball": ball, "pitch": pitch, "angle": angle, **others} if (
            not others
            and balls % 1 == 0
            and ball < pitch
            and 0 < balls * ball <= math.pi * pitch
            and angle <= 90
        ):
            flaws = bearing_orders(balls, ball, pitch, angle)
        case _:
            raise SettingError(
                f"`--bearing` is {bearing!r}. Give the count of balls in a row, their diameter, "
                "the pitch diameter in the same unit, and any contact angle in degrees, such as "
                "balls=9,ball=7.94,pitch=39.04,angle=0. The balls must fit on the pitch circle."
            )
    if twice := flaws.keys() & named.keys():
        raise SettingError(f"`--bearing` gives {min(twice)}, so rename that one in `--orders`.")
    return flaws | named


def _read_numbers(given: OrdersGiven) -> dict[str, float] | None:
    """None unless each item has a name of its own and a number from 0 up."""
    if isinstance(given, Mapping):
        given = [f"{name}={number}" for name, number in given.items()]
    numbers: dict[str, float] = {}
    for item in split_list(given):
        name, _, text = map(str.strip, item.rpartition("="))
        number = pd.to_numeric(text, errors="coerce")
        if not name or name in numbers or not 0 <= number < np.inf:
            return None
        numbers[name] = float(number)
    return numbers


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
    for centre in order_in_bins * np.arange(1, HARMONICS + 1):
        reach = max(SLIP * centre, 1)
        first, last = int(np.ceil(centre - reach)), int(centre + reach)
        if first > 1 and last < bins:  # the taper spreads the mean over bins 0 and 1
            found.append(slice(first, last + 1))
    return found


def is_mesh(order: float) -> bool:
    """Is it a count of teeth? A bearing's orders are seldom whole, and a shaft's are low."""
    return order % 1 == 0 and order >= MIN_TEETH


def bearing_orders(balls: float, ball: float, pitch: float, angle: float = 0) -> dict[str, float]:
    """How often in a turn of the inner ring each flaw strikes, if the outer ring stands still.

    Makers call these BPFO, BPFI, 2 × BSF and FTF. A flaw on a ball strikes both races in a spin.

    Args:
        balls: How many balls or rollers a row has.
        ball: Their diameter.
        pitch: That of the circle through their centres, in the same unit.
        angle: The contact angle in degrees.
    """
    ratio = ball / pitch * math.cos(math.radians(angle))
    cage = (1 - ratio) / 2
    spin = pitch / ball * (1 - ratio**2)
    return {"outer": balls * cage, "inner": balls * (1 - cage), "ball": spin, "cage": cage}
