"""The report of a run without true poses, for the page and for the terminal."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from spikeplace.evaluation.consistency import LEG_SAMPLES, Checked
from spikeplace.evaluation.metrics import Figures
from spikeplace.reports.drawing import BLUE, ORANGE, PALE, RED, canvas, dots
from spikeplace.reports.page import NONE, Picture, Section, Table, number, percent
from spikeplace.reports.scores import limits

LISTED = 20  # losses, and jumps


def verdict(figures: Figures) -> str:
    if figures["share_known"] is None:
        return "No sample shows a scene; record with the camera moving."
    return (
        f"{percent(figures['share_known'])} of the samples are known. Without true poses, nothing tells"
        " whether they are right; jumps, and disagreement with the odometry, are signs that they are not."
    )


def headline(figures: Figures) -> Table:
    lost = [loss["duration_s"] for loss in figures["losses"] if loss["room"] is not None]
    first_s = sum(loss["duration_s"] for loss in figures["losses"] if loss["room"] is None)
    rows = [
        ["known", percent(figures["share_known"])],
        ["not known at the start", number(first_s, "s")],
        ["times lost after that", str(len(lost))],
        ["longest loss", number(max(lost, default=None), "s")],
        ["jumps", str(len(figures["jumps"]))],
    ]
    caption = "Without poses on the map, x also jumps where a lap ends." * (
        figures["protocol"]["unit"] == "s"
    )
    if wheels := figures["odometry"]:
        rows += [
            ["odometry's distance over the fixes'", f"{wheels['scale']:.3f}"],
            ["their difference in distance", number(wheels["median_difference_m"], "m")],
            ["and in turning", number(wheels["median_difference_deg"], "deg")],
        ]
        caption = f"The odometry's rows are medians over legs of {LEG_SAMPLES} samples."
    return Table(["", "without true poses"], rows, caption)


def sections(checked: Checked) -> list[Section]:
    figures, site, fixes = checked
    rooms = list(dict.fromkeys(fixes.room[fixes.known].tolist())) or [site.trips[0].room]
    caption = "The known fixes. A loss or a jump is marked where the robot was last known before it."
    pictures = [Picture(f"run-{n}", _route(checked, room), caption) for n, room in enumerate(rooms, 1)]
    listed = [("Losses", "duration_s", "s"), ("Jumps", "distance_m", figures["protocol"]["unit"])]
    return [
        Section("", limits(figures), [headline(figures)], pictures),
        *(
            Section(title, tables=[_largest(figures[title.lower()], key, unit)])
            for title, key, unit in listed
            if figures[title.lower()]
        ),
    ]


def _largest(entries: list[Figures], key: str, unit: str) -> Table:
    rows = [
        [
            f"{entry['t']:.2f}",
            number(entry[key], unit),
            NONE if entry["room"] is None else f"{entry['room']} {entry['x']:.2f}, {entry['y']:.2f}",
        ]
        for entry in sorted(entries, key=lambda entry: -entry[key])[:LISTED]
    ]
    return Table(["t", key.partition("_")[0], "last known at"], rows, "Largest first; metrics.json has all.")


def _route(checked: Checked, room: str) -> Figure:
    """From above; or, where x is no position, against time."""
    figures, site, fixes = checked
    figure, axes = canvas(4.8)
    unit, known = figures["protocol"]["unit"], fixes.known & (fixes.room == room)
    points, upright = fixes.xy[known], "y"
    if unit == "m":
        dots(axes, site.places.xy[site.in_room(room)], s=40, c=PALE, label="mapped")
        axes.set(xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", adjustable="datalim")
    else:
        points, upright = np.column_stack([points[:, 0], fixes.t[known]]), "t"
        axes.set(xlabel=f"along the route ({unit})", ylabel="t (s)")
    dots(axes, points, s=5, c=BLUE, label="known")
    mark = partial(dots, axes, s=70, edgecolors="white", linewidths=0.6)
    for key, marker, colour in (("losses", "X", RED), ("jumps", "^", ORANGE)):
        if spots := [(entry["x"], entry[upright]) for entry in figures[key] if entry["room"] == room]:
            mark(np.array(spots), marker=marker, c=colour, label=key)
    axes.set_title(room)
    figure.legend(loc="outside lower center", ncols=4, handletextpad=0.1)
    return figure
