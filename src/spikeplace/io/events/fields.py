"""Which columns of a table are t, x, y and p: by their names, or else by their values."""

import re
from collections.abc import Iterable

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import FIELD_NAMES
from spikeplace.io import tables
from spikeplace.io.streams import NotEventsError
from spikeplace.io.tables import Column

ORDERS = ("txyp", "xytp", "xypt", "tpxy")
WIDTHS = (4, 5)  # a fifth column may number the rows, or flag them as v2e flags its noise
MAX_ADDRESS = 1 << 16
HEAD_ROWS = 2000
SECOND_PART = re.compile(r"(?:[nu]|nano)secs?\b", re.IGNORECASE)


def by_name(names: Iterable[str]) -> dict[str, Column] | None:
    """The position of each of the four, and any unit in its name; or None if one is missing."""
    found = dict(tables.name_and_column(name.lower(), position) for position, name in enumerate(names))
    hits = {role: [found[name] for name in known if name in found] for role, known in FIELD_NAMES.items()}
    return {role: columns[0] for role, columns in hits.items()} if all(hits.values()) else None


def refuse_split_time(t: Column, headings: str) -> None:
    """Whole seconds, with the rest in another column, would put a second's events at one time."""
    if t.unit.startswith("sec") and SECOND_PART.search(headings):
        raise SpikeplaceError("has its times in two columns: join them into one, headed `t [ns]`")


def by_value(rows: np.ndarray) -> dict[str, Column]:
    """Of the orders that give these rows whole x and y and a two-valued p, the one whose t rises best."""
    rows = rows[:HEAD_ROWS].astype(np.float64)
    rows = rows[np.isfinite(rows).all(axis=1)]
    shifts = [0]
    if rows.shape[1] == 5:
        shifts = [1] * bool((np.diff(rows[:, 0]) == 1).all()) + [0] * bool(np.isin(rows[:, 4], (0, 1)).all())
    layouts = [{role: shift + i for i, role in enumerate(order)} for shift in shifts for order in ORDERS]
    pixels = [at for at in layouts if _are_addresses(rows[:, [at["x"], at["y"]]])]
    if fitting := [at for at in pixels if np.isin(rows[:, at["p"]], (-1, 0, 1)).all()]:
        best = min(fitting, key=lambda at: np.count_nonzero(np.diff(rows[:, at["t"]]) < 0))
        steps = np.diff(rows[:, best["t"]])
        if len(fitting) == 1 or np.count_nonzero(steps < 0) <= 0.1 * np.count_nonzero(steps) + 1:
            return {role: Column(position) for role, position in best.items()}
        raise SpikeplaceError("none of its columns rises as time does: sort the events, or name the columns")
    two_valued = any(set(np.unique(column)) in ({0, 1}, {-1, 1}) for column in rows.T)
    raise (SpikeplaceError if pixels or two_valued else NotEventsError)(
        "is not a table of events: give columns t,x,y,p, with whole x and y and a polarity of 0/1 or -1/+1"
    )


def _are_addresses(values: np.ndarray) -> bool:
    return bool((abs(values) < MAX_ADDRESS).all() and (values == np.floor(values)).all())
