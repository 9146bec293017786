"""Plots that show where and how a trial went wrong."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from spikeplace.core.samples import NOTHING, Sample
from spikeplace.evaluation.metrics import percentile, within
from spikeplace.evaluation.trial import Trial, unit_of
from spikeplace.reports.drawing import INK, PALE, RED, canvas, dots, is_line
from spikeplace.reports.page import number
from spikeplace.reports.plots import picture_grid
from spikeplace.runtime.encoders.counts import encode_counts
from spikeplace.runtime.places.codes import make_coder

FAILURES = 4
TICKED_CELLS = 20


def route(trial: Trial) -> Figure:
    """The true route coloured by error. A route that is a line is drawn against time."""
    unit, errors, known = unit_of(trial.site), trial.errors, trial.fixes.known
    line = is_line(trial.cells)
    figure, axes = canvas(3.8 if line else 5.2)
    if line:
        low, _, high, _ = trial.cells.bounds
        points, answers = (
            np.column_stack([trial.elapsed_s, low + (high - low) * trial.cells.unit(xy)[:, 0]])
            for xy in (trial.truth, trial.fixes.xy)
        )
        axes.plot(*answers[np.isfinite(errors)].T, ".", color=INK, ms=2, label="fix", zorder=4)
        axes.set(xlabel="time (s)", ylabel=f"along the route ({unit})")
    else:
        points = trial.truth
        axes.plot(*trial.site.places.xy[trial.in_room].T, ".", color=PALE, ms=5, label="mapped", zorder=0)
        axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
        axes.set_aspect("equal", adjustable="datalim")
    right = within(errors, trial.tolerance)
    order = np.flatnonzero(right)[np.argsort(errors[right])]
    size = 30 if len(points) < 300 else 12
    top = min(2 * (percentile(errors[right], 0.95) or trial.tolerance), trial.tolerance)
    shaded = dots(axes, points[order], s=size, c=errors[order], cmap="viridis", vmin=0, vmax=top)
    dots(axes, points[known & ~right], s=22, c=RED, marker="x", linewidths=1.2, label="wrong", zorder=3)
    dots(axes, points[~known], s=26, c="white", edgecolors=INK, linewidths=0.8, label="refused", zorder=5)
    figure.colorbar(shaded, label=f"error ({unit})", shrink=0.7, aspect=25, extend="max")
    figure.legend(loc="outside lower center", ncols=3, handletextpad=0.1, markerscale=1.4)
    return figure


def confusion(trial: Trial) -> Figure:
    names = np.union1d(trial.true_cells, trial.answered_cells)
    true_names, rows = np.unique(trial.true_cells, return_inverse=True)
    counts = np.zeros((len(true_names), len(names)))
    np.add.at(counts, (rows, np.searchsorted(names, trial.answered_cells)), 1)
    figure, axes = canvas(4.0)
    image = axes.imshow(
        counts / counts.sum(axis=1, keepdims=True), cmap="Blues", vmin=0, vmax=1, aspect="auto"
    )
    for axis, cells in ((axes.xaxis, names), (axes.yaxis, true_names)):
        ticks = range(0, len(cells), -(-len(cells) // TICKED_CELLS))
        axis.set_ticks(ticks, [str(cells[tick]) if cells[tick] >= 0 else "-" for tick in ticks], size=8)
    axes.set(xlabel="answered cell (- is none)", ylabel="true cell")
    figure.colorbar(image, format=PercentFormatter(1), aspect=25)
    return figure


def similarity(trial: Trial, rows: np.ndarray, similarities: np.ndarray) -> Figure:
    figure, axes = canvas(4.0)
    places = np.arange(similarities.shape[1]) * trial.replay.notes.place_stride
    image = axes.pcolormesh(places, trial.elapsed_s[rows], similarities, cmap="magma")
    axes.set(xlabel="mapped place", ylabel="time (s)")
    figure.colorbar(image, label="cosine", aspect=25)
    return figure


def worst_rows(trial: Trial) -> list[int]:
    """Wrong fixes by their error, then refused ones, then right ones; each from another part of the trip."""
    known, errors = trial.fixes.known, trial.errors
    rank = np.where(within(errors, trial.tolerance), 2, np.where(known, 0, 1))
    rows: list[int] = []
    for row in np.lexsort((-errors, rank)).tolist():
        if len(rows) < FAILURES and all(abs(row - other) > len(errors) / 50 for other in rows):
            rows.append(row)
    return rows


def failures(trial: Trial) -> Figure:
    """The map keeps no events, so all three rows show the `counts` code: the edges of the event counts."""
    site, fixes = trial.site, trial.fixes
    index, rows = site.counts_index, worst_rows(trial)
    samples, matches, nearest, titles = [], [], [], []
    for row in rows:
        image = trial.replay.notes.images[trial.scored[row]].astype(np.float32) ** 2
        asked = make_coder(index.codebook).code(encode_counts(Sample(0.0, NOTHING, image, 0, True)))
        distances = np.where(trial.in_room, np.hypot(*(site.places.xy - trial.truth[row]).T), np.inf)
        samples.append(asked.columns.reshape(image.shape) * image.any())
        matches.append(index.codes[fixes.place[row]].reshape(image.shape) * (fixes.place[row] >= 0))
        nearest.append(index.codes[distances.argmin()].reshape(image.shape))
        error, unit = trial.errors[row], unit_of(site).removesuffix("units of x")
        verdict = f"{number(error, unit)} off" if np.isfinite(error) else "wrong room"
        titles.append(f"at {trial.elapsed_s[row]:.1f} s\n{verdict if fixes.known[row] else 'refused'}")
    return picture_grid({"sample": samples, "its match": matches, "true place": nearest}, titles)
