"""The recipes for tables: our default, and the paper's Tables 3 to 5."""

from dataclasses import dataclass, replace

from ..models.recipe import Recipe, setting

PAPER_CAP = 140.0  # the paper's "degradation threshold"


@dataclass(frozen=True)
class LifeRecipe(Recipe):
    cap: float = setting(0.0, 0, 1e15)  # 0 takes it from the data
    components: float = setting(0.0, 0, 2000)  # a count, a share of the variance, or 0 for no PCA


@dataclass(frozen=True)
class WindowRecipe(LifeRecipe):
    window: int = setting(50, 1, 10**4)
    validation: float = setting(0.05, 0, 0.9)  # share of the units


@dataclass(frozen=True)
class HistoryRecipe(LifeRecipe):
    baseline: int = setting(50, 0, 1000)  # the first rows, whose mean is the unit's own normal
    floor: float = setting(1.1, 0, 1e6)  # components need this many times the noise's variance
    noise: float = setting(0.15, 0, 10)  # added to each row; a sensor's own noise is 0.5
    baseline_noise: float = setting(0.5, 0, 10)  # on each history's baseline
    partial: float = setting(0.25, 0, 0.9)  # share of the rows from excerpts and gappy copies
    horizon: float = setting(1.2, 1, 100)  # in caps: past it, only "more than this" is learnt
    squared_error: float = setting(100.0, 0, 1e4)  # weight of eq. 11 beside the likelihood


_PCA_BLSTM = WindowRecipe(
    "pca-blstm",
    layers=(100, 100),
    dense=(30,),
    dropout=0.2,
    batch=100,
    patience=10,
    epochs=200,
    components=12,
)
RECIPES: dict[str, LifeRecipe] = {
    recipe.name: recipe
    for recipe in (
        HistoryRecipe(
            "history",
            layers=(64,),
            dense=(32,),
            bidirectional=False,
            dropout=0.1,
            memory=50,
            members=6,
            epochs=100,
            batch=8,
            learning_rate=6e-3,
            anneal=True,
            clip=1.0,
            weight_decay=0.5,
            components=24,
        ),
        _PCA_BLSTM,
        replace(_PCA_BLSTM, name="blstm", layers=(100, 50), components=0),
        replace(
            _PCA_BLSTM,
            name="lstm",
            layers=(100, 50),
            dense=(),
            bidirectional=False,
            batch=200,
            components=0,
        ),
    )
}
