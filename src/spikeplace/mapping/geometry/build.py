"""The geometry of a map, from its trips' edge images and an adjusted bundle."""

import numpy as np

from spikeplace.core.geometry import Fit, Geometry
from spikeplace.mapping.geometry import keyframes
from spikeplace.mapping.geometry.camera import Rig
from spikeplace.mapping.geometry.check import fit_on
from spikeplace.mapping.geometry.images import EdgeImages
from spikeplace.mapping.geometry.priors import CLOCK, body_under, faults_of
from spikeplace.runtime.geometry.edges import Panorama
from spikeplace.runtime.geometry.uncertainty import TIMING_S
from spikeplace.runtime.geometry.view import Viewer

MIN_FOV_DEG = 40
MAX_FRAME_RAD = np.radians(2.5)  # a larger doubt about the way that the body faces shows wrong poses
MAX_LAG_S = 0.012
LASTING_SAMPLES = 4  # over which the errors of given headings are taken to be alike
PROBES, DRAFT_PROBES, DRAFT_WITNESSES = 200, 100, 6
DISAGREES = "no camera that is fixed to the robot explains how the scene moves"
TOO_FEW = "too few corners could be followed from sample to sample"


class NoGeometryError(Exception):
    """Why a map can only recognise places."""


def build_geometry(
    rig: Rig,
    images: EdgeImages,
    t: np.ndarray,
    room: np.ndarray,
    like: Geometry | None = None,
    draft: bool = False,
) -> Geometry:
    """`t` and `room` are each view's. With `like`, the landmarks can join that geometry's.

    A `draft` is quicker to make, and its ranges are less sharp.
    """
    tracks, bundle, mount = rig.tracks, rig.bundle, rig.mount
    frame_rad = float(rig.pose_noise[1] / np.sqrt(len(images) / LASTING_SAMPLES + 1))
    if not np.median(bundle.points[:, 4]) < keyframes.MAX_MISFIT:
        raise NoGeometryError(DISAGREES)
    if not frame_rad < MAX_FRAME_RAD:
        raise NoGeometryError(
            f"the way that the robot faces could not be told to within {np.degrees(MAX_FRAME_RAD):g} degrees,"
            " as the headings of its poses stray from the camera's"
        )
    if rig.lens.fov_deg < MIN_FOV_DEG:
        raise NoGeometryError(
            f"its lens is under {MIN_FOV_DEG} degrees wide, which cannot tell a turn from a step aside"
        )
    body = body_under(bundle.cameras, bundle.shared)
    steps = np.diff(body[:, :2] @ [1, 1j]) * np.exp(-1j * (body[:-1, 2] + np.diff(np.unwrap(body[:, 2])) / 2))
    speed_m_s = float(np.quantile(np.abs(steps) / np.abs(np.diff(t)).clip(min=1e-3), 0.6))
    travel = float(np.angle(np.median(steps.real) + 1j * np.median(steps.imag)))
    step, spacing_m = (
        (like.step, like.spacing_m) if like else (1 / bundle.shared[0], keyframes.spacing_of(bundle))
    )
    panorama = Panorama(rig.lens, mount, float(step), rig.pool)
    cameras = keyframes.levelled(bundle.cameras, mount)
    witnesses, probes = (DRAFT_WITNESSES, DRAFT_PROBES) if draft else (keyframes.WITNESSES, PROBES)
    chosen = keyframes.select(
        tracks, bundle, cameras, images, room, panorama, spacing_m, travel - mount.yaw, witnesses
    )
    if chosen is None:
        raise NoGeometryError(TOO_FEW)
    geometry = Geometry(
        rig.lens, mount, float(step), spacing_m, chosen, Fit(1.0, 0.0, 1.0, 1.0, speed_m_s, travel)
    )
    rooms = room[np.searchsorted(tracks.samples, chosen.place)]
    fit = fit_on(Viewer(geometry, rooms, panorama, mount), images, tracks.samples, cameras, room, probes)
    if fit is None:
        raise NoGeometryError("its own trips could not be measured against their landmarks")
    # So small an offset between the clocks is the pixels' own delay, which the next trip will have too.
    # A somewhat larger one may be either.
    lag_s = max(-float(np.median(faults_of(bundle.shared)[:, CLOCK])), 0.0)
    # Poses without a heading leave the offset vague, and with it where along the route the landmarks lie.
    clock_doubt_s = float(np.median(faults_of(bundle.deviations)[:, CLOCK]))
    fit = fit._replace(
        noise=float(np.median(images.noise)) / panorama.pool**2,
        lag_s=lag_s if lag_s < MAX_LAG_S else 0.0,
        lag_doubt_s=lag_s if MAX_LAG_S <= lag_s < 2 * MAX_LAG_S else 0.0,
        frame_m=speed_m_s * clock_doubt_s if clock_doubt_s > TIMING_S else 0.0,
        frame_rad=frame_rad,
    )
    return geometry._replace(fit=fit)


def merged(
    old: Geometry, new: Geometry, first_place: int, room: np.ndarray, recognised: np.ndarray
) -> Geometry:
    """`new`, whose places begin at `first_place`, takes over from the old keyframes that it repeats.

    It does so only at new places that are `recognised`, as nothing vouches for the poses of the others.
    """
    added = new.keyframes._replace(place=new.keyframes.place + first_place)
    width_rad = Panorama(old.lens, old.mount, old.step).width_rad
    cover = keyframes.Cover(old.spacing_m, width_rad, old.fit.travel - old.mount.yaw)
    for place, camera in zip(added.place, added.camera, strict=True):
        if recognised[place - first_place]:
            cover.add(room[place], camera)
    kept = [
        not cover.serves(room[p], c) for p, c in zip(old.keyframes.place, old.keyframes.camera, strict=True)
    ]
    fit = old.fit._replace(
        frame_m=max(old.fit.frame_m, new.fit.frame_m), frame_rad=max(old.fit.frame_rad, new.fit.frame_rad)
    )
    return old._replace(keyframes=old.keyframes.take(np.flatnonzero(kept)).extended(added), fit=fit)
