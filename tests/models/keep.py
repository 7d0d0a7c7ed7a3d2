"""Add a tiny model of the current format, with its predictions, for each method that has none.

python tests/models/keep.py
"""

from pathlib import Path

from wearcast import gearbox, health, rul
from wearcast.data import simulate
from wearcast.models import model_file
from wearcast.models.method import FORMAT_VERSION
from wearcast.train import train

HERE = Path(__file__).parent
TINY = {"layers": 3, "dense": 3, "members": 2, "epochs": 3}
CASES = [(fault, speed) for fault in simulate.FAULTS for speed in (21, 23, 25, 27)]
GEARS = {"source": [simulate.gearbox(*case) for case in CASES], "rate": simulate.RATE}
GEARS["labels"] = [fault for fault, _ in CASES]
FLEET = {"source": simulate.fleet(30, life=40)}
KEPT = {
    "history": (TINY | {"epochs": 4, "trees": 6}, FLEET, "fleet.csv"),
    "pca-blstm": (TINY | {"window": 8, "components": 4}, FLEET, "fleet.csv"),
    "spectrum": (
        TINY | {"segment": 128, "layers": 8, "dense": (), "epochs": 10},
        GEARS,
        "gear.wav",
    ),
    "blstm-freq": (
        TINY | {"epochs": 40, "learning_rate": 0.02, "bins": 8, "high_hz": 4000},
        GEARS,
        "gear.wav",
    ),
    "health": ({}, FLEET, "fleet.csv"),
}

if __name__ == "__main__":
    recipes = rul.RECIPES | gearbox.RECIPES | health.RECIPES
    for name, (settings, data, asked) in KEPT.items():
        if not (path := HERE / f"v{FORMAT_VERSION}-{name}.safetensors").exists():
            model_file.save(path, model := train(recipes[name].override(settings), **data))
            table = model.predict(model.read(HERE / asked)).table
            numbers = table.drop(columns=["path", "note", "drivers"], errors="ignore").dropna(
                axis=1, how="all"
            )
            numbers.to_csv(path.with_suffix(".csv"), index=False)
