"""A self-contained HTML page of text, tables and figures, and the files that go with it."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from spikeplace.core.files import replacing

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


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def write_page(folder: Path, page: Page) -> None:
    """`report.html`, with each picture inside it and also in `figures/`."""

    def embedded(picture: Picture) -> str:
        with replacing(folder / "figures" / f"{picture.name}.png") as temporary:
            picture.figure.savefig(temporary)
            return "data:image/png;base64," + base64.b64encode(temporary.read_bytes()).decode()

    templates = Environment(
        loader=PackageLoader("spikeplace.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    html = templates.get_template("page.html").render(page=page, embedded=embedded)
    with replacing(folder / "report.html") as temporary:
        temporary.write_text(html, encoding="utf-8", errors="replace")
