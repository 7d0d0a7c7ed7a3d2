"""The variables of a MAT, NPZ, TDMS or UFF file: the channels, and the sample rate."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....errors import DataError
from ...files.names import plain

_SAMPLE_RATE = re.compile(r"(fs|sr|srate|samp(le|ling)?(rate|freq|frequency))(hz)?")
_SOME_RATE = re.compile(r"rate(hz)?")  # a shaft has one too
LEAST_RATE = 1000  # Hz; few shafts turn so fast, and few recordings are slower
LEAST_SAMPLES = 17  # fewer numbers are settings

Names = tuple[str, ...]  # from the top, through each struct


class Rate(NamedTuple):
    hertz: float | None = None
    is_stated: bool = False  # by a name that can mean nothing else


def load(path: Path) -> dict[Names, np.ndarray]:
    """Every array of numbers, however deep in structs."""
    kind = path.suffix.lower()[1:].replace("unv", "uff")
    try:
        return dict(
            _flatten({"npz": _npz, "mat": _mat, "tdms": _tdms, "uff": _uff}[kind](path), ())
        )
    except ImportError as error:
        raise DataError(f'Reading {path} needs an extra: pip install ".[{kind}]".') from error


def _npz(path: Path) -> dict:
    with np.load(path) as archive:
        return dict(archive)


def _mat(path: Path) -> dict:
    from scipy.io import loadmat

    try:
        return loadmat(path, simplify_cells=True)
    except NotImplementedError:  # version 7.3, which is HDF5
        from pymatreader import read_mat

        return read_mat(path)


def _tdms(path: Path) -> dict:
    """LabVIEW's groups of channels. A waveform states the time between its samples."""
    from nptdms import TdmsFile

    return {
        group.name: {
            c.name: _channel(c.name, c[:], c.properties.get("wf_increment"))
            for c in group.channels()
        }
        for group in TdmsFile.read(path).groups()
    }


def _uff(path: Path) -> dict:
    """The data sets of type 58 that are time responses with even steps; not spectra."""
    from pyuff import UFF

    sets = UFF(str(path)).read_datasets()
    return {
        f"set {k}": _channel(s["id1"].strip(), s["data"], s["abscissa_inc"])
        for k, s in enumerate(sets if isinstance(sets, list) else [sets], 1)
        if s["type"] == 58 and s["func_type"] in (0, 1) and s["abscissa_spacing"] == 1
    }


def _channel(name: str, samples: np.ndarray, step: float | None) -> dict:
    """As a logger's struct. LabVIEW writes a step of 1 where it knows none."""
    return {"name": name, "data": samples, "fs": round(1 / step, 2) if step and step != 1 else None}


def _flatten(value: object, names: Names) -> Iterator[tuple[Names, np.ndarray]]:
    if isinstance(value, Mapping):
        labels = next((v for key, v in value.items() if key.lower() == "name"), None)
        if isinstance(labels, list) and all(isinstance(v, list) for v in value.values()):
            # pymatreader gives an array of structs as a struct of lists.
            rows = zip(*value.values(), strict=False)
            yield from _flatten([dict(zip(value, row, strict=True)) for row in rows], names)
            return
        for key, item in value.items():
            # A logger stores a channel as a struct with a name and its data.
            holds = isinstance(labels, str) and key.lower() in ("data", "value", "values")
            if not key.startswith("__"):  # MATLAB's own, such as __function_workspace__
                yield from _flatten(item, (*names, labels if holds and labels else key))
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for k, item in enumerate(value if isinstance(value, list) else value.ravel(), 1):
            yield from _flatten(item, (*names[:-1], f"{names[-1]}({k})"))
    elif isinstance(value, np.ndarray | np.number | int | float):
        if np.asarray(value).dtype.kind in "iuf":
            yield names, np.asarray(value)
    elif hasattr(value, "_fieldnames"):  # SciPy leaves a struct in a cell as it is
        yield from _flatten({key: getattr(value, key) for key in value._fieldnames}, names)


def channel_names(variables: Mapping[Names, np.ndarray]) -> dict[Names, str]:
    """A field's own name or, where two structs share it, the whole way to it."""
    arrays = [n for n, v in variables.items() if v.ndim in (1, 2) and v.size >= LEAST_SAMPLES]
    counts = Counter(names[-1].casefold() for names in arrays)
    return {n: n[-1] if counts[n[-1].casefold()] == 1 else ".".join(n) for n in arrays}


def find_rate(variables: Mapping[Names, np.ndarray], channels: list[Names]) -> Rate:
    """The rate that stands nearest to each of the channels, if they agree on one."""
    scalars = {n: float(v.item()) for n, v in variables.items() if v.size == 1}
    for pattern, least in ((_SAMPLE_RATE, 0), (_SOME_RATE, LEAST_RATE)):
        rates = {
            names: value
            for names, value in scalars.items()
            if pattern.fullmatch(plain(names[-1])) and least < value < np.inf
        }
        found = set()
        for channel in channels if rates else ():
            nearest = max(_shared(names, channel) for names in rates)
            found |= {value for names, value in rates.items() if _shared(names, channel) == nearest}
        if found:
            return Rate(found.pop(), pattern is _SAMPLE_RATE) if len(found) == 1 else Rate()
    return Rate()


def _shared(a: Names, b: Names) -> int:
    """How many structs hold both."""
    return next((k for k, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), 0)
