"""The demo's picture: the second trip and its errors, what the camera saw, and the robot's own drive."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from spikeplace.core.site import SiteData
from spikeplace.evaluation.driving import Drive
from spikeplace.evaluation.trial import Trial
from spikeplace.reports.drawing import BLUE, GREEN, GREY, INK, ORANGE, bare
from spikeplace.reports.page import number, percent
from spikeplace.reports.plots import event_picture, events_at
from spikeplace.sim.rooms import ROOMS

SHOWN_AT = 0.3  # of the trip
LANDSCAPE = np.array([[0, -1], [1, 0]])  # turns the arena, which is longer in y
LEGEND: Any = {
    "loc": "upper center",
    "bbox_to_anchor": (0.5, 0.02),
    "ncols": 4,
    "handletextpad": 0.4,
    "columnspacing": 1,
}


def poster(trial: Trial, baseline: Trial, driven: Drive) -> Figure:
    figure = Figure((10, 6.6), layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.12))
    panels = figure.subplot_mosaic("aaabbb;ccddee", height_ratios=(1.6, 1))
    figures, row = trial.figures(), int(SHOWN_AT * len(trial.scored))
    figure.suptitle(
        f"{percent(figures['within_0.1m'])} of a second trip placed within 0.1 m, median error"
        f" {number(figures['median_error_m'], 'm')} (simulated)",
        size=15,
        weight="bold",
        x=0.02,
        ha="left",
    )
    _second_trip(panels["a"], trial, row)
    _driven(panels["b"], trial.site, driven)
    panels["b"].sharex(panels["a"])
    panels["b"].sharey(panels["a"])
    bare(panels["c"]).imshow(event_picture(events_at(trial.replay.recording, trial.fixes.t[row])))
    panels["c"].set_title("What the robot sees in 100 ms", loc="left")
    _errors(panels["d"], {"spikeplace": trial.errors, "nearest edge image": baseline.errors})
    panels["e"].plot(driven.t, 100 * driven.distances_m(_finely(trial.site.places.xy)), color=GREEN, lw=2)
    panels["e"].set(xlabel="time (s)", xlim=(0, None), ylim=(0, None))
    panels["e"].set_title("Driving: centimetres from the line", loc="left")
    panels["e"].grid(color=GREY, alpha=0.2)
    return figure


def _finely(points: np.ndarray) -> np.ndarray:
    return np.linspace(points[:-1], points[1:], 10).reshape(-1, 2)


def _arena(axes: Axes, site: SiteData, title: str) -> None:
    for wall in ROOMS["arena"].partitions:
        axes.plot(*(wall @ LANDSCAPE).T, color=INK, lw=4, solid_capstyle="round")
    axes.plot(*(site.places.xy @ LANDSCAPE).T, color=ORANGE, lw=1, label="taught", zorder=3)
    bare(axes).set_aspect("equal")
    axes.set_title(title, loc="left")


def _second_trip(axes: Axes, trial: Trial, row: int) -> None:
    _arena(axes, trial.site, "A second trip weaves beside the taught laps")
    truth, fixes = trial.truth @ LANDSCAPE, trial.fixes.xy[trial.fixes.known] @ LANDSCAPE
    axes.plot(*truth.T, color="#c3cad4", lw=6, solid_capstyle="round", label="true")
    axes.plot(*fixes.T, ".", color=BLUE, ms=2.5, label="estimated")
    if not trial.fixes.known.all():
        axes.plot(*truth[~trial.fixes.known].T, "o", ms=4, mfc="white", mec=INK, mew=0.7, label="no fix")
    axes.plot(*truth[row], "o", ms=18, mfc="white", mec=INK, mew=1.2, zorder=4)
    arrow, heading_deg = "\N{BLACK RIGHTWARDS ARROWHEAD}", np.degrees(trial.true_yaw[row]) - 90
    axes.annotate(arrow, tuple(truth[row]), size=11, ha="center", va="center", rotation=heading_deg, zorder=5)
    left, bottom = truth.min(axis=0)
    axes.plot([left, left + 1], [bottom, bottom], "|-", color=INK, lw=1.2)
    axes.annotate("1 m", (left + 0.5, bottom), (0, 4), textcoords="offset points", ha="center")
    axes.legend(markerscale=1.8, **LEGEND)


def _driven(axes: Axes, site: SiteData, driven: Drive) -> None:
    _arena(axes, site, "Then the robot drives to the dock by itself")
    path = driven.xy @ LANDSCAPE
    axes.plot(*path.T, color=GREEN, lw=3.5, solid_capstyle="round", label="driven")
    axes.plot(*path[0], "o", color=GREEN, ms=8, label="start")
    for place in site.names:
        axes.plot(*(place.x, place.y) @ LANDSCAPE, "D", color=INK, ms=7, label=place.name, zorder=4)
    axes.legend(**LEGEND)


def _errors(axes: Axes, errors: dict[str, np.ndarray]) -> None:
    radii = np.linspace(0, 0.5, 200)
    for (name, values), colour in zip(errors.items(), (BLUE, GREY), strict=True):
        axes.plot(
            radii,
            100 * (values <= radii[:, None]).mean(axis=1),
            color=colour,
            lw=2,
            label=name,
            clip_on=False,
        )
    axes.set(xlabel="error (m)", xlim=(0, 0.5), ylim=(0, 100), yticks=(0, 50, 100))
    axes.set_title("Samples within each error (%)", loc="left")
    axes.grid(color=GREY, alpha=0.2)
    axes.legend(loc="center left", bbox_to_anchor=(0.08, 0.68))
