"""The geometry of the mapped places."""

import numpy as np

from spikeplace.core.geometry import GOLDEN
from spikeplace.core.poses import wrapped
from spikeplace.core.site import MappedTrip, Places

LINKS = 3
LINK_STEPS = 15  # how far apart two passes of one spot may be
NEIGHBOURS = 48


def scattered(turn: int, count: int) -> int:
    """One of `count` things for each turn. However few turns are taken, their choices are evenly spread."""
    return int(turn * GOLDEN % 1 * count)


def steps(places: Places) -> np.ndarray:
    """The distance from each place to the next, and never much less than is usual."""
    step = np.linalg.norm(np.diff(places.xy, axis=0), axis=1)
    usual = usual_step(places)
    return np.r_[np.where(np.diff(places.stretch) == 0, np.maximum(step, usual / 4), usual), usual]


def ends(places: Places) -> np.ndarray:
    """Whether each place is one of the last few of its stretch, where no other pass goes on."""
    last, late = (
        places.stretch != np.pad(places.stretch, (0, n), constant_values=-1)[n:] for n in (4, LINK_STEPS)
    )
    return last & (late[places.links] | (places.links < 0)).all(axis=1)


def usual_step(places: Places) -> float:
    return max(float(np.median(np.linalg.norm(np.diff(places.xy[:100_000], axis=0), axis=1))), 1e-6)


def rooms(places: Places, trips: tuple[MappedTrip, ...]) -> np.ndarray:
    """A number for each place's room. Rooms have their own coordinates."""
    return np.unique([trip.room for trip in trips], return_inverse=True)[1].astype(np.int32)[places.trip]


def link(places: Places, room: np.ndarray) -> np.ndarray:
    """For each place, the nearest place facing the same way on each of the nearest other passes."""
    from scipy.spatial import KDTree

    radius = LINK_STEPS * usual_step(places)
    points = np.column_stack([places.xy / radius, np.cos(places.yaw), np.sin(places.yaw), 2.0 * room])
    tree, links = KDTree(points), np.full((len(points), LINKS), -1, np.int32)
    for start in range(0, len(points), 50_000):
        own = np.arange(start, min(start + 50_000, len(points)))
        near = tree.query(points[own], NEIGHBOURS, distance_upper_bound=1.0)[1]
        free, taken = near < len(points), own
        near = near.clip(max=len(points) - 1)
        for column in range(LINKS):
            free &= (np.abs(near - taken[:, None]) > 3 * LINK_STEPS) | (
                places.stretch[near] != places.stretch[taken, None]
            )
            taken = near[np.arange(len(own)), free.argmax(axis=1)]
            links[own, column] = np.where(free.any(axis=1), taken, -1)
    return links


def nearest_on_stretch(places: Places, middle: int, x: float, y: float) -> int:
    """The place nearest to a position, of those that were driven shortly before or after `middle`."""
    near = slice(max(middle - NEIGHBOURS, 0), middle + NEIGHBOURS)
    distance = np.hypot(places.xy[near, 0] - x, places.xy[near, 1] - y)
    return near.start + int(
        np.where(places.stretch[near] == places.stretch[middle], distance, np.inf).argmin()
    )


def bends(places: Places) -> np.ndarray:
    """By how many radians a metre the route turns to the left after each place."""
    turns = np.where(np.diff(places.stretch) == 0, wrapped(np.diff(places.yaw)), 0)
    return np.r_[turns, 0] / steps(places)
