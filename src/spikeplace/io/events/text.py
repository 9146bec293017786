"""Events as text or CSV, one a line."""

import io
import logging
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import FIELD_NAMES, Columns, Sensor
from spikeplace.io import tables
from spikeplace.io.events import fields, times
from spikeplace.io.streams import Hints, NotEventsError, Opener, RawEvents, Stream, say_cut
from spikeplace.io.tables import Column

log = logging.getLogger(__name__)

STEP_CHARACTERS = 1 << 20
SIZE_LINE = re.compile(r"^(?:(\d+) +(\d+)\s*$|\W*geometry\W*(\d+)[\Wx]+(\d+))", re.MULTILINE | re.IGNORECASE)


def open_events(path: Path, hints: Hints) -> Stream:
    return open_table(path, partial(path.open, "rb"), hints)


def open_table(path: Path, opener: Opener, hints: Hints) -> Stream:
    lines = next(_pieces(opener))
    delimiter = tables.find_delimiter(lines)
    begin, columns = _columns(lines, delimiter)
    indices, unit = [columns[role].position for role in "txyp"], columns["t"].unit
    if not unit and (hints.tick_us or 1) <= 1:
        _refuse_grouped_digits(lines[begin:], delimiter, indices[0])

    def packets() -> Iterator[RawEvents]:
        done, skipped, previous = 0, 0, ""
        for piece in _pieces(opener):
            (_, *piece), cut = tables.without_cut_line([previous, *piece], delimiter)
            first = max(begin - done, 0)
            rows, notes = tables.read_rows(piece[first:], delimiter, indices, done + first + 1)
            whole = np.isfinite(rows).all(axis=1)
            skipped += notes + len(rows[~whole & np.isfinite(rows).any(axis=1)])
            yield Columns(*rows[whole].T)
            if cut:
                say_cut(path, "its last line is unfinished")
                break
            done, previous = done + len(piece) - 1, "".join(piece[-2:-1])
        if skipped:
            log.warning("%s: skipped %d lines that are not whole events", path, skipped)

    size = SIZE_LINE.search("\n".join(line[:200] for line in lines[:begin]))
    sensor = Sensor.parse("x".join(filter(None, size.groups()))) if size else None
    return Stream(packets, sensor, tick_us=times.tick_us_of(unit) if unit else None)


def _pieces(opener: Opener) -> Iterator[list[str]]:
    """Runs of lines. The last of each is empty, unless the file ends without a newline."""
    with opener() as binary, io.TextIOWrapper(binary, encoding="utf-8-sig", errors="replace") as file:
        step = STEP_CHARACTERS // 4  # the first run is read more than once, so it is short
        while True:
            text = file.read(step) + file.readline(STEP_CHARACTERS)
            yield text.split("\n")
            if len(text) < step:
                return
            step = STEP_CHARACTERS


def _columns(lines: list[str], delimiter: str) -> tuple[int, dict[str, Column]]:
    """The first line of data, and the columns' roles: by their names, or else by their values."""
    begin, columns = tables.find_header(lines, delimiter, FIELD_NAMES)
    if len(columns) == len(FIELD_NAMES):
        fields.refuse_split_time(columns["t"], lines[begin - 1])
        return begin, columns
    head = [] if columns else [tables.split(line, delimiter) for line in lines[: tables.HEAD_LINES]]
    widths = [tables.usual_width([cells]) for cells in head]
    width = max(fields.WIDTHS, key=widths.count)
    if width not in widths or tables.usual_width(head) > width:
        raise NotEventsError("is not a table of events: save it as UTF-8 with the four columns t,x,y,p")
    begin = widths.index(width)
    while begin and _is_faulty_row(head[begin - 1], width):  # to be reported as it would be further down
        begin -= 1
    first = lines[begin:-1][: fields.HEAD_ROWS] or lines[begin:]
    return begin, fields.by_value(tables.read_rows(first, delimiter, list(range(width)), begin + 1)[0])


def _is_faulty_row(cells: list[str], width: int) -> bool:
    return len(cells) == width and sum(cell[:1].isdigit() for cell in cells) >= width - 1


def _refuse_grouped_digits(lines: list[str], delimiter: str, position: int) -> None:
    rows = [tables.split(line, delimiter) for line in lines[: tables.HEAD_LINES]]
    cells = [row[position] for row in rows if len(row) > position and tables.is_data(row)]
    if cells and all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) for cell in cells):
        raise SpikeplaceError(
            f"t = {cells[0]} may be seconds or grouped digits: give --time-unit s or ms, or ungroup them"
        )
