"""A picture of a map: each room's trips, landmarks and named places."""

import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spikeplace.core import outputs
from spikeplace.core.files import write_file
from spikeplace.core.site import SiteData
from spikeplace.reports.drawing import INK, dots, picture_bytes, style
from spikeplace.reports.plots import central

LISTED_TRIPS = 12  # of a room; with more, each has only its number at its start


def write_overview(path: Path, site: SiteData) -> None:
    rooms = list(dict.fromkeys(trip.room for trip in site.trips))
    columns = math.ceil(math.sqrt(len(rooms)))
    rows, side_in = math.ceil(len(rooms) / columns), max(7 / columns, min(4.5, 30 / columns))
    with style():
        figure = Figure((side_in * columns, side_in * rows), layout="constrained")
        for number, room in enumerate(rooms, 1):
            _room(figure.add_subplot(rows, columns, number, title=room), site, room)
        write_file(path, outputs.PICTURE, picture_bytes(figure, path.suffix.lower(), dpi=110))


def _room(axes: Axes, site: SiteData, room: str) -> None:
    """Without metres, each trip's x is drawn against its own time."""
    places = site.places
    dots(axes, central(site.landmarks_in(room)), s=2, c="#b9c0ca")
    trips = [index for index, trip in enumerate(site.trips) if trip.room == room and index in places.trip]
    for index in trips:
        trip, own = site.trips[index], places.trip == index
        t = places.t[own] - (trip.span_s or places.t[own])[0]
        xy = places.xy[own] if site.metric else np.column_stack([places.xy[own, 0], t])
        parted = np.insert(xy, np.flatnonzero(np.diff(places.stretch[own])) + 1, np.nan, axis=0)
        (line,) = axes.plot(*parted.T, lw=1.5, label=f"{index + 1}: {trip.name}")
        disc = {"boxstyle": "circle", "color": line.get_color()}
        axes.text(xy[0, 0], xy[0, 1], str(index + 1), c="white", size=8, ha="center", va="center", bbox=disc)
    for place in site.names:
        if place.room == room:
            axes.plot(place.x, place.y, "D", color=INK, zorder=4)
            axes.annotate(place.name, (place.x, place.y), (6, 6), textcoords="offset points", weight="bold")
    if site.metric:
        axes.set(xlabel="x", ylabel="y")
        axes.set_aspect("equal", adjustable="datalim")
    else:
        axes.set(xlabel="x: seconds along the route", ylabel="seconds into the trip")
    if 0 < len(trips) <= LISTED_TRIPS:
        axes.legend(
            loc="upper left",
            bbox_to_anchor=(0, -0.1),
            title="Trips, numbered where they start",
            alignment="left",
        )
