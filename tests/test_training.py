from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from flax import nnx
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

from wearcast.bench.timing import layouts_in
from wearcast.errors import ModelFileError, SettingError, TrainingError
from wearcast.models.recipe import NetworkRecipe
from wearcast.rnn import layouts
from wearcast.rul.windowed import WindowLoss
from wearcast.train import run_epochs
from wearcast.training import Ensemble, Run, Task, halves, mesh, monitor, step, tuning
from wearcast.training.plain import plain_loop
from wearcast.training.step import BY_ROW
from wearcast.training.task import rmsprop
from wearcast.training.trainer import Trainer

RECIPE = NetworkRecipe(
    "test", layers=(5, 4), dense=(6,), dropout=0.3, batch=37, epochs=4, learning_rate=0.01
)
X = np.random.default_rng(0).normal(size=(120, 3)).astype(np.float32)
ROWS = np.arange(5, 105)
TASK = Task(
    RECIPE.architecture(3, 1),
    RECIPE,
    WindowLoss(6),
    (X, X[:, 0]),
    lambda rng, _: rng.permutation(ROWS),
    [np.arange(105, 120)],
)


def task_for(recipe, task=TASK):
    return replace(task, architecture=recipe.architecture(3, 1), schedule=recipe)


def start(recipe=RECIPE):
    return Ensemble.create(recipe.architecture(3, 1), recipe.members, 0)


def train(recipe=RECIPE, task=TASK, seed=0, run=Run()):
    return run_epochs(task_for(recipe, task), recipe, seed, run)


def same(a, b):
    jax.tree.map(assert_array_equal, a.params, b.params)


@pytest.mark.parametrize("change", [{}, {"anneal": True, "clip": 0.1, "weight_decay": 0.5}])
def test_the_fast_loop_gives_the_weights_of_the_plain_one(change):
    recipe = RECIPE.override(change)
    plain = nnx.state(plain_loop(start().network(), task_for(recipe), 0))
    fast, untrained = (nnx.state(each.network()) for each in (train(recipe)[0], start()))
    jax.tree.map(partial(assert_allclose, atol=1e-4), plain, fast)
    assert all(
        jax.tree.leaves(jax.tree.map(lambda a, b: abs(a - b).max() > 0.01, plain, untrained))
    )


def test_the_same_seed_gives_the_same_model():
    same(train()[0], train()[0])
    assert not np.allclose(train()[1], train(seed=1)[1])


def test_one_two_and_four_devices_agree_with_dropout_and_an_uneven_batch():
    results = []
    for count in (1, 2, 4):
        trainer = Trainer(task_for(replace(RECIPE, clip=1)), 0, jax.devices("cpu")[:count])
        assert trainer.mesh.shape["batch"] == count

        def first_step(params, data, batches, stepper=trainer.stepper):
            return stepper.gradient(
                jax.tree.map(lambda a: a[0], params), data, jax.tree.map(lambda a: a[0, 0], batches)
            )

        program = mesh.jit_sharded(first_step, trainer.mesh, (P(), P(), BY_ROW), P())
        results.append(program(trainer.state[0], trainer.data, next(trainer.calls(0))[0]))
    assert results[0][0][1] == 37
    for other in results[1:]:
        jax.tree.map(partial(assert_allclose, rtol=1e-5, atol=1e-6), results[0], other)


@pytest.mark.parametrize(("count", "shares"), [(2, 1), (4, 2)])
def test_a_direction_on_each_device_trains_what_one_device_does(count, shares):
    task, cpus = replace(TASK, length=4), jax.devices("cpu")
    one, two = Trainer(task, 0, cpus[:1]), Trainer(task, 0, cpus[:count])
    assert dict(two.mesh.shape) == {"member": 1, "batch": shares, "direction": 2}
    results = [([t.epoch(0), t.epoch(1), t.validate()], t.state) for t in (one, two)]
    jax.tree.map(partial(assert_allclose, atol=1e-4), *results)


def test_halves_give_the_plain_scans_outputs_and_gradients_with_padding():
    network = start(replace(RECIPE, tuned=False)).network()
    graph, params = nnx.split(network)
    half = nnx.graphdef(halves.halved(start().network()))
    valid = np.arange(6)[:, None] < np.array([6, 2, 4])
    x = np.where(valid[..., None], X[:18].reshape(6, 3, 3), np.nan)

    def results(graph, params, x):
        def loss(params, x):
            outputs = nnx.merge(graph, params)(x, valid)
            return jax.numpy.sin(outputs).sum(), outputs

        return jax.grad(loss, (0, 1), has_aux=True)(params, x)

    def on_two(params, x):
        return halves.both_halves(results(half, halves.own_half(params), x))

    pair = mesh.make_mesh(1, 1, jax.devices("cpu")[:2], halves=True)
    got = mesh.jit_sharded(on_two, pair, (P(), P()), P())(jax.device_get(params), x)
    wanted = jax.jit(partial(results, graph))(params, x)
    jax.tree.map(partial(assert_allclose, atol=1e-6, equal_nan=False), got, wanted)


def test_no_row_is_dropped_and_the_loss_is_a_mean_over_rows():
    recipe = replace(RECIPE, dropout=0, learning_rate=0, epochs=1)
    predicted = start(recipe).network()(X[ROWS + np.arange(-5, 1)[:, None]])[:, 0]
    assert train(recipe)[1][0, 0] == pytest.approx(
        np.mean((np.asarray(predicted) - X[ROWS, 0]) ** 2), rel=1e-5
    )


def test_short_calls_give_the_same_model_and_compile_once(monkeypatch):
    whole = train()[0]
    monkeypatch.setattr("wearcast.training.trainer.STEPS_PER_CALL", 2)  # an epoch has 3 steps
    program = Trainer(TASK, 0).train
    before = program._cache_size()
    jax.tree.map(partial(assert_allclose, atol=1e-6), whole.params, train()[0].params)
    assert program._cache_size() == before + 1


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU takes slices")
def test_a_large_batch_in_slices_gives_the_same_model(monkeypatch):
    whole = train()[0]
    monkeypatch.setattr(mesh, "CACHED_ROWS", 4)
    assert Trainer(TASK, 0).stepper.slices == 5
    jax.tree.map(partial(assert_allclose, atol=1e-4), whole.params, train()[0].params)


def test_early_stopping_restores_the_best_epoch():
    task = replace(TASK, data=(X, np.where(np.arange(120) < 105, 3, 1).astype(np.float32)))
    model, curves = train(replace(RECIPE, epochs=60, patience=3), task)
    best = int(np.argmin(curves[:, 1]))
    assert len(curves) == best + 4 < 60
    same(model, train(replace(RECIPE, epochs=best + 1), task)[0])


def test_rmsprop_is_that_of_keras_2():
    optimiser, square = rmsprop(), 0
    state = optimiser.init(np.zeros(2, np.float32))
    for gradient in np.array([[1e-7, 2], [3e-7, -1]], np.float32):
        update, state = optimiser.update(gradient, state)
        square = 0.9 * square + 0.1 * gradient**2
        assert_allclose(update, -gradient / (np.sqrt(square) + 1e-7), rtol=1e-5)


def test_members_in_turn_and_at_once_train_alike(monkeypatch):
    recipe = replace(RECIPE, members=2, epochs=1)
    states = []
    for on_cpu in (True, False):
        monkeypatch.setattr(mesh, "_on_cpu", lambda _, answer=on_cpu: answer)
        step.compiled.cache_clear()
        trainer = Trainer(task_for(recipe), 0, jax.devices()[:1])
        trainer.epoch(0)
        states.append(trainer.state[0])
    step.compiled.cache_clear()
    jax.tree.map(partial(assert_allclose, atol=1e-4), *states)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_follows_float32_even_where_gradients_are_tiny(precision):
    """Without loss scaling, float16 would round these gradients to zero."""

    def tiny(*arguments):
        loss, weight = TASK.loss(*arguments)
        return 1e-6 * loss, weight

    def moved(activations):
        with layouts.activations(activations):
            trainer = Trainer(task, 0, jax.devices()[:2])
            before = first_weights(trainer)
            trainer.epoch(0)
        assert first_weights(trainer).dtype == np.float32
        return first_weights(trainer) - before

    def first_weights(trainer):
        return np.asarray(trainer.state[0]["lstm"][0]["forward"]["W"][...])

    task = replace(task_for(replace(RECIPE, layers=(5,), bidirectional=True)), loss=tiny)
    wanted = moved(None)
    assert 0 < np.linalg.norm(moved(precision) - wanted) < 0.1 * np.linalg.norm(wanted)


def test_a_float16_step_that_overflows_is_left_out_and_lowers_the_scale():
    task = replace(task_for(replace(RECIPE, layers=(5,))), data=(X, np.full(120, 1e6, "f")))
    with layouts.activations("float16"):
        trainer = Trainer(task, 0, jax.devices()[:1])
        before = jax.device_get(trainer.state)
        trainer.epoch(0)
    jax.tree.map(assert_array_equal, before[:2], trainer.state[:2])
    assert trainer.state[2].scale == before[2].scale / 2**3  # an epoch has 3 steps


def test_training_takes_the_tuned_layout_and_a_checkpoint_keeps_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    trainer, run = Trainer(TASK, 0), Run(tmp_path / "checkpoint", resume=True)
    case, winner = tuning.case_of(TASK, trainer.mesh), layouts.Layout(unroll=2)
    monitor.Monitor(trainer, run, "")._save(run.checkpoint, jax.device_get(trainer.state))
    tuning.keep_winner(case, winner)
    tuned = Trainer(TASK, 0)
    assert layouts_in(tuned.train.lower(tuned.state, *next(tuned.calls(0)))) == "unroll 2"
    assert Trainer(task_for(replace(RECIPE, batch=36)), 0).stepper.layout is None
    monitor.Monitor(tuned, run, "")
    assert tuned.stepper == trainer.stepper
    (tmp_path / "wearcast/layouts.json").write_text("{")
    assert tuning.winners() == {}


def test_a_diverging_loss_stops_training():
    with pytest.raises(TrainingError, match="diverged"):
        train(task=replace(TASK, data=(X, np.full(120, 1e30, np.float32))))


def test_resuming_ends_with_the_same_model(tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "CHECKPOINT_SECONDS", 0)
    drawn = []

    def interrupted(rng, member):
        drawn.append(member)
        if len(drawn) == 3:
            raise KeyboardInterrupt
        return TASK.draw(rng, member)

    run, task = Run(tmp_path / "checkpoint", resume=True), replace(TASK, draw=interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(task=task, run=run)
    for other in (
        {"seed": 1},
        {"recipe": replace(RECIPE, epochs=5)},
        {"task": replace(TASK, data=(X, X[:, 1]))},
    ):
        with pytest.raises(ModelFileError, match="other data, other settings"):
            train(run=run, **other)
    same(train(task=task, run=run)[0], train()[0])
    assert len(drawn) == 5  # two epochs, the broken one, and the last two


@pytest.mark.parametrize(
    "change",
    [
        {"epochs": "0"},
        {"layers": ""},
        {"dropout": "nan"},
        {"batch": 1.5},
        {"tuned": "maybe"},
        {"colour": 1},
    ],
)
def test_bad_settings_are_refused_by_name(change):
    with pytest.raises(SettingError, match=next(iter(change))):
        RECIPE.override(change)


def test_settings_may_be_text():
    assert RECIPE.override({"layers": "7, 8", "dense": "", "tuned": "False"}) == replace(
        RECIPE, layers=(7, 8), dense=(), tuned=False
    )


def test_numpys_numbers_serve_and_zero_switches_an_optional_setting_off():
    given = {"layers": np.arange(2, 4), "epochs": np.int64(3), "dropout": ".5", "clip": 0}
    assert replace(RECIPE, clip=1).override(given) == replace(
        RECIPE, layers=(2, 3), epochs=3, dropout=0.5
    )


@pytest.mark.parametrize(
    ("platform", "hosts", "members", "batch", "shape"),
    [
        ("cpu", [64], 1, 32, (1, 4)),
        ("cpu", [64], 1, 7, (1, 1)),
        ("cpu", [64], 6, 8, (6, 1)),
        ("cpu", [64], 6, 100, (6, 10)),
        ("cpu", [8, 2], 1, 100, (1, 4)),
        ("gpu", [8], 1, 100, (1, 1)),
        ("gpu", [8], 6, 8, (1, 1)),
        ("gpu", [8], 1, 1024, (1, 4)),
    ],
)
def test_many_devices_do_not_slice_a_small_batch(
    monkeypatch, platform, hosts, members, batch, shape
):
    monkeypatch.setattr(mesh, "Mesh", lambda grid, _: grid)
    found = [
        SimpleNamespace(process_index=host, id=k, platform=platform)
        for host, count in enumerate(hosts)
        for k in range(count)
    ]
    assert mesh.make_mesh(members, batch, found).shape == (*shape, 1)
    if platform == "cpu" and members == 1:  # the directions take two cores for each share
        assert mesh.make_mesh(members, batch, found, halves=True).shape[2] == 2
