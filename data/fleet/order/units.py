"""Which unit a row belongs to: by its column, or by its file's name. And which tag it has."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Int

from ....errors import DataError
from ...files.folders import stem_and_suffix
from ...files.names import clean, fold, loose, natural
from ...files.sheet import Sheet
from ...files.templates import PATH_DATE, TIME_OF_FILE, iso_date

Units = tuple[Int[np.ndarray, " rows"], np.ndarray]  # each row's index, and the names
_FLOAT = re.compile(r"^(\d+)[.,]0{1,2}$|^(\d)\.0+(?:e\+00)?$")


def spelled(name: object) -> str:
    """007 stays 007, and 1.0 becomes 1."""
    return _FLOAT.sub(r"\1\2", clean(name))


def read_units(sheet: Sheet, column: str) -> Units:
    """The names are in natural order."""
    codes, written = sheet.distinct(column)
    names = [spelled(text) for text in written]
    sheet.refuse(
        (np.array(names) == "")[codes],
        column,
        "the unit is missing. Fill it in, or remove the row.",
    )
    seen: dict[str, str] = {}
    for name in names:
        if (twin := seen.setdefault(fold(name).removesuffix("."), name)) != name:
            raise DataError(
                f"{sheet.source}, column {column!r}: {twin!r} and {name!r} may be one unit or "
                "two. Spell them alike, or rename one."
            )
    return _in_order(codes, names)


def units_of_files(sheet: Sheet, dated: bool) -> Units:
    """Each file's name, or that of its folder where the name is a date or tells nothing."""
    if sheet.files is None:
        name = stem_and_suffix(Path(sheet.source))[0] if Path(sheet.source).is_file() else "1"
        return np.zeros(len(sheet.cells), int), np.array([clean(name)], object)
    paths = [Path(file) for file in sheet.files.categories]
    stems = [stem_and_suffix(path)[0] for path in paths]
    if dated:
        stems = [PATH_DATE.sub("", stem).strip(" -_.") for stem in stems]
    folders = [[p for p in path.parent.parts if not _is_period(p)] for path in paths]
    if len({tuple(folder) for folder in folders}) > 1:
        alike = len(set(stems)) == 1 or all(re.match(r"part[-.]|data_?\d|$", s) for s in stems)
        unique = len(set(stems)) == len(stems) and not alike
        names = [
            stem if unique else "/".join(folder if alike else [*folder, stem])
            for folder, stem in zip(folders, stems, strict=True)
        ]
    else:
        names = stems
    fallback = Path(sheet.source).resolve().name
    return _in_order(sheet.files.codes, [clean(name or fallback) for name in names])


def _is_period(folder: str) -> bool:
    return bool(
        PATH_DATE.search(folder) or re.match(r"(year|month|day|date)=|(19|20)\d\d$", folder)
    )


def with_times_of_files(sheet: Sheet) -> Sheet:
    """With a column of the dates in the files' names, if each has one and they differ."""
    if sheet.files is None or TIME_OF_FILE in sheet.cells:
        return sheet
    days = [iso_date(file) for file in sheet.files.categories]
    if None in days or len(set(days)) < 2:
        return sheet
    return sheet.assign({TIME_OF_FILE: np.array(days, object)[sheet.files.codes]})


def find_units(written: Sequence[str], names: np.ndarray) -> Int[np.ndarray, " written"]:
    """For another table's spellings: the index of each among `names`, or -1.

    Whoever kept it may have written P-007 as p 7, which serves if no other unit reads so.
    """
    found = np.full(len(written), -1)
    for key in (_bare, fold):
        known = pd.Series(np.arange(len(names)), [key(name) for name in names])
        known = known[~known.index.duplicated(keep=False)]
        index = known.reindex([key(spelled(name)) for name in written]).to_numpy(float)
        found = np.where(np.isnan(index), found, index).astype(int)
    return found


def _bare(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|[1-9]\d*|0(?!\d)", fold(name))) or name


def _in_order(codes: np.ndarray, names: list[str]) -> Units:
    ordered = pd.Index(sorted(set(names), key=natural), dtype=object)
    return ordered.get_indexer(names)[codes], ordered.to_numpy(object)


def tag_codes(sheet: Sheet, roles: dict[str, str]) -> tuple[Int[np.ndarray, " rows"], list[str]]:
    """Each row's tag, and the names in natural order. P7.temp on unit P7 is the tag temp."""
    codes, texts = sheet.distinct(roles["tag"])
    sheet.refuse(
        (texts == "").to_numpy()[codes],
        roles["tag"],
        "the tag is missing. Fill it in, or remove the row.",
    )
    names = [clean(text) for text in texts]
    if "unit" in roles:
        unit, units = sheet.distinct(roles["unit"])
        owners = pd.DataFrame({"tag": codes, "unit": unit}).drop_duplicates()
        if len(units) > 1 and not owners["tag"].duplicated().any():
            for tag, owner in owners.to_numpy():
                own = rf"^{re.escape(units[owner])}[\W_]+|[\W_]+{re.escape(units[owner])}$"
                names[tag] = re.sub(own, "", names[tag], count=1, flags=re.IGNORECASE)
            if len(set(names)) == len(names):
                raise DataError(
                    f"{sheet.source}: no two units in column {roles['unit']!r} share a tag. Name "
                    "the column of machines with `--unit`, or pass this one to `--ignore` if it "
                    "holds units of measure."
                )
    spellings = {loose(name): name for name in sorted(names, reverse=True)}
    keys = sorted(spellings, key=natural)
    index = pd.Index(keys).get_indexer([loose(name) for name in names])
    return index[codes], [spellings[key] for key in keys]
