"""Tables of numbers in text, as programs and spreadsheets save them."""

import csv
import math
import re
import statistics
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.streams import NotEventsError

HEAD_LINES, VOTING_ROWS = 200, 40
DELIMITERS = (";", "\t", " ", ",", "|")
NUMBER = re.compile(r"[-+]?(\d+([.,]\d+|\.)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
LIST = re.compile(r"[(\[][^)\]]*")  # a covariance in one cell has commas, whatever parts the cells
SLASHED_DATE = re.compile(r"^(\d{4})/(\d\d)/(\d\d)")  # the year first, so it is not ambiguous
TIME_NAMES = ("t", "time", "timestamp", "ts", "stamp", "timestamps", "seconds", "datetime")
SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
SECONDS |= {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9, "usec": 1e-6, "msec": 1e-3}
SECONDS |= {"secs": 1.0, "second": 1.0, "millisecond": 1e-3, "microsecond": 1e-6, "nanosecond": 1e-9}
METRES = {"m": 1.0, "meters": 1.0, "cm": 0.01, "centimeters": 0.01, "mm": 0.001, "millimeters": 0.001}
METRES |= {"metres": 1.0, "centimetres": 0.01, "millimetres": 0.001, "ft": 0.3048, "feet": 0.3048}
RADIANS = {"rad": 1.0, "radians": 1.0, "deg": math.pi / 180, "degrees": math.pi / 180, "°": math.pi / 180}
UNITS = SECONDS | METRES | RADIANS
LETTER = re.compile("[a-df-zA-DF-Z]")  # numbers may hold an e
WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(
    ("", "nan", "-nan", "inf", "-inf", "na", "n/a", "#n/a", "null", "none", "-"), math.nan
)

Names = Mapping[str, Sequence[str]]
"""The headings that each role may have, the surest first."""


class Column(NamedTuple):
    position: int
    unit: str = ""


def find_delimiter(lines: Sequence[str]) -> str:
    """The delimiter that makes the most numbers of the first lines."""
    head = [LIST.sub("", line[:1000]) for line in lines[:HEAD_LINES]]
    text = "".join(head)
    present = [delimiter for delimiter in DELIMITERS if delimiter in text] or DELIMITERS

    def score(delimiter: str) -> tuple[int, int]:
        rows = [split(line, delimiter) for line in head]
        numbers = sum(is_number(cell) for row in rows for cell in row)
        if not numbers:  # a header alone
            return 0, sum(map(len, rows))
        return numbers, -sum(cell in DELIMITERS for row in rows for cell in row)  # as in "1 , 2"

    return max(present, key=score) if len(present) > 1 else present[0]


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.replace('"', "").split()
    cells = (
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if '"' in line
        else line.split(delimiter)
    )
    return list(map(str.strip, cells))


def is_number(cell: str) -> bool:
    return len(cell) < 64 and NUMBER.fullmatch(cell) is not None


def is_data(cells: Sequence[str]) -> bool:
    filled = list(filter(None, cells))
    return len(filled) >= 2 and all(map(is_number, filled[:3]))


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """How many filled cells most rows of data have. The last ones decide, as titles come first."""
    voters = list(islice(filter(is_data, reversed(rows)), VOTING_ROWS))
    return statistics.mode([len(cells) - cells.count("") for cells in reversed(voters)] or [0])


def find_header(lines: list[str], delimiter: str, names: Names) -> tuple[int, dict[str, Column]]:
    """The line after those that name x and y and their units, and where each role stands; or 0 and none."""
    head = lines[:HEAD_LINES]
    for number, line in enumerate(head):
        if not LETTER.search(line, 0, 4000):
            continue
        cells = _header_cells(line, delimiter)
        found = dict(name_and_column(cell, position) for position, cell in reversed(list(enumerate(cells))))
        hits = {
            role: [found[alias] for alias in aliases if alias in found] for role, aliases in names.items()
        }
        if not (hits["x"] and hits["y"]):
            continue
        width = usual_width([split(row, delimiter) for row in head[number + 1 :]])
        if (line.startswith("#") or delimiter == " ") and (len(cells) > width > 0 or "and" in cells):
            continue  # a comment in words may well mention x and y
        if cells.count(cells[hits["x"][0].position]) > 1:
            raise NotEventsError("has several columns named x: keep one, or the rig's own header above them")
        if delimiter == "," and width > len(cells):
            raise SpikeplaceError("has more columns than names: save decimal commas with semicolons between")
        columns = {role: found[0] for role, found in hits.items() if found}
        with_units = _with_units(columns, "".join(head[number + 1 : number + 2]), delimiter)
        return number + 1 + bool(with_units), with_units or columns
    return 0, {}


def _with_units(columns: dict[str, Column], line: str, delimiter: str) -> dict[str, Column]:
    """If the line is one such as `s,mm,mm`, which loggers put under the names. Otherwise no columns."""
    cells = [cell.strip("[]()-") for cell in split(line[:4000].lstrip("#% ").lower(), delimiter)]
    units = {role: "".join(cells[at : at + 1]) for role, (at, _) in columns.items()}
    x, y = units["x"], units["y"]
    if not ({x, y} <= UNITS.keys() or (x == y and units.get("t") in UNITS)):
        return {}
    return {role: Column(at, unit or units[role]) for role, (at, unit) in columns.items()}


def _header_cells(line: str, delimiter: str) -> list[str]:
    line = re.sub(r"^[#%]+(?:[^:,;]*:)?", "", line[:4000].lower()).strip(" ")
    if delimiter == " ":  # "time [s], x [m]"
        line = re.sub(r"\s+(?=[\[(])", "", line.replace(",", " "))
    return split(line.rstrip(delimiter), delimiter)


def name_and_column(cell: str, position: int) -> tuple[str, Column]:
    """Parts a heading such as `time (ms)`, `x [mm]` or `y_mm` from its unit."""
    name, unit = re.sub(r"[\s.\-]+", "_", cell[:80]), ""
    if bracketed := re.fullmatch(r"(.*?)_?[\[(]_?(.*?)_?[\])]", name):
        name, unit = bracketed.groups()
    elif (parts := name.rpartition("_"))[0] and parts[2] in UNITS:
        name, _, unit = parts
    return name.strip("_#%"), Column(position, unit)


def scale(unit: str, units: dict[str, float]) -> float:
    if unit.lower() not in units:
        known = ", ".join(name for name in units if len(name) <= 3 and name.isascii())
        raise SpikeplaceError(f"the unit {unit!r} is not known here: use one of {known}")
    return units[unit.lower()]


def without_cut_line(lines: list[str], delimiter: str) -> tuple[list[str], bool]:
    """The lines of a file split at newlines, less a last one that is unfinished; and whether it was."""
    last = lines[-1]
    short = len(lines) > 1 and 0 < len(split(last[:4000], delimiter)) < len(split(lines[-2], delimiter))
    cut = "\0" in last or (short and is_number(split(last, delimiter)[0].rstrip(".,")))
    return (lines[:-1], True) if cut else (lines, False)


def read_rows(
    lines: list[str], delimiter: str, indices: list[int], first_line: int
) -> tuple[np.ndarray, int]:
    """The numbers [rows, columns], NaN where missing, and how many lines of other text were skipped.

    Rows of empty cells stay, since each may stand for one tick of a steady rate.
    """
    between = delimiter.strip(" ") or None
    with_points = (line.replace(",", ".") for line in lines)
    for plain in [lines] if delimiter == "," else [lines, with_points]:
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            table = np.loadtxt(plain, delimiter=between, usecols=indices, ndmin=2, quotechar='"')
            # NumPy takes a row that begins with a spreadsheet's #N/A for a comment.
            if len(table) >= len(lines) - (lines[-1:] == [""]) or "\n#N/A" not in "\n".join(["", *lines]):
                return table, 0
    rows, skipped = [], 0
    for number, line in enumerate(lines, first_line):
        if not line.strip(" ") or (line.startswith("#") and not line.startswith("#N/A")):
            continue
        cells = split(line, delimiter)
        picked = [cells[index] if index < len(cells) else "" for index in indices]
        row = [_number(cell) for cell in picked]
        if None not in row:
            rows.append(row)
        elif (
            not is_number(picked[0])
            and sum(map(is_number, picked)) < 2
            and not re.match(r"[-+]?\d", picked[0])
        ):
            skipped += 1
        else:
            cell = picked[row.index(None)][:40]
            raise SpikeplaceError(f"line {number} has {cell!r} where a number belongs: write plain numbers")
    return np.array(rows, float).reshape(-1, len(indices)), skipped


def _number(cell: str) -> float | None:
    if is_number(cell):
        return float(cell.replace(",", "."))
    if cell.lower() in WORDS:
        return WORDS[cell.lower()]
    with suppress(ValueError):
        moment = datetime.fromisoformat(SLASHED_DATE.sub(r"\1-\2-\3", cell))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
