"""A self-contained HTML page of text, tables and figures, and the files that go with it."""

import base64
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from spikeplace.core import outputs
from spikeplace.core.files import check_output, remove_own, write_file
from spikeplace.reports.drawing import picture_bytes

PAGE = "report.html"
NONE = "\N{EN DASH}"


class Table(NamedTuple):
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


class Picture(NamedTuple):
    name: str  # of its file
    figure: Figure
    caption: str


class Section(NamedTuple):
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()


class Page(NamedTuple):
    title: str
    subtitle: str
    warnings: Sequence[str]
    verdict: str
    sections: Sequence[Section]
    facts: dict[str, str]


def percent(share: float | None) -> str:
    """Never rounded up to 100%, nor down to 0%."""
    if share is None:
        return NONE
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def number(value: float | None, unit: str = "") -> str:
    if value is None:
        return NONE
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"
    return f"{digits}\N{NO-BREAK SPACE}{unit}" if unit else digits


def write_json(path: Path, kind: outputs.FileKind, content: Any) -> None:
    write_file(path, kind, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def write_page(folder: Path, page: Page) -> None:
    """`report.html`, with each picture inside it and also in `figures/`.

    The pictures of the report that it replaces are deleted. If any name is taken, nothing is written.
    """
    report, pictures = folder / PAGE, {}

    def file_of(name: str) -> Path:
        return folder / "figures" / f"{name}.png"

    def embedded(picture: Picture) -> str:
        check_output(file_of(picture.name), outputs.REPORT_PICTURE)
        pictures[picture.name] = picture_bytes(picture.figure)
        return "data:image/png;base64," + base64.b64encode(pictures[picture.name]).decode()

    check_output(report, outputs.REPORT)
    templates = Environment(
        loader=PackageLoader("spikeplace.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    html = templates.get_template("page.html").render(page=page, embedded=embedded)
    earlier = (
        re.findall(r'" alt="([\w-]+)">', report.read_text("utf-8", "replace")) if report.exists() else []
    )
    write_file(report, outputs.REPORT, html.encode(errors="replace"))
    for name, content in pictures.items():
        write_file(file_of(name), outputs.REPORT_PICTURE, content)
    for name in earlier - pictures.keys():
        remove_own(file_of(name), outputs.REPORT_PICTURE)
