"""The look that all plots share. They are narrow, so that their text can be read on a phone."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from spikeplace.core.cells import Cells
from spikeplace.core.outputs import PICTURE_MARK

INK, GREY, PALE = "#1c2430", "#7b8594", "#d9dde3"
BLUE, ORANGE, GREEN, RED = "#1668c7", "#e8871e", "#1f9d74", "#cf2e3c"
SERIES = (BLUE, ORANGE, GREEN, "#8e5bc4", RED, GREY)
WIDTH_IN, DPI = 4.8, 160

_CORNERS = np.array([[[0.1, 0.2, 0.85], [0.95, 0.1, 0.35]], [[0.0, 0.8, 0.6], [1.0, 0.8, 0.0]]])
_STYLE: Any = {
    "font.size": 10.5,
    "text.parse_math": False,  # names may hold dollar signs
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={SERIES})",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
}


def style() -> AbstractContextManager[None]:
    """Plots are made and drawn inside it."""
    return mpl.rc_context(_STYLE)


def picture_bytes(figure: Figure, suffix: str = ".png", dpi: int = DPI) -> bytes:
    """The figure in the format of that suffix, with the mark that lets a later one replace it."""
    marks: dict[str, dict[str, Any]] = {
        ".png": {"metadata": {"Software": PICTURE_MARK}},
        ".jpg": {"pil_kwargs": {"comment": PICTURE_MARK}},
        ".svg": {"metadata": {"Creator": PICTURE_MARK}},
        ".pdf": {"metadata": {"Creator": PICTURE_MARK}},
    }
    content = io.BytesIO()
    figure.savefig(content, format=suffix[1:], dpi=dpi, **marks[suffix])
    return content.getvalue()


def canvas(height_in: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH_IN, height_in), layout="constrained")
    return figure, figure.subplots()


def is_line(cells: Cells) -> bool:
    return cells.shape[1] == 1


def cell_colours(cells: Cells) -> np.ndarray:
    """RGB [cells, 3], blending four corners so that neighbours look alike."""
    columns, rows = cells.shape
    if is_line(cells):
        return mpl.colormaps["turbo"](np.linspace(0.05, 0.95, columns))[:, :3]
    x, y = np.linspace(0, 1, columns), np.linspace(0, 1, rows)
    return np.einsum("ar,bc,abk->rck", [1 - y, y], [1 - x, x], _CORNERS).reshape(-1, 3).clip(0, 1)


def dots(axes: Axes, points: np.ndarray, **look: Any) -> PathCollection:
    look.setdefault("linewidths", 0)
    return axes.scatter(points[:, 0], points[:, 1], **look)


def bare(axes: Axes) -> Axes:
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    return axes
