"""What a model remembers of its training table, and how another table is matched to it."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from ...errors import DataError, SettingError
from ..files.names import category_key, fold, match
from ..named import cmapss
from ..options import FleetOptions
from ..vibration.indicators import IndicatorExtractor
from .fleet import EMPTY, IGNORED, ONE_VALUE, Clock, Fleet
from .order.clocks import UNNAMED
from .outcomes.limits import Limit

UNSEEN = -1  # the code of a text that the model has never seen
Codes = Float[np.ndarray, " rows"]
FAR_SHARE = 0.35  # of a column's values; one odd unit gets a note instead


@dataclass(frozen=True)
class Schema:
    columns: tuple[str, ...]
    settings: tuple[str, ...]
    named: bool
    roles: dict[str, str]
    ignored: tuple[str, ...]
    missing: tuple[str, ...]
    clock: Clock
    step: float
    low: Float[np.ndarray, " columns"]
    high: Float[np.ndarray, " columns"]
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    part: str | None = None
    limit: str | None = None
    every: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # such as `restarts` and `min_life`
    lists: tuple[str, ...] = ()  # "failures", "replacements": those that training was given
    attributes: tuple[str, ...] = ()  # the columns that came from the table of units
    gauge: IndicatorExtractor | None = None

    @classmethod
    def of(cls, fleet: Fleet) -> Self:
        low, high = np.nanquantile(fleet.readings, [0.001, 0.999], axis=0)
        origin = fleet.origin
        # What was said of the table, such as its part or its period, has the same name in both.
        inherited = {
            f.name: getattr(origin, f.name) for f in fields(cls) if hasattr(origin, f.name)
        }
        inherited["attributes"] = tuple(name for name in origin.attributes if name in fleet.columns)
        return cls(
            columns=fleet.columns,
            ignored=tuple(name for name, why in origin.excluded.items() if why == IGNORED),
            step=fleet.step,
            low=low,
            high=high,
            categories=fleet.categories,
            **inherited,
        )

    def recall(self, options: FleetOptions) -> FleetOptions:
        """The options, with those of training that say what a life is."""
        unset = FleetOptions()
        options = replace(
            options,
            **{
                name: value
                for name, value in self.options.items()
                if hasattr(unset, name) and getattr(options, name) is getattr(unset, name)
            },
        )
        limit = options.fails_at and str(Limit.of(options.fails_at))
        for option, ours, given in (
            ("part", self.part, options.part),
            ("fails-at", self.limit, limit),
        ):
            if ours and given and fold(ours) != fold(given):
                raise SettingError(
                    f"The model was trained with `--{option} {ours!r}`, not {given!r}. Leave the "
                    "option out, or train another model."
                )
        every = self.every if options.every is None else options.every
        return replace(
            options, part=self.part or options.part, fails_at=self.limit or limit, every=every
        )

    def match(self, fleet: Fleet) -> Fleet:
        """The fleet with the model's columns, by name where both sides have names."""
        if self.roles or not self.gauge:  # recordings that stand alone have no clock
            self._check_clock(fleet)
        same = fleet.columns == self.columns and fleet.categories == self.categories
        if same and fleet.origin.matched and fleet.origin.settings == self.settings:
            return fleet
        by_name = self.named and fleet.origin.named
        fleet = self._by_name(fleet) if by_name else self._by_position(fleet)
        if lacking := [name for name in self.lists if name not in fleet.origin.lists]:
            raise DataError(
                f"The model was trained with a list of {lacking[0]}, and each event in it starts "
                f"a new life. Pass the current list to `--{lacking[0]}`, or `--{lacking[0]} none` "
                "if there has been no event."
            )
        origin = replace(fleet.origin, settings=self.settings, excluded={}, faults={}, matched=True)
        return replace(fleet, columns=self.columns, categories=self.categories, origin=origin)

    def _recoded(self, fleet: Fleet, columns: tuple[str, ...]) -> Fleet:
        """The `columns`, which stand for the model's, with each text under the model's code."""
        fleet = fleet.select(columns)
        readings = fleet.readings.copy() if self.categories else fleet.readings
        for j, (ours, theirs) in enumerate(zip(self.columns, columns, strict=True)):
            values = fleet.categories.get(theirs)
            if ours in self.categories:
                readings[:, j] = recode(readings[:, j], values, self.categories[ours])
            elif values:
                raise DataError(
                    f"{fleet.origin.source}, column {theirs!r}: it holds text such as "
                    f"{values[-1]!r}, where the model has numbers. Correct it, or pass "
                    f"`--missing={values[-1]!r}` if that marks a missing value."
                )
        return replace(fleet, readings=readings)

    def _check_clock(self, fleet: Fleet) -> None:
        ours, theirs = self.clock, fleet.origin.clock
        vague = UNNAMED in (ours.unit, theirs.unit) or not (self.named and fleet.origin.named)
        counts_rows = theirs.kind == "rows" and self.step != 1
        if (
            (ours.kind == "dates") != (theirs.kind == "dates")
            or counts_rows
            or not (vague or ours.unit == theirs.unit)
        ):
            had, has = (
                {"dates": "dates", "rows": "row order"}.get(c.kind, c.unit) for c in (ours, theirs)
            )
            raise DataError(
                f"The model measures time in {had}, and {fleet.origin.source} in {has}. "
                f"Pass `--time` with a column of {had}."
            )

    def _by_name(self, fleet: Fleet) -> Fleet:
        found = {name: match(name, fleet.columns) for name in self.columns}
        if absent := [name for name, column in found.items() if column is None]:
            remedy = "Add or rename it, or train again with `--ignore` for it."
            if absent[0] in self.attributes:
                remedy = "Pass the table of units that has it to `--attributes`, as in training."
            raise DataError(
                f"{fleet.origin.source} lacks the model's column "
                f"{', '.join(map(repr, absent[:8]))}. {remedy}"
            )
        return self._recoded(fleet, tuple(filter(None, found.values())))

    def _by_position(self, fleet: Fleet) -> Fleet:
        source, count = fleet.origin.source, len(self.columns)
        side = source if self.named else "the model"
        excluded, text = fleet.origin.excluded, fleet.categories
        usual = [c for c in fleet.features if self.categories or c not in text]
        # A sensor with no reading at all still holds its place, as does a text with one value.
        quiet = [
            c
            for c in excluded
            if excluded[c] == EMPTY or (self.categories and excluded[c] == ONE_VALUE)
        ]
        doubtful = [
            c for c in excluded if not excluded[c].sure and (self.categories or c not in text)
        ]
        extras: tuple[list[str], ...] = ([], quiet, doubtful, quiet + doubtful)
        choices = ([c for c in fleet.columns if c in usual + extra] for extra in extras)
        columns = next((tuple(choice) for choice in choices if len(choice) == count), None)
        if columns is None:
            raise DataError(
                f"{source} has {len(usual)} columns of readings, and the model {count}. "
                f"They are matched by position, since {side} has no column names. Add what is "
                "missing, or pass extra columns to `--ignore`."
            )
        fleet = self._recoded(fleet, columns)
        margin = self.high - self.low + 1e-5 * np.abs(self.high)
        margin = np.where(self.high > self.low, margin, 0.02 * np.abs(self.high))
        far = ((fleet.readings < self.low - margin) | (fleet.readings > self.high + margin)).mean(
            axis=0
        )
        if far.max() > FAR_SHARE:
            j = far.argmax()
            raise DataError(
                f"{source}, column {columns[j]!r}: its values are near "
                f"{np.nanmedian(fleet.readings[:, j]):g}, where training saw {self.low[j]:g} "
                f"to {self.high[j]:g}. Columns are matched by position, since {side} has no "
                "column names: check their order."
            )
        notes = fleet.origin.notes
        if not cmapss.is_name(source):  # a named data set's order is known
            notes += (f"Columns are matched by position, since {side} has no column names.",)
        return replace(fleet, origin=replace(fleet.origin, notes=notes))


def recode(codes: Codes, theirs: tuple[str, ...] | None, ours: tuple[str, ...]) -> Codes:
    """Codes for `theirs` as codes for `ours`. Without `theirs`, the codes are the values."""
    present = ~np.isnan(codes)
    index = codes[present].astype(int)
    if theirs is None:
        numbers, index = np.unique(codes[present], return_inverse=True)
        theirs = tuple(map(str, numbers))
    known = {category_key(value): float(k) for k, value in enumerate(ours)}
    blank = known.get("", np.nan)
    table = [known.get(category_key(value), UNSEEN) if value else blank for value in theirs]
    result = np.full(len(codes), blank)
    result[present] = np.array([*table, UNSEEN])[index]
    return result
