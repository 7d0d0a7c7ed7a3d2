"""Replaying a fleet: train on what was known, predict, and compare with what then happened.

The fleet is reviewed once in each horizon, so that a failure counts once. With dates, a new model
is trained at a few of the reviews. Without a calendar, each fold of the units is replayed by a
model that was trained on the others.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from jaxtyping import Bool

from ..data.fleet.fleet import EMPTY, SAME_TIME, Fleet
from ..data.fleet.order.clocks import read_moment
from ..data.splits import hold_out
from ..data.windows import ranges
from ..errors import DataError, SettingError
from ..models.method import METHODS, Figures
from ..train import names_several_parts, train
from ..training import Run
from .censoring import Outcomes
from .curves import Curve
from .forecast import Question
from .method import LifeMethod, LifeRecipe
from .parts import for_each_part, join_notes, read_parts
from .planning.decisions import CostRatio, Pulls, Rule, compare_policies, read_cost_ratio, saving
from .planning.worklist import silence

COST_RATIO = 10.0  # if none is given
MODELS, MAX_MODELS = 3, 100
MIN_FAILURES = 3  # that the first model must have to learn from
NEAR = 1e-6  # of the time between reviews: a row this near to one is at it


class Round(NamedTuple):
    """What one model is trained on, and what it replays."""

    name: str
    known: Fleet
    lives: Bool[np.ndarray, " lives"]
    start: float = -np.inf
    stop: float = np.inf


class Backtest(NamedTuple):
    figures: Figures  # what `backtest --json` prints
    reviews: pd.DataFrame  # a row for each unit at each review
    notes: tuple[str, ...]  # on how the data was read


def backtest(
    recipe: LifeRecipe,
    source: Any,
    seed: int = 0,
    run: Run = Run(),
    start: object = None,
    within: float | None = None,
    cost_ratio: CostRatio = COST_RATIO,
    models: int = MODELS,
    **options: Any,
) -> Backtest:
    """The arguments are those of `RULModel.backtest`."""
    method = cast(type[LifeMethod], METHODS[recipe.method])
    if several := names_several_parts(options):
        fleets = read_parts(source, recipe, **options)
    else:
        fleet = method.read_training(source, recipe, **options)
        fleets = {fleet.origin.part or "": fleet}
    ratios = {
        part: read_cost_ratio(cost_ratio, part, list(filter(None, fleets))) for part in fleets
    }
    origin = next(iter(fleets.values())).origin
    dated, first = origin.clock.kind == "dates", -np.inf
    if not method.GIVES_CURVES:
        raise SettingError(f"The recipe {recipe.name} gives no p_fail to replay. Use history.")
    if models not in range(2 - dated, MAX_MODELS + 1):
        raise SettingError(f"`--models` is {models}: give {2 - dated} to {MAX_MODELS}.")
    if dated:
        fleets = {part: fleet.until(cast(float, origin.as_of)) for part, fleet in fleets.items()}
        first = _first_date(list(fleets.values()), start)
    elif start is not None:
        raise SettingError(
            f"{origin.source} has no dates, so it is replayed by held-out units. Leave out "
            "`--from`, or name a column of dates with `--time`."
        )
    recipe = replace(for_each_part(recipe, len(fleets)), within=within or recipe.within)
    caps = {
        part: method.choose_cap(fleet.until(first) if dated else fleet, recipe)
        for part, fleet in fleets.items()
    }
    if recipe.within and recipe.cap is None:  # a long horizon needs a cap beyond it
        caps = {part: max(cap, 2 * recipe.within) for part, cap in caps.items()}
    question = Question.ask(min(caps.values()), recipe.within if within is None else within)

    results = {}
    for part, fleet in fleets.items():
        spacing = max(question.within, fleet.step)
        rounds = (
            _by_date(fleet, first, spacing, models) if dated else _by_units(fleet, models, seed)
        )
        fit = partial(train, replace(recipe, cap=caps[part]), seed=seed, run=run)
        results[part] = _replay_rounds(fleet, list(rounds), fit, question, spacing, ratios[part])
    notes = join_notes({part: (*f.origin.notes, *f.origin.left_out) for part, f in fleets.items()})
    return Backtest(*(_join_parts(results) if several else results.popitem()[1]), notes)


def _replay_rounds(
    fleet: Fleet,
    rounds: list[Round],
    fit: Callable[[Fleet], Any],
    question: Question,
    spacing: float,
    cost_ratio: float,
) -> tuple[Figures, pd.DataFrame]:
    reviews, periods, pulls = [], [], np.full(len(fleet.units), np.inf)
    for each in rounds:
        model = fit(_without_empty_columns(each.known))
        model.need_curves("Decisions need p_fail")
        seen, due = _replay(model, cost_ratio, fleet, each, question, spacing)
        if len(seen):
            reviews.append(seen.assign(model=each.name))
        pulls = np.minimum(pulls, due)
        counts = {"trained_on_failures": int(each.known.known.sum())}
        periods.append({"model": each.name} | counts | _scores(seen, question.within))
    if not reviews:
        raise DataError(
            f"No unit of {fleet.origin.source} is running at any review. Give an earlier `--from`."
        )
    table, clock, first = pd.concat(reviews, ignore_index=True), fleet.origin.clock, rounds[0].start
    dated = clock.kind == "dates"
    figures = {
        "protocol": (
            f"Replayed from {clock.text(first)}, each model knowing nothing after its date"
            if dated
            else "The fleet has no calendar, so it is replayed by held-out units"
        ),
        "replay": "dates" if dated else "held-out units",
        "time_unit": clock.unit,
        "within": question.within,
        **_scores(table, question.within),
        "periods": periods,
        **compare_policies(fleet, pulls, first, cost_ratio, question.within),
    }
    return figures, table.assign(
        unit=fleet.units[table["life"]], time=clock.show(table["time"].to_numpy())
    )


def _join_parts(results: dict[str, tuple[Figures, pd.DataFrame]]) -> tuple[Figures, pd.DataFrame]:
    parts: list[Figures] = [{"part": part} | figures for part, (figures, _) in results.items()]
    table = pd.concat(
        [table.assign(part=part) for part, (_, table) in results.items()], ignore_index=True
    )
    figures = {key: parts[0][key] for key in ("protocol", "replay", "time_unit", "within")}
    figures |= _scores(table, figures["within"])
    figures |= {
        key: sum(part[key] for part in parts) for key in ("failures", "caught", "false_pulls")
    }
    # A machine's cost for each unit of running time is the sum of its parts'.
    rule, fixed = (sum(part["policies"][k]["cost"] for part in parts) for k in (0, 1))
    return figures | {"saving": saving(rule, fixed), "parts": parts}, table


def _first_date(fleets: list[Fleet], start: object) -> float:
    """By default, the day by which half of the failures were on record."""
    origin = fleets[0].origin
    clock, source = origin.clock, origin.source
    failures = np.sort(np.concatenate([f.reported_at[f.known & f.ended] for f in fleets]))
    if len(failures) <= MIN_FAILURES:
        raise DataError(
            f"{source} has {len(failures)} failures. A backtest needs {MIN_FAILURES} to learn "
            "from, and a later one."
        )
    earliest, end = failures[MIN_FAILURES - 1], cast(float, origin.as_of)
    first = max(failures[(len(failures) - 1) // 2], earliest)
    first = np.ceil(first) if np.ceil(first) < failures[-1] else first
    first = first if start is None else read_moment(start, clock, source, "`--from`")
    if not earliest <= first < end:
        raise SettingError(
            f"The replay cannot start on {clock.text(first)}. Give `--from` a date between "
            f"{clock.text(np.ceil(earliest))}, when {MIN_FAILURES} failures were known, and "
            f"{clock.text(end)}, when the data ends."
        )
    return float(first)


def _by_date(fleet: Fleet, first: float, spacing: float, models: int) -> Iterator[Round]:
    reviews = np.ceil((cast(float, fleet.origin.as_of) - first) / spacing)
    dates = first + spacing * np.unique(np.arange(models) * reviews // models)
    for start, stop in zip(dates, [*dates[1:], np.inf], strict=True):
        name = fleet.origin.clock.text(start)
        yield Round(name, fleet.until(start), fleet.end_time > start, start, stop)


def _by_units(fleet: Fleet, models: int, seed: int) -> Iterator[Round]:
    fold = hold_out(fleet.unit_index, fleet.known, models, np.random.default_rng(seed), 1 / models)
    for k in np.unique(fold[fold >= 0]):
        yield Round(f"fold {k + 1}", fleet.lives(fold != k), fold == k)


def _replay(
    model: LifeMethod,
    cost_ratio: float,
    fleet: Fleet,
    played: Round,
    question: Question,
    spacing: float,
) -> tuple[pd.DataFrame, Pulls]:
    """A row for each unit at each review, and when the rule would have pulled each life."""
    # A row is the latest news of its unit from `begins` until `ends`.
    time, life, end = fleet.time, fleet.life, fleet.end_time[fleet.life]
    arrives = time + fleet.origin.lag
    following = np.where(np.diff(life, append=-1) == 0, np.roll(arrives, -1), np.inf)
    stale = time + silence(fleet, model.schema.step, model.cap)
    begins = np.maximum(arrives, played.start)
    ends = np.minimum.reduce([following, end, stale]).clip(max=played.stop)
    asked = played.lives[life] & (begins < ends - SAME_TIME)
    needed = np.isin(life, life[asked]) & (arrives < played.stop)
    pulls, rows = np.full(len(fleet.units), np.inf), np.flatnonzero(asked)
    if not rows.size:
        return pd.DataFrame(), pulls

    forecast = model.forecast(
        model.read(fleet.rows(needed)), question, np.flatnonzero(asked[needed])
    )
    curve, rule = cast(Curve, forecast.curve), Rule.for_forecast(forecast, cost_ratio)
    waited = (begins - time)[rows]
    due = (
        begins[rows]
        + rule.decide(curve.after(waited), fleet.age[rows] + waited, question.within)[0]
    )
    pulled = (due < ends[rows] - SAME_TIME) & ~forecast.columns["check"]
    np.minimum.at(pulls, life[rows[pulled]], due[pulled])

    # Reviews fall every `spacing` from the round's start; without dates, from each life's.
    origin = np.where(np.isinf(played.start), time[fleet.first][life], played.start)
    first, stop = (
        np.ceil((edge - origin)[rows] / spacing - NEAR).astype(int) for edge in (begins, ends)
    )
    index = np.repeat(np.arange(len(rows)), stop - first)
    at = rows[index]
    now, known = origin[at] + spacing * ranges(first, stop - first), fleet.known[life[at]]
    waited, left = np.maximum(now - time[at], 0), end[at] - now
    by_age = model.by_age.curve(fleet.age[at], curve.times)
    # A unit without an estimate is scored by age alone, so that keeping quiet wins nothing.
    alive = np.where(np.isnan(curve.alive[index]), by_age.alive, curve.alive[index])
    table = {"life": life[at], "time": now, "left": left, "known": known}
    # One that leaves the record sooner can only be seen to fail until then.
    watched = np.where(known, question.within, np.minimum(left, question.within))
    for prefix, each in (("", Curve(curve.times, alive)), ("age_", by_age)):
        table[f"{prefix}p_fail"] = each.chance(waited, question.within)
        table[f"{prefix}expected"] = each.chance(waited, watched)
    return pd.DataFrame(table), pulls


def _without_empty_columns(fleet: Fleet) -> Fleet:
    """Such as that of a sensor which was fitted later."""
    empty = np.array(fleet.columns)[np.isnan(fleet.readings).all(axis=0)]
    excluded = fleet.origin.excluded | dict.fromkeys(empty.tolist(), EMPTY)
    return replace(fleet, origin=replace(fleet.origin, excluded=excluded))


def _scores(reviews: pd.DataFrame, within: float) -> Figures:
    if reviews.empty:
        return {"cases": 0}
    life = reviews["life"].to_numpy(int)
    left, known = reviews["left"].to_numpy(float), reviews["known"].to_numpy(bool)
    outcomes = Outcomes(left, known, life, life, np.ones(len(life)))
    return {
        "cases": len(reviews),
        "expected": float(reviews["expected"].sum()),
        "happened": int(outcomes.happened(within).sum()),
        "age_expected": float(reviews["age_expected"].sum()),
        "brier": outcomes.brier(reviews["p_fail"].to_numpy(float), within),
        "age_brier": outcomes.brier(reviews["age_p_fail"].to_numpy(float), within),
    }
