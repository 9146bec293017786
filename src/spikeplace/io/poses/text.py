"""Poses in a text table: finding where its data begins, and which kind of table it is."""

import logging
import re
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io import tables
from spikeplace.io.poses import bare, named, rigs
from spikeplace.io.poses.raw import RawPoses
from spikeplace.io.streams import choose, say_cut

log = logging.getLogger(__name__)

# `ros2 topic echo --csv` writes no header: the stamp's two parts, one or two frames, and then the pose.
ROS2_ECHO = re.compile(r"\d+,\d+((?:,[A-Za-z_/][\w/]*){1,2})(?:,[-+.\de]+){7}")
ROS2_ECHO_HEADER = "stamp.sec,stamp.nanosec,frame_id,{}x,y,z,qx,qy,qz,qw"
CHILD = "child_frame_id"


def read_raw(path: Path, lines: list[str], body: str | int | None, rate_hz: float | None) -> RawPoses:
    if echo := ROS2_ECHO.match(lines[0]):
        header = ROS2_ECHO_HEADER.format(f"{CHILD}," * (echo[1].count(",") - 1))
        lines = [header + ",more" * (lines[0].count(",") - header.count(",")), *lines]
    delimiter = tables.find_delimiter(lines)
    lines, cut = tables.without_cut_line(lines, delimiter)
    if cut:
        say_cut(path, "its last line is unfinished")
    head = [tables.split(line, delimiter) for line in lines[: tables.HEAD_LINES]]

    def numbers(begin: int, indices: list[int], end: int | None = None) -> np.ndarray:
        rows, skipped = tables.read_rows(lines[begin:end], delimiter, indices, begin + 1)
        if skipped:
            log.warning("%s: skipped %d lines that are not rows of numbers", path, skipped)
        return rows

    def read(begin: int, columns: named.Columns, end: int | None = None) -> dict[str, np.ndarray]:
        rows = numbers(begin, [column.position for column in columns.values()], end)
        return dict(zip(columns, rows.T, strict=True))

    for number, cells in enumerate(head):
        first = [cell.lower() for cell in cells[:2]]
        if first == ["frame", "sub frame"] and number >= 2:
            return rigs.vicon(lines, head, number, body, read)
        if first == ["frame", "time (seconds)"] and number >= 3:
            return rigs.motive(head, number, body, read)
    begin, columns = named.find_columns(lines, delimiter)
    if columns:
        _keep_one_frame(lines, begin, delimiter, body)
        return named.read_raw(columns, read(begin, columns))
    width = tables.usual_width(head)
    begin = next((number for number, cells in enumerate(head) if _is_row(cells, width)), 0)
    titled = begin and len(head[begin - 1]) == width and all(head[begin - 1]) and delimiter != " "
    if not width or (titled and not lines[begin - 1].startswith("#")):
        raise SpikeplaceError(bare.UNKNOWN)
    width = width if width in bare.MATRIX_WIDTHS else min(width, 8)
    return bare.read_raw(numbers(begin, list(range(width))), rate_hz, delimiter in ",;")


def _is_row(cells: list[str], width: int) -> bool:
    """A row with one bad cell is not a title, and must not be passed over as one."""
    return tables.is_data(cells) or (
        width > 3 and cells[:1] != ["#"] and sum(map(tables.is_number, cells)) == width - 1
    )


def _keep_one_frame(lines: list[str], begin: int, delimiter: str, body: str | int | None) -> None:
    """A table of /tf mixes the rows of several frames. The others are blanked, to keep line numbers."""
    names = tables.split(named.shortened(lines[begin - 1]).lower(), delimiter)
    if CHILD not in names:
        return
    column = names.index(CHILD)
    children = ["".join(tables.split(line, delimiter)[column : column + 1]) for line in lines[begin:]]
    frames = [frame for frame in dict.fromkeys(children) if frame and CHILD not in frame.lower()]
    if len(frames) > 1:
        chosen = frames[choose(frames, body, "frames", "--body")]
        rows = zip(lines[begin:], children, strict=True)
        lines[begin:] = [line if child == chosen else "" for line, child in rows]
