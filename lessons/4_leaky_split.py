"""Lesson 4: how a leaky split flatters a model.

These simulated gearboxes are all healthy, and their labels are drawn by lot. There is nothing to
learn, so an honest test must show about 50 %.
"""

import matplotlib.pyplot as plt
import numpy as np

from wearcast.data import simulate
from wearcast.gearbox import FaultClassifier

rng = np.random.default_rng(0)
RECORDINGS, PIECES = 120, 8

# %% Each recording runs at a speed of its own, and is cut into pieces.
speeds = rng.permutation(np.linspace(15, 60, RECORDINGS))
pieces = np.concatenate(
    [
        simulate.gearbox("healthy", speed, seed=k).reshape(PIECES, -1)
        for k, speed in enumerate(speeds)
    ]
)
recording = np.repeat(np.arange(RECORDINGS), PIECES)
labels = np.where(recording % 2, "heads", "tails")

# %% Hold out half of the pieces, in two ways.
splits = {
    "pieces at random": rng.random(len(pieces)) < 0.5,
    "whole recordings": recording < RECORDINGS // 2,
}
accuracy = {}
for name, test in splits.items():
    # Without the changes of speed that the recipe usually trains with, it can learn by heart.
    model = FaultClassifier(members=1, folds=0, window=2000, stretch=0, drift=0, tilt=0)
    model.fit(pieces[~test], labels[~test])
    accuracy[name] = model.evaluate(pieces[test], labels[test]).figures["accuracy"]
    print(f"Holding out {name}: {accuracy[name]:.0%} right.")

# In the first split the model has met each test piece's recording. It recognises the speed and
# recalls the label. Windows of one engine leak alike, so wearcast holds out whole units too.
assert accuracy["pieces at random"] > accuracy["whole recordings"] + 0.2

plt.bar(list(accuracy), list(accuracy.values()))
plt.axhline(0.5, color="black", linestyle="--", label="chance")
plt.gca().set(xlabel="what is held out", ylabel="accuracy on random labels")
plt.legend()
plt.savefig("lesson-4.png")
print("Saved lesson-4.png.")
