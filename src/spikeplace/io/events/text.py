"""Events as text or CSV, one a line."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import FIELD_NAMES, Columns, Sensor
from spikeplace.io import tables
from spikeplace.io.streams import MIN_EPOCH_NS, NotEventsError, RawEvents, Stream, say_cut
from spikeplace.io.tables import Column

log = logging.getLogger(__name__)

STEP_CHARACTERS = 1 << 20
NAMES = FIELD_NAMES
ORDERS = ("txyp", "xytp", "xypt", "tpxy")


def open_events(path: Path, camera: str | int | None) -> Stream:
    lines = next(_pieces(path))
    delimiter = tables.find_delimiter(lines)
    begin, columns = _columns(lines, delimiter)
    indices = [columns[role].position for role in "txyp"]
    unit_us = _unit_us(lines[begin:-1] or lines[begin:], delimiter, columns["t"], begin + 1)

    def packets() -> Iterator[RawEvents]:
        done, skipped, previous = 0, 0, ""
        for piece in _pieces(path):
            (_, *piece), cut = tables.without_cut_line([previous, *piece], delimiter)
            first = max(begin - done, 0)
            rows, notes = tables.read_rows(piece[first:], delimiter, indices, done + first + 1)
            whole = np.isfinite(rows).all(axis=1)
            skipped += notes + len(rows[~whole & np.isfinite(rows).any(axis=1)])
            t, x, y, p = rows[whole].T
            yield Columns(np.rint(t.clip(-1e19, 1e19) * unit_us), x, y, p)
            if cut:
                say_cut(path, "its last line is unfinished")
                break
            done, previous = done + len(piece) - 1, "".join(piece[-2:-1])
        if skipped:
            log.warning("%s: skipped %d lines that are not whole events", path, skipped)

    size = re.search(r"^(?:(\d+) (\d+)|% geometry:(\d+),(\d+))\s*$", "\n".join(lines[:begin]), re.MULTILINE)
    return Stream(packets, Sensor.parse("x".join(filter(None, size.groups()))) if size else None)


def _pieces(path: Path) -> Iterator[list[str]]:
    """Runs of lines. The last of each is empty, unless the file ends without a newline."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while True:
            text = file.read(STEP_CHARACTERS) + file.readline(STEP_CHARACTERS)
            yield text.split("\n")
            if len(text) < STEP_CHARACTERS:
                return


def _columns(lines: list[str], delimiter: str) -> tuple[int, dict[str, Column]]:
    """The first line of data, and the columns' roles: by their names, or else by their values."""
    begin, columns = tables.find_header(lines, delimiter, NAMES)
    if len(columns) == len(NAMES):
        return begin, columns
    head = [] if columns else lines[: tables.HEAD_LINES]
    for number, line in enumerate(head):
        if tables.usual_width([tables.split(line, delimiter)]) == len(NAMES):
            rows = tables.read_rows(head[number:-1] or [line], delimiter, [0, 1, 2, 3], number + 1)[0]
            rows = rows[np.isfinite(rows).all(axis=1)]
            order = next((o for o in ORDERS if _fits(dict(zip(o, rows.T, strict=True)))), ORDERS[0])
            return number, {role: Column(index) for index, role in enumerate(order)}
    raise NotEventsError("is not a table of events: save it as UTF-8 with the four columns t,x,y,p")


def _unit_us(lines: list[str], delimiter: str, column: Column, first_line: int) -> float:
    """As the header says. Otherwise fractions are seconds, and whole numbers microseconds or dates in ns."""
    if column.unit:
        return tables.scale(column.unit, tables.SECONDS) * 1e6
    rows = [tables.split(line, delimiter) for line in lines[: tables.HEAD_LINES]]
    cells = [row[column.position] for row in rows if len(row) > column.position and tables.is_data(row)]
    if cells and all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) for cell in cells):
        raise SpikeplaceError(
            f"t = {cells[0]} may be seconds or grouped digits: head it t [s], or write plain microseconds"
        )
    t = tables.read_rows(lines, delimiter, [column.position], first_line)[0]
    t = t[np.isfinite(t)]
    return 1e6 if (t % 1).any() else 1e-3 if len(t) and np.median(t) > MIN_EPOCH_NS else 1.0


def _fits(column: dict[str, np.ndarray]) -> bool:
    steps = np.diff(column["t"])
    rising = np.count_nonzero(steps < 0) <= 0.1 * np.count_nonzero(steps) + 1
    pixels = np.concatenate([column["x"], column["y"]])
    return bool(rising and (abs(column["p"]) <= 1).all() and not (pixels % 1).any())
