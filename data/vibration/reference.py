"""What healthy recordings look like, for an analyst to set beside a new one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from .closeup import Closeup
from .framing import Framing
from .reading.signals import Signal
from .survey import Levels, stretches

RANGE = (0.01, 0.99)  # of healthy stretches, so that one knock in training does not set it
SPECTRA_KEPT = 8  # enough to hold one near each speed

FineSpectrum = Float[np.ndarray, "channels bins"]


@dataclass(frozen=True)
class Reference:
    low: Float[np.ndarray, "3 channels"]  # RMS, peak and kurtosis
    high: Float[np.ndarray, "3 channels"]
    spectra: Float[np.ndarray, "recordings channels bins"]  # of whole windows

    @classmethod
    def fit(
        cls, signal: Callable[[int], Signal], levels: Sequence[Levels], framing: Framing
    ) -> Self:
        """From the levels of each healthy recording's windows. `signal` opens one by its number."""
        seen = [each.over(part) for each in levels for part in stretches(len(each.rms))]
        low, high = np.quantile(seen, RANGE, axis=0)
        kept = range(0, len(levels), -(-len(levels) // SPECTRA_KEPT))
        closeups = (Closeup.of(signal(k), framing) for k in kept)
        return cls(low, high, np.array([closeup.fine_spectrum for closeup in closeups]))

    def nearest(self, spectrum: FineSpectrum) -> FineSpectrum:
        """The healthy spectrum that is most alike, and so likely of the same speed and load."""
        differences = np.log(self.spectra + 1e-30) - np.log(spectrum[None] + 1e-30)
        return self.spectra[differences.std(axis=-1).mean(axis=-1).argmin()]
