"""Maps of routes that are drawn by hand."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from spikeplace.core.site import MappedTrip, Places

STEP_M = 0.03


def path(*corners):
    """Straight legs at 0.3 m/s, with a turn on the spot at each corner. Rows of x, y and yaw."""
    rows, yaw = [], np.angle(corners[1] - corners[0])
    for start, end in pairwise(corners):
        turn = np.angle((end - start) * np.exp(-1j * yaw))
        rows += [(start.real, start.imag, yaw + part) for part in np.linspace(0, turn, int(abs(turn) / 0.08))]
        yaw += turn
        rows += [(p.real, p.imag, yaw) for p in np.linspace(start, end, round(abs(end - start) / STEP_M))]
    return np.array(rows)


def curve(points):
    """Through closely spaced points, facing the way."""
    along_m = np.r_[0, np.abs(np.diff(points)).cumsum()]
    xy = np.interp(np.arange(0, along_m[-1], STEP_M), along_m, points)
    return np.column_stack([xy.real, xy.imag, np.angle(np.gradient(xy))])


def circle(laps, widening_m=0.0):
    """Of radius 2 m, and wider by so much with each lap."""
    turn = np.linspace(0, laps * 2 * np.pi, 3000)
    return curve((2 + widening_m * turn / (2 * np.pi)) * np.exp(1j * turn))


def drawn(site, *trips, scale=1.0):
    """The map's camera with these routes in place of its own. It has no codes for them."""
    rows = np.concatenate(trips)
    trip = np.repeat(np.arange(len(trips), dtype=np.int32), [*map(len, trips)])
    places = Places(np.arange(len(rows)) / 10, scale * rows[:, :2], rows[:, 2], trip, trip, None)
    geometry = site.geometry._replace(
        keyframes=site.geometry.keyframes._replace(place=np.zeros(1, int)),
        spacing_m=0.21 * scale,
        fit=site.geometry.fit._replace(speed_m_s=0.3 * scale, travel=0.0),
    )
    return replace(site, places=places, trips=(MappedTrip("", "", ""),) * len(trips), geometry=geometry)
