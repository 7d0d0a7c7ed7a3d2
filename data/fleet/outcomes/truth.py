"""--truth: each unit's life left after its last row, for scoring."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ....errors import DataError
from ...files.format import Format
from ...files.names import listing
from ...files.reading import Source, read_sheet
from ..columns import has_role, is_index
from ..fleet import Fleet
from ..units import find_units


def with_truth(fleet: Fleet, truth: Source, format: Format) -> Fleet:
    """`truth` has the columns unit and rul, or is one column in the units' natural order."""
    units, notes = fleet.units[fleet.current], fleet.origin.notes
    sheet = read_sheet(_labelled(truth, units), format, lambda n, k: k == 0 or has_role(n, "unit"))
    columns = list(sheet.cells)
    values = sheet.numbers(next((c for c in columns if has_role(c, "rul")), columns[-1]))
    unit = next((c for c in columns if has_role(c, "unit")), columns[0])
    index = find_units(list(sheet.text(unit)), units)
    if len(columns) > 1 and not (is_index(sheet, unit) and (index < 0).any()):
        if (np.bincount(index[index >= 0]) > 1).any():
            raise DataError(f"{sheet.source} names a unit twice: give one row for each.")
        values = pd.Series(values, index)[index >= 0].reindex(range(len(units))).to_numpy()
    elif len(values) != len(units):
        raise DataError(
            f"{sheet.source} has {len(values)} values for {len(units)} units. Give one for each, "
            "or two columns, unit and rul."
        )
    else:
        notes += (f"The truth names no units, so it is read in their order: {listing(units, 5)}.",)
    if (bad := np.flatnonzero(~(values >= 0))).size:
        raise DataError(
            f"{sheet.source} gives unit {units[bad[0]]!r} no remaining life of 0 or more."
        )
    left, known, reported = fleet.left.copy(), fleet.known.copy(), fleet.reported_at.copy()
    left[fleet.current], known[fleet.current], reported[fleet.current] = values, True, np.nan
    origin = replace(fleet.origin, has_outcomes=True, notes=notes)
    return replace(fleet, left=left, known=known, reported=reported, origin=origin)


def _labelled(truth: Source, units: np.ndarray) -> Source:
    """The index of a Series names the units even if it has no name itself."""
    if isinstance(truth, Mapping) and all(map(np.isscalar, truth.values())):
        truth = pd.Series(truth)
    if isinstance(truth, pd.DataFrame) and truth.shape[1] == 1:
        truth = truth.iloc[:, 0]
    if not isinstance(truth, pd.Series) or truth.index.nlevels > 1:
        return truth
    names_all = len(set(find_units([str(name) for name in truth.index], units)) - {-1}) == len(
        units
    )
    # Other numbers are row numbers, such as those that groupby(...).tail(1) leaves.
    if names_all or truth.index.name is not None or truth.index.dtype.kind not in "iuf":
        return pd.DataFrame({"unit": truth.index, "rul": truth.to_numpy()})
    return truth
