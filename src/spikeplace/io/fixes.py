"""Writing fixes as CSV, or as TUM text for trajectory tools."""

import csv
import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TextIO

from spikeplace.core import outputs
from spikeplace.core.files import check_output, replacing, writing
from spikeplace.core.samples import Fix

COLUMNS = (
    "t",
    "x",
    "y",
    "yaw",
    "status",
    "confidence",
    "room",
    "place",
    "var_x",
    "cov_xy",
    "var_y",
    "var_yaw",
    "offset",
    "heading_error",
    "near",
)


def fixes_kind(path: Path) -> outputs.FileKind:
    return outputs.FIXES_TUM if path.suffix.lower() == ".tum" else outputs.FIXES_CSV


def write_fixes(fixes: Iterable[Fix], path: Path | None, live: bool = False) -> None:
    """As TUM if the name ends in .tum and otherwise as CSV, or without a name to standard output.

    A file appears whole or not at all. If `live`, it is left alone until the first fix, and then
    gets each one as it comes.
    """
    write = write_tum if path and fixes_kind(path) == outputs.FIXES_TUM else write_csv
    if live:
        fixes = iter(fixes)
        if (first := next(fixes, None)) is None:
            return
        fixes = chain([first], fixes)
    with ExitStack() as stack:
        file = sys.stdout
        if path:
            stack.enter_context(writing(path))
            check_output(path, fixes_kind(path))
            target = path if live else stack.enter_context(replacing(path, fixes_kind(path)))
            file = stack.enter_context(target.open("w", encoding="utf-8", newline=""))
        write(_flushed(fixes, file) if live else fixes, file)


def write_csv(fixes: Iterable[Fix], file: TextIO) -> None:
    """A row for every fix. What is not known is left empty."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(COLUMNS)
    for fix in fixes:
        pose = [_number(value, ".4f") for value in (fix.x, fix.y, fix.yaw)]
        spread = [_number(value, ".4g") for value in (fix.var_x, fix.cov_xy, fix.var_y, fix.var_yaw)]
        place = fix.place if fix.place >= 0 else ""
        verdict = fix.status, f"{fix.confidence:.3f}", _text(fix.room), place
        on_route = _number(fix.offset, ".4f"), _number(fix.heading_error, ".4f"), _text(fix.near)
        writer.writerow([f"{fix.t:.6f}", *pose, *verdict, *spread, *on_route])


def write_tum(fixes: Iterable[Fix], file: TextIO) -> None:
    """A line for every known fix: the format has no way to mark the others."""
    file.write(f"{outputs.TUM_MARK}\n# timestamp tx ty tz qx qy qz qw\n")
    for fix in fixes:
        if fix.status == "known":
            qz, qw = math.sin(fix.yaw / 2), math.cos(fix.yaw / 2)
            file.write(f"{fix.t:.6f} {fix.x:.4f} {fix.y:.4f} 0 0 0 {qz:.6f} {qw:.6f}\n")


def _flushed(fixes: Iterable[Fix], file: TextIO) -> Iterator[Fix]:
    for fix in fixes:
        yield fix
        file.flush()


def _number(value: float, spec: str) -> str:
    return "" if math.isnan(value) else format(value, spec)


def _text(value: str) -> str:
    """So that a spreadsheet does not take it for a formula."""
    return f"'{value}" if value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else value
