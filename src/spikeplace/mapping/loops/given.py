"""Judging given poses by the camera: exact ones stay, noisy ones are refined, and drifting ones refused."""

import logging
from contextlib import suppress

import numpy as np

from spikeplace.io.poses.faults import GLOBE_M
from spikeplace.mapping.agreement import GNSS_M
from spikeplace.mapping.geometry.build import NoGeometryError
from spikeplace.mapping.geometry.camera import Rig, readjusted
from spikeplace.mapping.geometry.priors import CLOCK, faults_of
from spikeplace.mapping.geometry.steps import after
from spikeplace.mapping.loops.drift import check_drift
from spikeplace.mapping.loops.graph import JOINING_EVIDENCE, Looseness
from spikeplace.mapping.loops.revisits import MAP, Revisit
from spikeplace.mapping.loops.solve import Solved, following
from spikeplace.mapping.loops.views import Views, level_cameras, on_body

log = logging.getLogger(__name__)

BY_POSES = Looseness(0.05, 0.006)
# Lengths are in keyframe spacings. Poses that the camera finds no further off than these are exact.
EXACT_JITTER, EXACT_MISS, EXACT_MISS_RAD = 0.04, 0.25, np.radians(1.5)
EXACT_ON_MAP = 0.08  # a finished map measures more sharply, and must not be moved
WELL_MEASURED = 2.0
FAR_MISS = 8.0  # trips that differ by more are in two frames, and were refused for that
FEW = 0.1  # of the evidence of all revisits
UNSEEN = 1.7  # the map takes up a part of the errors, which then no longer shows; set on simulated noise


def by_poses(views: Views) -> Solved:
    rig = views.adjusted(as_odometry=False)
    spacing_m, given = views.spacing_m(rig), _given(views, rig)
    on_globe = np.abs(given[:, :2]).max() > GLOBE_M
    far_m = GNSS_M if on_globe else FAR_MISS * spacing_m
    found, own, others = [], [], []
    with suppress(NoGeometryError):  # the finished landmarks are sharper, and may still do
        found = views.revisits(rig)
    for revisit in found:
        if revisit.earlier[0] != MAP and views.trip[revisit.earlier[0]] == views.trip[revisit.later[0]]:
            own.append(revisit)
        elif revisit.miss_m(given) < (far_m if revisit.evidence > JOINING_EVIDENCE else spacing_m / 2):
            others.append(revisit)  # between two trips, only the poses can tell a look-alike

    def missed(revisit: Revisit) -> bool:
        revisit = revisit.within(WELL_MEASURED * spacing_m)
        most_m = spacing_m * (EXACT_ON_MAP if revisit.earlier[0] == MAP else EXACT_MISS)
        has_yaw = (poses := views.samples.trips[views.trip[revisit.later[0]]].poses) and poses.yaw is not None
        turned = has_yaw and abs(np.median(revisit.misses(given)[:, 2])) > EXACT_MISS_RAD
        return bool(turned) or revisit.miss_m(given) > most_m

    if any(map(missed, own)) and not on_globe:
        own = _true_ones(views, rig, own)
    revisits = own + others
    mostly_met = sum(r.evidence for r in revisits if missed(r)) <= FEW * sum(r.evidence for r in revisits)
    if mostly_met and rig.pose_noise[0] < EXACT_JITTER * spacing_m:
        return Solved(rig, False, 0.0, revisits)
    return _refined(views, rig, revisits)


def _given(views: Views, rig: Rig) -> np.ndarray:
    """Where the poses put the level cameras."""
    return after(views.given(faults_of(rig.bundle.shared)[views.trip, CLOCK]), on_body(rig.mount))


def _true_ones(views: Views, rig: Rig, revisits: list[Revisit]) -> list[Revisit]:
    """Either the poses are wrong or these are look-alikes. Taking the poses as odometry tells which."""
    graph = views.graph(views.adjusted(as_odometry=True), BY_POSES)
    graph.close(revisits)
    for number, trip in enumerate(views.samples.trips):
        if trip.poses and (own := [r for r in graph.revisits if views.trip[r.later[0]] == number]):
            check_drift(trip.poses, _given(views, rig), own, views.spacing_m(rig), rig.pose_noise[0])
    return graph.revisits if rig.pose_noise[0] < EXACT_JITTER * views.spacing_m(rig) else revisits


def _refined(views: Views, rig: Rig, revisits: list[Revisit]) -> Solved:
    """The camera gives the shape, and the poses say where that lies.

    Their errors last for a while, so a run of poses counts as one. Both the size of the errors and how long
    they last are taken from what is left after each solution.
    """
    noise_m, lasting = _errors(level_cameras(rig) - _given(views, rig))
    noise = np.maximum(np.array([noise_m, rig.pose_noise[1]]) * lasting**0.5, rig.pose_noise)
    rig = readjusted(rig, rig.bundle.cameras, views.given, views.trip, noise)
    given, graph = _given(views, rig), views.graph(rig, BY_POSES)
    noise_m, lasting = _errors(level_cameras(rig) - given)
    if revisits:  # they show the errors that last longer than a track
        miss_m = np.average(
            [r.miss_m(graph.cameras) for r in revisits], weights=[r.evidence for r in revisits]
        )
        if miss_m > noise_m:
            noise_m, lasting = miss_m, len(given) / 4
    for waiting in (revisits, []):
        graph.hold(given, noise_m * lasting**0.5)
        graph.close(waiting)
        noise_m, lasting = _errors(graph.cameras - given)
    frame_m = UNSEEN * graph.doubt_m(np.arange(len(given)))
    log.info("the poses are about %.2f m off, and were refined to about %.2f m", noise_m, frame_m)
    return Solved(following(rig, graph, views), True, frame_m, graph.revisits)


def _errors(left: np.ndarray) -> tuple[float, float]:
    """The deviation of these positions' errors in each axis, and how many in a row count as one."""
    count = len(left)
    shared = np.fft.ifft(np.abs(np.fft.fft(left[:, :2] @ [1, 1j], 2 * count)) ** 2).real[: count + 1]
    lasting = 2 * shared[: np.argmax(shared <= 1e-6 * shared[0])].sum() / shared[0] - 1
    return float(np.sqrt(shared[0] / (2 * count))), float(lasting)
