"""A remaining-life model as one ONNX graph, from raw readings to the time left.

It follows `rul.windowed` and `rul.features` step by step; the tests hold the two together.
Scaling is float64, since float32 would round away a reading such as 2388.06 ± 0.07.
"""

import json
from functools import reduce
from typing import Any

import numpy as np
import onnx

from ..errors import SettingError
from ..features.graph import DOUBLE, FLOAT, Graph, Value, network
from ..features.regimes import ABSURD, MOVED, Regimes
from ..pca import PCA
from ..rul import RULModel, distribution, features
from ..rul.forecast import AT_CAP, Question, why_no_interval
from ..rul.recipes import WindowRecipe


def to_onnx(model: RULModel, level: float = 0.9) -> onnx.ModelProto:
    """The input `rows` is (batch, time, columns): the age, then the model's columns."""
    fitted, graph = model.fitted_, Graph()
    Question.ask(fitted.cap, None, level)
    if fitted.recipe.tanh_gate:
        raise SettingError(
            "ONNX's LSTM has no tanh output gate. Train without tanh_gate to export."
        )
    rows = Value(graph, "rows").op("Transpose", perm=[1, 0, 2])
    if isinstance(fitted.recipe, WindowRecipe):
        outputs = {"rul": (_windowed(model, rows, fitted.recipe.window), ["batch"])}
    else:
        by_row = {name: value.take(2, 0) for name, value in _history(model, rows, level).items()}
        outputs = {name: (value.take(0, -1), ["batch"]) for name, value in by_row.items()}
        outputs["rul_by_row"] = by_row["rul"].op("Transpose", perm=[1, 0]), ["batch", "time"]
    columns = ["age", *fitted.schema.columns]
    result = graph.model(
        onnx.helper.make_tensor_value_info("rows", DOUBLE, ["batch", "time", len(columns)]), outputs
    )
    about = {
        "columns": json.dumps(columns),
        "cap": f"{fitted.cap:g}",
        "time_unit": fitted.schema.clock.unit,
        "level": f"{level:g}",
    }
    onnx.helper.set_model_props(result, about)
    onnx.checker.check_model(result, full_check=True)
    return result


def _members(model: RULModel, x: Value, every_step: bool) -> list[Any]:
    return [
        network(x.to(FLOAT), model.ensemble_, member, every_step)
        for member in range(model.ensemble_.members)
    ]


def _mean(values: list[Any]) -> Any:
    return reduce(lambda a, b: a + b, values).to(DOUBLE) / float(len(values))


def _windowed(model: RULModel, rows: Any, window: int) -> Any:
    fitted = model.fitted_
    last = rows.op("Shape", end=1) + np.arange(-window, 0)
    x = (rows.take(0, last.op("Max", 0)) - fitted.steps[0].offset) * fitted.steps[0].gain
    if pca := fitted.pca:
        x = (x - pca.mean) @ pca.components.T
    return (_mean(_members(model, x, False)).take(1, 0) * fitted.label_scale).clip(0.0, fitted.cap)


def _history(model: RULModel, rows: Any, level: float) -> dict[str, Any]:
    fitted = model.fitted_
    regimes, weights, *_, baseline = fitted.steps
    age = rows.cut(2, 0, 1)
    z, present = _scale(regimes, rows.cut(2, 1))
    z = (z - weights.offset) * weights.gain
    y = _components(fitted.pca, z, present) * fitted.steps[3].gain if fitted.pca else z * present
    x = _with_baseline(baseline, age, y, present.sum() / float(len(regimes.sensors)))

    outputs = _members(model, x, True)
    mu = _mean([own.cut(2, 0, 1) for own in outputs])
    sigma = (
        _mean([own.cut(2, 1).op("Softplus") for own in outputs]) * distribution.SIGMA_UNIT
        + distribution.MIN_SIGMA
    )
    at = (np.log(1 + distribution.OFFSET) - mu) / sigma
    below = (mu + sigma * sigma / 2.0).op("Min", 10.0).op("Exp") * _normal_cdf(at - sigma)
    share = (below + _normal_cdf(0.0 - at) * (1 + distribution.OFFSET) - distribution.OFFSET).clip(
        0.0, 1.0
    )
    found = {"rul": (share < AT_CAP).where(share, 1.0)}
    if fitted.calibration and not why_no_interval(fitted, level):
        whole, late = fitted.calibration.reach(level)
        half = sigma * (age.cut(0, 0, 1) > baseline.late_age).where(late, whole)
        for name, edge, towards in (("lower", mu - half, "Min"), ("upper", mu + half, "Max")):
            found[name] = (
                (edge.op("Exp") - distribution.OFFSET).clip(0.0, 1.0).op(towards, found["rul"])
            )
    return {name: value * fitted.cap for name, value in found.items()}


def _normal_cdf(x: Any) -> Any:
    return ((x / 2**0.5).to(FLOAT).op("Erf").to(DOUBLE) + 1.0) / 2.0


def _known(x: Any) -> tuple[Any, Any]:
    """x with 0 for NaN, and 1 where it was a number."""
    missing = x.op("IsNaN")
    return missing.where(0.0, x), missing.op("Not").to(DOUBLE)


def _scale(regimes: Regimes, readings: Any) -> tuple[Any, Any]:
    """`Regimes.scale`, with a mask of ones in place of NaN."""
    x, present = _known(readings.take(2, regimes.sensors))
    offset, gain = regimes.offset[0], regimes.gain[0]
    if regimes.settings.size:
        scaler, op = regimes.setting_scaler, x.graph.op
        raw, given = _known(readings.take(2, regimes.settings))
        s = (raw - scaler.offset) * scaler.gain
        apart = (s.op("Unsqueeze", [2]) - regimes.centres) * given.op("Unsqueeze", [2])
        squares = (apart * apart).op("ReduceSum", [3], keepdims=0)
        regime = squares.op("ArgMin", axis=2, keepdims=0)
        centre, reach, offset, slope, gain = (
            op("Gather", table, regime)
            for table in (
                regimes.centres,
                regimes.reach[:, None],
                regimes.offset,
                regimes.slope,
                regimes.gain,
            )
        )
        offset = offset + (((s - centre) * given).op("Unsqueeze", [2]) @ slope).take(2, 0)
        moved = (
            ((raw - scaler.offset).op("Abs") > MOVED * np.abs(scaler.offset)).to(DOUBLE)
            * given
            * (scaler.gain == 0).astype(float)
        )
        unknown = (squares.op("ReduceMin", [2]) > reach * reach) | (moved.sum() > 0.0)
        if len(regimes.centres) > 1:
            unknown = unknown | (given.sum() < 0.5)
        present = unknown.where(0.0, present)
    z, reach = (x - offset) * gain, ABSURD * (regimes.high - regimes.low)
    absurd = (z < regimes.low - reach) | (z > regimes.high + reach)
    return z.clip(regimes.low, regimes.high), absurd.where(0.0, present)


def _components(pca: PCA, z: Any, present: Any) -> Any:
    """PCA, and for a row with gaps `features._from_present`. ONNX has no solver, so eliminate."""
    count = len(pca.components)
    outer, prior = features.normal_equations(pca)
    direct = ((z - pca.mean) * present) @ pca.components.T
    normal = (present @ outer).op("Reshape", [0, 0, count, count]) + prior
    system = normal.op("Concat", direct.op("Unsqueeze", [3]), axis=3)
    for k in range(count):
        row = system.cut(2, k, k + 1)
        system = system - (system.cut(3, k, k + 1) - np.eye(count)[:, [k]]) * (
            row / row.cut(3, k, k + 1)
        )
    return (present.op("ReduceMin", [2]) > 0.5).where(direct, system.take(3, count))


def _with_baseline(baseline: features.Baseline, age: Any, y: Any, seen: Any) -> Any:
    """`Baseline.transform`."""
    ones = age * 0.0 + 1.0
    weight = seen * (ones.op("CumSum", 0) < baseline.rows + 0.5).to(DOUBLE)
    count = weight.op("CumSum", 0)
    normal = (y * weight).op("CumSum", 0) / count.op("Max", 1e-9)
    first = age.cut(0, 0, 1)
    before = (first - baseline.step).op("Concat", age.cut(0, 0, -1), axis=0)
    context = [
        age / baseline.time_scale - 1.0,
        ((first - baseline.new_age) * (2 / baseline.time_scale)).op("Tanh") * ones,
        count / float(max(baseline.rows, 1)),
        ((age - before) / baseline.step).clip(*features.SKIPS).op("Log"),
        1.0 - seen,
    ]
    return (y - normal).op("Concat", normal, *context, axis=2)
