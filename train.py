"""The stages of training, for every method. `python train.py …` is `wearcast train …`."""

import sys
from dataclasses import replace
from numbers import Integral
from typing import Any

import jax
import numpy as np

from wearcast.data.options import split_list
from wearcast.errors import SettingError, TrainingError
from wearcast.models.method import METHODS, Method
from wearcast.models.recipe import Recipe
from wearcast.training import Ensemble, Run, Task
from wearcast.training.devices import claim_cores
from wearcast.training.monitor import Monitor
from wearcast.training.task import Curves
from wearcast.training.trainer import Trainer, fetch

ALL_PARTS = "all"


def train(
    recipe: Recipe, source: object, seed: int = 0, run: Run = Run(), **options: object
) -> Method:
    """Train the recipe's method, and return it fitted.

    Args:
        source: A table or recordings, as the method's `read_training` takes them.
        seed: The same seed gives the same model.
        run: A progress bar and checkpoints.
        options: How to read the source.
    """
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise SettingError(f"The seed is {seed}: give a whole number from 0 to 2^32 - 1.")
    claim_cores()
    method, rng = METHODS[recipe.method], np.random.default_rng(seed)
    if method.TASK == "rul" and names_several_parts(options):
        # Each part of a machine has lives of its own, so each comes back here by itself.
        return METHODS["parts"].fit(recipe, source, int(seed), run, **options)  # type: ignore[attr-defined]

    # 1. Read the data, and refuse what there is nothing to learn from.
    data = method.read_training(source, recipe, **options)

    # 2. Hold out whole units or groups. Their rows are so alike that a random split would leak.
    fold = method.split(data, recipe, rng)

    # 3. Fit the steps between the readings and the network, such as scaling and PCA.
    model = replace(method.fit_features(data, fold, recipe), seed=int(seed))

    # 4. Train the networks, if the method has any.
    if task := model.task(data, fold, rng):
        networks, curves = run_epochs(task, recipe, seed, run)
        model = replace(model, networks=networks, curves=curves)

    # 5. For `history`: grow a forest, and blend it with the networks and with age alone. The
    #    blend's weights and calibration come from what was held out.
    model = model.fit_blend(data, fold)

    # 6. Score the model on what was held out. A classifier sets its probabilities and its alarm
    #    limits there.
    return model.calibrate(data, fold, task)


def names_several_parts(options: dict[str, Any]) -> bool:
    return options.get("part") == ALL_PARTS or len(split_list(options.get("part"))) > 1


def run_epochs(task: Task, recipe: Recipe, seed: int, run: Run) -> tuple[Ensemble, Curves]:
    """The trained networks, and their losses by epoch.

    With a patience, stop early, and keep the best epoch by the validation loss.
    training/plain.py shows in a few lines what `trainer.epoch` does.
    """
    trainer = Trainer(task, seed)
    monitor = Monitor(trainer, run, repr(recipe))
    patience = None if task.validation is None else task.schedule.patience

    for epoch in monitor.epochs(recipe.name):
        if patience and epoch and epoch - task.schedule.best_epoch(monitor.curves[:, 1]) > patience:
            break
        loss = trainer.epoch(epoch)  # for each batch: the loss, its gradient, an RMSprop step
        weights = fetch(trainer.state[0])
        if not all(np.isfinite(array).all() for array in (loss, *jax.tree.leaves(weights))):
            raise TrainingError(
                f"Training diverged in epoch {epoch + 1}, with a loss of {loss:g}, so there is "
                f"no model. Try a learning_rate below {task.schedule.learning_rate:g}."
            )
        monitor.curves = np.vstack([monitor.curves, [loss, trainer.validate()]])
        if not patience or task.schedule.best_epoch(monitor.curves[:, 1]) == epoch:
            monitor.best = weights

    return Ensemble(task.architecture, monitor.best), monitor.curves


if __name__ == "__main__":
    from wearcast.cli import main

    main(["train", *sys.argv[1:]])
