"""The demo's picture: the true and the estimated route, what the camera saw, and the errors."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from spikeplace.evaluation.trial import Trial
from spikeplace.reports.drawing import BLUE, GREY, INK, ORANGE, bare
from spikeplace.reports.page import number, percent
from spikeplace.reports.plots import event_picture, events_at
from spikeplace.sim.rooms import ROOMS

SHOWN_AT = 0.3  # of the trip
LANDSCAPE = np.array([[0, -1], [1, 0]])  # turns the arena, which is longer in y


def poster(trial: Trial, counts: Trial) -> Figure:
    figure = Figure((10, 5.4), layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.12))
    panels = figure.subplot_mosaic("ab;ac", width_ratios=(2.15, 1), height_ratios=(1.3, 1))
    figures, row = trial.figures(), int(SHOWN_AT * len(trial.scored))
    figure.suptitle(
        f"{percent(figures['within_0.1m'])} of a second trip placed within 0.1 m, median error"
        f" {number(figures['median_error_m'], 'm')} (simulated)",
        size=15,
        weight="bold",
        x=0.02,
        ha="left",
    )
    _routes(panels["a"], trial, row)
    bare(panels["b"]).imshow(event_picture(events_at(trial.replay.recording, trial.fixes.t[row])))
    panels["b"].set_title("What the robot sees in 100 ms", loc="left")
    _errors(panels["c"], {"spikeplace": trial.errors, "untrained counts": counts.errors})
    return figure


def _routes(axes: Axes, trial: Trial, row: int) -> None:
    truth, fixes = trial.truth @ LANDSCAPE, trial.fixes.xy[trial.fixes.known] @ LANDSCAPE
    for wall in ROOMS["arena"].partitions:
        axes.plot(*(wall @ LANDSCAPE).T, color=INK, lw=4, solid_capstyle="round")
    axes.plot(*(trial.site.places.xy @ LANDSCAPE).T, color=GREY, lw=1, ls="--", label="mapped trip")
    axes.plot(*truth.T, color="#c3cad4", lw=6, solid_capstyle="round", label="second trip")
    axes.plot(*fixes.T, ".", color=BLUE, ms=3.5, label="estimated")
    if not trial.fixes.known.all():
        axes.plot(*truth[~trial.fixes.known].T, "o", ms=4, mfc="white", mec=INK, mew=0.7, label="no fix")
    heading_deg = np.degrees(trial.true_yaw[row]) - 90
    axes.plot(*truth[row], "o", ms=22, mfc="white", mec=INK, mew=1.2)
    axes.annotate(
        "\N{BLACK RIGHTWARDS ARROWHEAD}",
        tuple(truth[row]),
        size=13,
        ha="center",
        va="center",
        rotation=heading_deg,
    )
    left, bottom = truth.min(axis=0)
    axes.plot([left, left + 1], [bottom, bottom], "|-", color=INK, lw=1.2)
    axes.annotate("1 m", (left + 0.5, bottom), (0, 4), textcoords="offset points", ha="center")
    bare(axes).set_aspect("equal", adjustable="datalim")
    axes.legend(loc="lower right", fontsize=11, markerscale=1.8, borderaxespad=0)


def _errors(axes: Axes, errors: dict[str, np.ndarray]) -> None:
    radii = np.linspace(0, 0.5, 200)
    for (name, values), colour in zip(errors.items(), (BLUE, ORANGE), strict=True):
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
    axes.legend(loc="lower right")
