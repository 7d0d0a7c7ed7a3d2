"""What the network reads of a window: its samples, its FFT amplitudes or its log spectrum."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from ..data.vibration import resampling, spectra
from ..errors import SettingError
from .recipes import GearRecipe, PaperRecipe, SpectrumRecipe

MIN_WINDOW = 64
Features = Float[np.ndarray, "windows steps channels"]  # a step is a sample or a bin


@dataclass(frozen=True)
class Framing:
    rate: float | None
    window: int
    segment: int  # Welch's
    spectrum: bool
    bins: int = 0
    band: tuple[float, ...] = ()  # in FFT bins

    @classmethod
    def choose(cls, recipe: GearRecipe, rate: float | None, shortest: int) -> Self:
        usual = 2 ** round(np.log2(max(rate / 4, 1024))) if rate else 1000
        window = recipe.window or max(MIN_WINDOW, min(usual, shortest))
        quarter = 2 ** round(np.log2(max(window / 4, MIN_WINDOW)))
        if window < MIN_WINDOW:
            raise SettingError(
                f"The setting window is {window}: give {MIN_WINDOW} samples or more."
            )
        if isinstance(recipe, SpectrumRecipe):
            return cls(rate, window, min(recipe.segment, quarter), True)
        assert isinstance(recipe, PaperRecipe)
        if recipe.bins > window // 2:
            raise SettingError(
                f"A window of {window} samples has {window // 2} bins, not {recipe.bins}."
            )
        band: tuple[float, ...] = ()
        if recipe.low_hz or recipe.high_hz:
            if not (rate and recipe.bins and recipe.low_hz < recipe.high_hz <= rate / 2):
                raise SettingError(
                    "A band needs a -freq recipe, a known rate, and low_hz < high_hz ≤ rate / 2."
                )
            band = (recipe.low_hz * window / rate, min(recipe.high_hz * window / rate, window // 2))
        return cls(rate, window, min(1024, quarter), False, recipe.bins, band)

    def features(
        self, windows: resampling.Windows, log_spectrum: np.ndarray | None = None
    ) -> Features:
        """The paper's recipes read the first channel only."""
        if self.spectrum:
            x = (
                spectra.log_spectrum(windows, self.segment)
                if log_spectrum is None
                else log_spectrum
            )
        elif self.bins:
            x = spectra.amplitudes(windows[:, :1], self.bins, self.band)
        else:
            x = windows[:, :1]
        return np.ascontiguousarray(x.swapaxes(1, 2), np.float32)
