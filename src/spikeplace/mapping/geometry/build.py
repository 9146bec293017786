"""The geometry of a map, from its trips' edge images and poses."""

from collections.abc import Sequence

import numpy as np

from spikeplace.core.geometry import Fit, Geometry
from spikeplace.core.samples import Sample
from spikeplace.mapping.geometry import keyframes
from spikeplace.mapping.geometry.camera import Rig, calibrate
from spikeplace.mapping.geometry.check import fit_on
from spikeplace.mapping.geometry.priors import CLOCK, body_under
from spikeplace.mapping.geometry.tracks import Tracks, follow
from spikeplace.mapping.trips import TripSamples
from spikeplace.runtime.geometry.edges import Panorama, edge_image, pooling
from spikeplace.runtime.geometry.view import Viewer

MIN_SENSOR_SIDE = 64
MIN_VIEWS, MIN_TRACKS = 12, 150
MAX_LAG_S = 0.012
LEVELS = 32  # of an edge image in 8 bits, to each unit


class NoGeometryError(Exception):
    """Why a map can only recognise places."""


class EdgeImages(Sequence[np.ndarray]):
    """Those of the mapped samples, kept in 8 bits."""

    def __init__(self, samples: TripSamples) -> None:
        self._wanted = not obstacle(samples)
        self._images: list[np.ndarray] = []

    def add(self, sample: Sample) -> None:
        if self._wanted and sample.counts is not None:
            self._images.append(np.rint(LEVELS * edge_image(sample.counts)).clip(-127, 127).astype(np.int8))

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        return self._images[index] * np.float32(1 / LEVELS)


def obstacle(samples: TripSamples) -> str:
    """Why these trips cannot have landmarks, whatever they show; or nothing."""
    for trip in samples.trips:
        if trip.recording.frame_us:
            return "it was made from frames, and landmarks need events"
        if trip.poses is None:
            return "it was made without poses"
        if not trip.poses.on_floor:
            return f"the poses of {trip.recording.path.name} do not lie on one floor"
    return f"a {samples.sensor} sensor is too small" if min(samples.sensor) < MIN_SENSOR_SIDE else ""


def build_geometry(
    samples: TripSamples, images: EdgeImages, room: np.ndarray, like: Geometry | None = None
) -> Geometry:
    """`room` is each place's. With `like`, the landmarks can join that geometry's."""
    if cause := obstacle(samples):
        raise NoGeometryError(cause)
    places, pool = samples.places, pooling(samples.sensor)
    tracks = follow(images, places.stretch)
    if len(tracks.samples) < MIN_VIEWS or len(tracks.first) < MIN_TRACKS:
        raise NoGeometryError("too few corners could be followed from sample to sample")
    t, trip = places.t[tracks.samples], places.trip[tracks.samples]

    def poses(shift_s: np.ndarray) -> np.ndarray:
        body = np.empty((len(t), 3))
        for number, given in enumerate(samples.trips):
            own = trip == number
            assert given.poses is not None
            body[own] = given.poses.at(t[own] + shift_s[own])
        return body

    optics = samples.trips[0].recording.lens
    lens = optics.lens if optics else like.lens if like else None
    try:
        rig = calibrate(tracks, poses, trip, samples.sensor, pool, lens)
    except np.linalg.LinAlgError as error:
        raise NoGeometryError(_DISAGREES) from error
    return _landmarks(tracks, rig, images, t, room[tracks.samples], pool, like)


_DISAGREES = "no camera that is fixed to the poses explains how the scene moves"


def _landmarks(
    tracks: Tracks,
    rig: Rig,
    images: EdgeImages,
    t: np.ndarray,
    room: np.ndarray,
    pool: int,
    like: Geometry | None,
) -> Geometry:
    bundle, mount = rig.bundle, rig.mount
    if np.median(bundle.points[:, 4]) > keyframes.MAX_MISFIT:
        raise NoGeometryError(_DISAGREES)
    if not rig.lens_known:
        raise NoGeometryError("its trips turn too little to find the lens; give a calibration with --lens")
    body = body_under(bundle.cameras, bundle.shared)
    steps = np.diff(body[:, :2] @ [1, 1j]) * np.exp(-1j * (body[:-1, 2] + np.diff(np.unwrap(body[:, 2])) / 2))
    speed_m_s = float(np.quantile(np.abs(steps) / np.abs(np.diff(t)).clip(min=1e-3), 0.6))
    travel = float(np.angle(np.median(steps.real) + 1j * np.median(steps.imag)))
    step, spacing_m = (
        (like.step, like.spacing_m) if like else (1 / bundle.shared[0], keyframes.spacing_of(bundle))
    )
    panorama = Panorama(rig.lens, mount, float(step), pool)
    cameras = keyframes.levelled(bundle.cameras, mount)
    chosen = keyframes.select(tracks, bundle, cameras, images, room, panorama, spacing_m, travel - mount.yaw)
    if chosen is None:
        raise NoGeometryError("too few corners could be followed from sample to sample")
    geometry = Geometry(
        rig.lens, mount, float(step), spacing_m, chosen, Fit(1.0, 0.0, 1.0, 1.0, speed_m_s, travel)
    )
    rooms = room[np.searchsorted(tracks.samples, chosen.place)]
    fit = fit_on(Viewer(geometry, rooms, panorama, mount), images, tracks.samples, cameras, room)
    if fit is None:
        raise NoGeometryError("its own trips could not be measured against their landmarks")
    # So small an offset between the clocks is the pixels' own delay, which the next trip will have too.
    lag_s = -float(np.median(bundle.shared[CLOCK:]))
    return geometry._replace(fit=fit._replace(lag_s=lag_s if 0 < lag_s < MAX_LAG_S else 0.0))


def merged(old: Geometry, new: Geometry, first_place: int, room: np.ndarray) -> Geometry:
    """`new`, whose places begin at `first_place`, takes over from the old keyframes that it repeats."""
    added = new.keyframes._replace(place=new.keyframes.place + first_place)
    width_rad = Panorama(old.lens, old.mount, old.step).width_rad
    cover = keyframes.Cover(old.spacing_m, width_rad, old.fit.travel - old.mount.yaw)
    for place, camera in zip(added.place, added.camera, strict=True):
        cover.add(room[place], camera)
    kept = [
        not cover.serves(room[p], c) for p, c in zip(old.keyframes.place, old.keyframes.camera, strict=True)
    ]
    return old._replace(keyframes=old.keyframes.take(np.flatnonzero(kept)).extended(added))
