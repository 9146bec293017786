"""Judging given poses by the camera: exact ones stay, noisy ones are refined, and drifting ones refused."""

import logging

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import wrapped
from spikeplace.io.poses.faults import GLOBE_M
from spikeplace.mapping.agreement import GNSS_M
from spikeplace.mapping.geometry.build import NoGeometryError
from spikeplace.mapping.geometry.camera import Rig
from spikeplace.mapping.geometry.priors import CLOCK, faults_of
from spikeplace.mapping.geometry.steps import after, length
from spikeplace.mapping.loops.graph import JOINING_EVIDENCE, Scale
from spikeplace.mapping.loops.revisits import MAP, Revisit
from spikeplace.mapping.loops.solve import Solved, following
from spikeplace.mapping.loops.views import Views, level_cameras, on_body

log = logging.getLogger(__name__)

BY_POSES = Scale(0.05, 0.004)
# Lengths are in keyframe spacings. Poses that the camera finds no further off than these are exact.
EXACT_JITTER, EXACT_MISS = 0.04, 0.25
EXACT_ON_MAP = 0.08  # a finished map measures more sharply, and must not be moved
FAR_MISS = 8.0  # trips that differ by more are in two frames, and were refused for that
PLAIN_MISS, PLAIN_MISS_RAD = 1.0, np.radians(2)  # laps that differ by less may only be noisy
MANY_VIEWS = 30  # a shorter revisit may have one error throughout, and is allowed twice as much
STEADY = 2.5  # how many times smaller a steady drift must make what is left
PROBES = 12


def by_poses(views: Views) -> Solved:
    try:
        rig = views.adjusted(as_odometry=False)
        revisits = _plausible(views, rig)
    except NoGeometryError:  # the poses may be too rough for that, while their steps still give the scale
        rig = views.adjusted(as_odometry=True)
        return _refined(views, rig, _plausible(views, rig))
    spacing_m, cameras = views.spacing_m(rig), level_cameras(rig)
    missed = [
        revisit
        for revisit in revisits
        if _miss_m(cameras, revisit) > spacing_m * (EXACT_ON_MAP if revisit.earlier[0] == MAP else EXACT_MISS)
    ]
    if missed:  # by the poses, or because they are look-alikes
        refused = {id(revisit) for revisit in views.graph(rig, BY_POSES).close(revisits)}
        missed = [revisit for revisit in missed if id(revisit) not in refused]
    few_missed = sum(r.evidence for r in missed) <= sum(r.evidence for r in revisits) / 10
    if few_missed and rig.pose_noise[0] < EXACT_JITTER * spacing_m:
        return Solved(rig, False, 0.0, revisits)
    return _refined(views, views.adjusted(as_odometry=True), revisits)


def _plausible(views: Views, rig: Rig) -> list[Revisit]:
    """The revisits. One trip may drift, but between two the poses overrule all but a near and strong one."""
    given, spacing_m = after(views.given(), on_body(rig.mount)), views.spacing_m(rig)
    far_m = GNSS_M if np.abs(given[:, :2]).max() > GLOBE_M else FAR_MISS * spacing_m
    return [
        revisit
        for revisit in views.revisits(rig)
        if _within_trip(views, revisit)
        or _miss_m(given, revisit) < (far_m if revisit.evidence > JOINING_EVIDENCE else spacing_m / 2)
    ]


def _within_trip(views: Views, revisit: Revisit) -> bool:
    return bool(revisit.earlier[0] != MAP and views.trip[revisit.earlier[0]] == views.trip[revisit.later[0]])


def _miss_m(cameras: np.ndarray, revisit: Revisit) -> float:
    return float(np.median(length(_misses(cameras, [revisit]))))


def _refined(views: Views, rig: Rig, revisits: list[Revisit]) -> Solved:
    """The camera gives the shape, and the poses say where that lies.

    Their errors last for a while, so a run of poses counts as one. Both the size of the errors and how long
    they last are taken from what is left after each solution.
    """
    given = after(views.given(faults_of(rig.bundle.shared)[views.trip, CLOCK]), on_body(rig.mount))
    graph, spacing_m = views.graph(rig, BY_POSES), views.spacing_m(rig)
    graph.close([revisit for revisit in revisits if _within_trip(views, revisit)])
    _check_drift(views, given, graph.revisits, spacing_m)
    others = [revisit for revisit in revisits if not _within_trip(views, revisit)]
    noise_m, lasting = 2 * spacing_m, len(given) / 4
    for waiting in (others, [], []):
        graph.hold(given, noise_m * lasting**0.5)
        graph.close(waiting)
        noise_m, lasting = _errors((graph.cameras - given)[:, :2] @ [1, 1j])
        noise_m = max(noise_m, EXACT_JITTER * spacing_m)
    probes = np.linspace(0, len(given) - 1, PROBES, dtype=int)
    frame_m = float(np.sqrt(np.mean([np.diag(graph.covariance(MAP, view))[:2] for view in probes])))
    log.info("the poses are about %.2f m off, and were refined to about %.2f m", noise_m, frame_m)
    return Solved(following(rig, graph, views), True, frame_m, graph.revisits)


def _errors(left: np.ndarray) -> tuple[float, float]:
    """The deviation of these complex errors in each axis, and how many in a row count as one."""
    shared = np.fft.ifft(np.abs(np.fft.fft(left, 2 * len(left))) ** 2).real[: len(left) + 1]
    lasting = 2 * shared[: np.argmax(shared <= 1e-6 * shared[0])].sum() / shared[0] - 1
    return float(np.sqrt(shared[0] / (2 * len(left)))), float(lasting)


def _misses(cameras: np.ndarray, revisits: list[Revisit]) -> np.ndarray:
    """How far each later camera lies from where its revisit has it [n, 3], in the room's axes."""
    earlier, later, steps = (np.concatenate([revisit[part] for revisit in revisits]) for part in range(3))
    misses = cameras[later] - after(np.pad(cameras, [(0, 1), (0, 0)])[earlier], steps)
    return np.column_stack([misses[:, :2], wrapped(misses[:, 2])])


def _check_drift(views: Views, given: np.ndarray, revisits: list[Revisit], spacing_m: float) -> None:
    """Noise differs from spot to spot. Drift shifts and turns a whole lap, and further with each lap."""
    for number, trip in enumerate(views.samples.trips):
        own = [revisit for revisit in revisits if views.trip[revisit.later[0]] == number]
        if not own or not trip.poses or np.abs(given[own[0].later[0], :2]).max() > GLOBE_M:
            continue
        earlier, later = (np.concatenate([revisit[part] for revisit in own]) for part in range(2))
        misses, waited = _misses(given, own), (later - earlier).astype(float)
        spot, shift, turn = given[later, :2] @ [1, 1j], misses[:, :2] @ [1, 1j], misses[:, 2]
        margin = 1 if len(later) > MANY_VIEWS else 2
        shifted = _steady(shift, waited[:, None] * np.column_stack([spot**0, spot - spot.mean()]))
        turned = _steady(turn, waited[:, None]) if trip.poses.yaw is not None else 0.0
        if shifted > margin * PLAIN_MISS * spacing_m or turned > margin * PLAIN_MISS_RAD:
            raise SpikeplaceError(
                f"{trip.poses.source}: drifts from lap to lap: where the robot passes a spot again, its"
                f" poses differ by {np.median(np.abs(shift)):.2f} m and"
                f" {np.degrees(np.median(np.abs(turn))):.1f} degrees; give the same file as --odometry"
            )


def _steady(misses: np.ndarray, causes: np.ndarray) -> float:
    """The usual miss if these causes explain nearly all of it, or else 0."""
    left = misses - causes @ np.linalg.lstsq(causes, misses, rcond=None)[0]
    usual = float(np.median(np.abs(misses)))
    return usual if usual > STEADY * np.median(np.abs(left)) else 0.0
