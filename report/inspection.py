"""How a fleet's table was understood, as plain values."""

from typing import Any

import numpy as np

from ..data.fleet.fleet import Fleet
from ..features.regimes import Regimes
from ..features.scaling import inverse_spread


def of_fleet(fleet: Fleet) -> dict[str, Any]:
    origin = fleet.origin
    fleet = fleet.select(fleet.features)
    columns: list[dict[str, Any]] = [
        {"column": name, "role": role} for role, name in origin.roles.items()
    ]
    for name, values in zip(fleet.columns, fleet.readings.T, strict=True):
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        role = "attribute" if name in origin.attributes else "sensor"
        words = fleet.categories.get(name)
        columns.append(
            {"column": name, "role": "setting" if name in origin.settings else role}
            | ({} if words else {"min": low, "max": high})
            | {"missing": int(np.isnan(values).sum())}
            | {"constant": not inverse_spread(high - low, low)}
            | ({"values": list(words)} if words else {})
        )
    columns += [
        {"column": name, "role": f"left out: {why.reason}"} for name, why in origin.excluded.items()
    ]
    lifetimes = fleet.lifetimes[fleet.known]
    regimes = Regimes.fit(fleet.readings, np.flatnonzero(np.isin(fleet.columns, origin.settings)))
    notes = list(origin.notes)
    if not origin.has_outcomes:
        notes.append(
            "It does not say which units failed. To train, add `--failed`, `--failures`, "
            "`--fails-at`, a RUL column or `--all-failed`."
        )
    return {
        "source": origin.source,
        "units": len(fleet.current),
        "lives": len(fleet.units),
        "rows": len(fleet.time),
        "failures": int(fleet.known.sum()) if origin.has_outcomes else None,
        "replacements": int((fleet.ended & ~fleet.known).sum()),
        **{key: value for key in ("part", "limit", "every") if (value := getattr(origin, key))},
        "time_unit": origin.clock.unit,
        "first_time": origin.clock.show(fleet.time.min(keepdims=True))[0],
        "last_time": origin.clock.show(fleet.time.max(keepdims=True))[0],
        "step": fleet.step,
        "rows_per_life": np.quantile(fleet.lengths, [0, 0.5, 1]).tolist(),
        "lifetimes": np.quantile(lifetimes, [0, 0.5, 1]).tolist() if lifetimes.size else None,
        "regimes": len(regimes.centres),
        "first_units": fleet.units[fleet.current[:10]].tolist(),
        "features": list(fleet.columns),
        "columns": columns,
        "notes": notes,
    }
