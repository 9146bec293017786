"""The kinds of plot in the paper, drawn from plain arrays."""

from collections.abc import Mapping, Sequence
from itertools import cycle, product

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from spikeplace.core.cells import Cells
from spikeplace.core.events import Recording, Sensor
from spikeplace.core.settings import SAMPLE_US
from spikeplace.evaluation.metrics import SLACK
from spikeplace.reports.drawing import (
    GREY,
    INK,
    ORANGE,
    SERIES,
    WIDTH_IN,
    bare,
    canvas,
    cell_colours,
    dots,
    is_line,
)
from spikeplace.runtime.binning.windows import Window, windows

LABELLED_CELLS = 64
BINS = 10


def arena(cells: Cells, xy: np.ndarray, unit: str) -> Figure:
    """The cells in their colours, under a route (the paper's Figure 2)."""
    (columns, rows), (x0, y0, x1, y1), colours = cells.shape, cells.bounds, cell_colours(cells)
    figure, axes = canvas(1.5 if is_line(cells) else 4.6)
    if is_line(cells):
        y0, y1 = 0, 1
        axes.set(xlabel=f"along the route ({unit})", yticks=[])
    else:
        dots(axes, xy, s=5, c=colours[cells.of(xy)], zorder=2)
        axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})", aspect="equal")
    xs, ys = np.linspace(x0, x1, columns + 1), np.linspace(y0, y1, rows + 1)
    tint = 0.7 if is_line(cells) else 0.3
    axes.pcolormesh(xs, ys, 1 - tint * (1 - colours.reshape(rows, columns, 3)), edgecolors="white", lw=0.8)
    for cell in range(len(cells) if len(cells) <= LABELLED_CELLS else 0):
        row, column = divmod(cell, columns)
        middle = xs[column : column + 2].mean(), ys[row : row + 2].mean()
        axes.text(*middle, str(cell), ha="center", va="center", size=9, zorder=3)
    return figure


def central(points: np.ndarray) -> np.ndarray:
    """Without the few far ones, which would shrink the rest of a picture."""
    if not len(points):
        return points
    low, high = np.quantile(points[:, :2], [0.02, 0.98], axis=0)
    return points[(np.abs(points[:, :2] - (low + high) / 2) <= 0.6 * (high - low)).all(axis=1)]


def landmarks(points: np.ndarray, route: np.ndarray) -> Figure:
    """Points [n, 3] from above, coloured by height."""
    figure, axes = canvas(5.2)
    dots(axes, route, s=4, c=ORANGE, label="mapped route", zorder=2)
    if len(shown := central(points)):
        low, high = np.quantile(shown[:, 2], [0.02, 0.98])
        size = float(np.clip(8000 / len(points), 0.6, 5))
        shaded = dots(axes, shown, s=size, c=shown[:, 2], cmap="viridis", vmin=low, vmax=high)
        figure.colorbar(shaded, label="height above the camera (m)", shrink=0.7, aspect=25)
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
    figure.legend(loc="outside lower center", handletextpad=0.1, markerscale=3)
    return figure


def embedding(
    points: np.ndarray, colours: np.ndarray, groups: Mapping[str, np.ndarray] | None = None
) -> Figure:
    """A t-SNE (Figures 5, 6 and 8). Each of the `groups` of further points has its own marker."""
    figure, axes = canvas(3.9)
    dots(bare(axes), points, s=20, c=colours, alpha=0.85)
    for (name, group), marker, face in zip(
        (groups or {}).items(), "^sDv", (INK, "white", GREY, "#a5673f"), strict=False
    ):
        dots(axes, group, s=24, marker=marker, c=face, edgecolors=INK, linewidths=0.6, label=name)
    if groups:
        figure.legend(loc="outside lower center", ncols=len(groups), handletextpad=0.1, columnspacing=1)
    return figure


def histogram(errors: Mapping[str, np.ndarray], tolerance: float, unit: str) -> Figure:
    """Errors up to twice the tolerance, then all larger ones, then refusals (Figure 9)."""
    figure, axes = canvas()
    edges = np.r_[np.linspace(0, 2 * tolerance, BINS + 1)[1:] * SLACK, np.finfo(float).max]
    lefts, width = np.r_[np.arange(BINS), BINS + 0.9, BINS + 2.9], 0.86 / len(errors)
    for number, (name, values) in enumerate(errors.items()):
        shares = np.bincount(np.searchsorted(edges, values), minlength=len(lefts)) / len(values)
        axes.bar(lefts + 0.07 + number * width, shares, width, align="edge", label=name)
    axes.axvline(BINS / 2, color=GREY, ls=":", lw=1)
    ticks = ["0", f"{tolerance:g}", f"{2 * tolerance:g}", "more", "none"]
    axes.set_xticks([0, BINS / 2, BINS, *(lefts[-2:] + 0.5)], ticks)
    axes.set(xlabel=f"error ({unit})", ylabel="samples")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend()
    return figure


def activity(t: np.ndarray, latents: np.ndarray, colours: np.ndarray) -> Figure:
    """Each latent [samples, latents] along the trip, over stripes in the true cells' colours (Figure 10)."""
    count = latents.shape[1]
    figure, axes = canvas(min(1.2 + 0.6 * count, 6.0))
    edges = np.r_[t, t[-1] + np.median(np.diff(t))]
    axes.pcolormesh(edges, [-0.5, count - 0.5], 1 - 0.35 * (1 - colours[None]))
    scaled = (latents - latents.min(axis=0)) / np.maximum(np.ptp(latents, axis=0), 1e-12)
    axes.plot(t, np.arange(count) + 0.44 - 0.88 * scaled, color=INK, lw=0.7)
    axes.hlines(np.arange(count - 1) + 0.5, t[0], edges[-1], color="white", lw=1)
    axes.set(xlabel="time (s)", ylabel="place latent", yticks=range(count), ylim=(count - 0.5, -0.5))
    return figure


def events_at(recording: Recording, t: float) -> np.ndarray:
    """The ON and OFF counts [2, height, width] of the 100 ms around a time."""
    return event_counts(window_at(recording, t), recording.sensor)


def event_counts(window: Window, sensor: Sensor) -> np.ndarray:
    shape = (2, *sensor[::-1])
    if not isinstance(events := window.data, np.ndarray):
        return np.zeros(shape, np.float32)
    pixels = np.ravel_multi_index((1 - events["p"], events["y"], events["x"]), shape)
    return np.bincount(pixels, minlength=np.prod(shape)).reshape(shape).astype(np.float32)


def window_at(recording: Recording, t: float) -> Window:
    """The sample that holds a time, or the last one."""
    for window in windows(recording, SAMPLE_US):
        if window.start_us + window.period_us > t * 1e6:
            break
    return window


def event_picture(frame: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """RGB of a frame [2, height, width], ON red and OFF blue, on its own scale or that of `like`."""
    frame = frame.repeat(2 // len(frame), axis=0)  # without polarity, both colours are mixed
    top = max(np.quantile(frame if like is None else like, 0.99), 1e-12)
    on, off = (frame / top).clip(0, 1)
    return np.dstack([(1 - a * on) * (1 - b * off) for a, b in ((0.1, 0.85), (0.75, 0.55), (0.85, 0.1))])


def event_frames(rows: Mapping[str, np.ndarray]) -> Figure:
    """Rows of frames [n, 2, height, width], on the first row's scale."""
    first = next(iter(rows.values()))
    return picture_grid(
        {name: [*map(event_picture, frames, first, strict=True)] for name, frames in rows.items()}
    )


def picture_grid(rows: Mapping[str, Sequence[np.ndarray] | np.ndarray], titles: Sequence[str] = ()) -> Figure:
    """Named rows of grey or RGB pictures."""
    columns = len(next(iter(rows.values())))
    side_in = min((WIDTH_IN - 0.3) / columns, 1.5)
    figure = Figure((WIDTH_IN, len(rows) * side_in + 0.45 * bool(titles)), layout="constrained")
    grid = figure.subplots(len(rows), columns, squeeze=False)
    for row, (name, pictures) in zip(grid, rows.items(), strict=True):
        row[0].set_ylabel(name, size=9.5)
        for axes, picture in zip(row, pictures, strict=True):
            bare(axes).imshow(picture, cmap="gray_r")
    for axes, title in zip(grid[0], titles, strict=False):
        axes.set_title(title, size=9.5)
    return figure


def curves(
    lines: Mapping[str, tuple[Sequence[float], Sequence[float]]],
    xlabel: str,
    ylabel: str,
    ticks: bool = False,
) -> Figure:
    """Shares against anything. With `ticks`, x is a few counts, on a logarithmic axis."""
    figure, axes = canvas(3.2 + 0.1 * len(lines))
    for (x, y), (dashes, colour) in zip(lines.values(), cycle(product(("-", "--", ":"), SERIES))):
        marker = "o" if ticks or len(x) == 1 else ""
        axes.plot(x, y, marker=marker, ms=4, color=colour, ls=dashes, clip_on=False)
    if ticks:
        values = sorted({value for x, _ in lines.values() for value in x})
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.set_xticks(values, [f"{value:g}" for value in values])
    else:
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    low = min((value for _, y in lines.values() for value in y), default=0)
    axes.set(xlabel=xlabel, ylabel=ylabel, ylim=(max(low - 0.04, 0), 1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y", alpha=0.3)
    figure.legend(axes.lines, list(lines), loc="outside lower center", ncols=1 if ticks else 2)
    return figure
