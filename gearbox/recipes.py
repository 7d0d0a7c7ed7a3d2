"""The recipes for recordings: our default, and the gearbox paper's four."""

from dataclasses import dataclass, replace

from ..models.recipe import Recipe, setting


@dataclass(frozen=True)
class GearRecipe(Recipe):
    window: int = setting(1000, 0, 2**22)  # samples; 0 takes about a quarter of a second
    folds: int = setting(0, 0, 64)  # members that each leave out some recordings


@dataclass(frozen=True)
class PaperRecipe(GearRecipe):
    bins: int = setting(0, 0, 10**5)  # FFT amplitudes; 0 reads the samples themselves
    low_hz: float = setting(0.0, 0, 1e10)  # with high_hz, the band that the amplitudes cover
    high_hz: float = setting(0.0, 0, 1e10)


@dataclass(frozen=True)
class SpectrumRecipe(GearRecipe):
    segment: int = setting(2048, 64, 2**16)  # Welch's, or a quarter of the window if that is less
    bands: int = setting(7, 1, 1024)  # the steps of the LSTM
    stretch: float = setting(0.15, 0, 1)  # how far training moves spectral lines, as speed does
    drift: float = setting(
        0.7, 0, 10
    )  # how much of one recording's difference from another it adds
    tilt: float = setting(0.6, 0, 10)  # random slopes and bows of the log spectrum, as load gives
    noise: float = setting(0.3, 0, 10)


_TIME = PaperRecipe("blstm-time", layers=(100, 50, 30), dense=(30,))
_FREQ = PaperRecipe("blstm-freq", layers=(50, 50, 50), dense=(50,), bins=50)
RECIPES: dict[str, GearRecipe] = {
    recipe.name: recipe
    for recipe in (
        SpectrumRecipe(
            "spectrum",
            layers=(48,),
            dense=(),
            dropout=0.1,
            members=6,
            folds=4,
            epochs=20,
            batch=64,
            learning_rate=3e-3,
            anneal=True,
            clip=1.0,
            window=0,
        ),
        _TIME,
        replace(_TIME, name="lstm-time", bidirectional=False),
        _FREQ,
        replace(_FREQ, name="lstm-freq", bidirectional=False),
    )
}
