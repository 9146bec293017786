"""Poses in a NumPy array, a list of rows, a dict of columns or a data frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.poses import bare, named
from spikeplace.io.poses.raw import RawPoses

WANTED = "give a path, a table with the columns t, x and y, or an array with such rows"


def read_raw(table: Any, rate_hz: float | None) -> RawPoses:
    names = getattr(getattr(table, "dtype", None), "names", None)
    if names is None and (isinstance(table, Mapping) or hasattr(table, "columns")):
        names = list(getattr(table, "column_names", getattr(table, "columns", table)))
    if not names or not all(isinstance(name, str) for name in names):
        rows = _numbers(table, 2, f"a {type(table).__name__}")
        return bare.read_raw(rows, rate_hz)
    _, columns = named.find_columns([",".join(name.replace(",", " ") for name in names)], ",")
    if not columns:
        raise SpikeplaceError(f"has no columns named x and y: {WANTED}")
    values = {}
    for role, column in columns.items():
        name = names[column.position]
        values[role] = _numbers(table[name], 1, f"the column {name}")
        if np.asarray(table[name]).dtype.kind in "Mm":
            columns[role] = column._replace(unit="s")
    if len(set(map(len, values.values()))) > 1:
        raise SpikeplaceError("its columns differ in length: give each a value for every pose")
    return named.read_raw(columns, values)


def _numbers(given: Any, dimensions: int, what: str) -> np.ndarray:
    try:
        values = np.asarray(given)
        if values.dtype.kind in "Mm":
            values = np.divide(values - np.zeros((), values.dtype), np.timedelta64(1, "s"))
        if values.ndim == dimensions:
            return values.astype(float, casting="unsafe" if values.dtype == object else "same_kind")
    except TypeError, ValueError:
        pass
    raise SpikeplaceError(f"{what} is not a {'table' if dimensions == 2 else 'list'} of numbers: {WANTED}")
