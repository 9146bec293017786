"""Poses for views that have odometry, or that only the old map can place."""

import logging
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.mapping.geometry.camera import Rig, moved_to
from spikeplace.mapping.geometry.steps import after, between
from spikeplace.mapping.loops.graph import JOINING_EVIDENCE, Looseness, PoseGraph
from spikeplace.mapping.loops.revisits import MAP, Revisit
from spikeplace.mapping.loops.views import Views, level_cameras, on_body

log = logging.getLogger(__name__)

BY_WHEELS, BY_SIGHT = Looseness(0.02, 0.001), Looseness(0.5, 0.06, 3.0)
CONVINCING = 10.0  # the evidence of a revisit that is worth a warning if it does not fit


class Solved(NamedTuple):
    rig: Rig
    refined: bool  # False where the given poses stand
    frame_m: float  # how far the cameras may still be from the truth, in the frame of given poses
    revisits: list[Revisit]


def by_odometry(views: Views, mapped_rooms: set[str]) -> Solved:
    """In the old map's frame for its rooms, and for any other in that of its first trip's odometry."""
    trips, rig = views.samples.trips, views.adjusted(as_odometry=True)
    graph = views.graph(rig, BY_WHEELS if trips[0].poses else BY_SIGHT)
    for refused in graph.close(views.revisits(rig)):
        if refused.evidence > CONVINCING:
            view = refused.later[0]
            log.warning(
                "%s: at %.0f s it looks like a spot that the odometry puts elsewhere; mapping both",
                trips[views.trip[view]].recording.path,
                views.t[view],
            )
    if unseen := _unseen_ways(views, rig, graph):
        graph.close(unseen)
    for number, trip in enumerate(trips):
        first = next(n for n, other in enumerate(trips) if other.room == trip.room)
        if graph.group[number] != (MAP if trip.room in mapped_rooms else first):
            others = "the map" if trip.room in mapped_rooms else trips[first].recording.path
            raise SpikeplaceError(
                f"{trip.recording.path}: is not recognised in {others}, so it cannot be placed; let it follow"
                " that route for a few metres in the same direction, or give it odometry and a new --room"
            )
        if trip.poses:
            own = views.trip == number
            gained = np.unwrap(trip.poses.yaw_at(views.t[own]) - graph.cameras[own, 2])
            log.info(
                "%s: its heading drifts by %.1f degrees in all; revisits found: %d",
                trip.poses.source,
                np.degrees(gained[-1] - gained[0]),
                sum(views.trip[revisit.later[0]] == number for revisit in graph.revisits),
            )
    on_map = np.flatnonzero(graph.group[views.trip] == MAP)  # any other trip makes its own frame
    frame_m = graph.doubt_m(on_map) if len(on_map) else 0.0
    return Solved(following(rig, graph, views), True, frame_m, graph.revisits)


def following(rig: Rig, graph: PoseGraph, views: Views) -> Rig:
    """The rig with its cameras where the graph has them."""
    cameras = rig.bundle.cameras.copy()
    cameras[:, :3] += graph.cameras - level_cameras(rig)
    return moved_to(rig, cameras, views.trip)


def _unseen_ways(views: Views, rig: Rig, graph: PoseGraph) -> list[Revisit]:
    """Where one file of odometry runs through two recordings that share no view, it ties them together."""
    ways = []
    for number, (before, trip) in enumerate(pairwise(views.samples.trips), 1):
        one_file = before.poses and trip.poses and np.array_equal(before.poses.xy, trip.poses.xy)
        if one_file and before.room == trip.room and graph.group[number - 1] != graph.group[number]:
            cameras, view = after(views.given(), on_body(rig.mount)), np.searchsorted(views.trip, [number])
            ways.append(Revisit(view - 1, view, between(cameras[view - 1], cameras[view]), JOINING_EVIDENCE))
    return ways
