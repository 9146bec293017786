"""Recordings with their poses, turned into the samples that are trained on and mapped."""

import hashlib
import logging
from collections.abc import Iterator, Sequence

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Frame, Recording
from spikeplace.core.geometry import Geometry
from spikeplace.core.poses import Poses, wrapped
from spikeplace.core.samples import Sample
from spikeplace.core.settings import SAMPLE_US, Binning
from spikeplace.core.site import Places
from spikeplace.mapping.geometry.images import EdgeImages
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.store import SampleStore
from spikeplace.mapping.survey import Survey
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import windows
from spikeplace.runtime.geometry.edges import pooling

log = logging.getLogger(__name__)

STILL_FRACTION = 0.15
STILL_TURN_RATE = 0.1  # radians a second
JUMP_STEPS = 10
MIN_SAMPLES = 10


def in_motion(poses: Poses, t: np.ndarray) -> np.ndarray:
    """Whether the poses cover each time, and show the robot driving or turning then."""
    covered = poses.covers(t)
    if not covered.any():
        return covered
    half_s = max(0.25, poses.period_s / 2)
    before, after = t - half_s, t + half_s
    travel = np.hypot(*(np.interp(after, poses.t, a) - np.interp(before, poses.t, a) for a in poses.xy.T))
    moving = travel > STILL_FRACTION * _usual(travel[covered])
    if poses.yaw is not None:
        turn = wrapped(poses.yaw_at(after) - poses.yaw_at(before))
        moving |= np.abs(turn) > STILL_TURN_RATE * 2 * half_s
    return covered & moving


def _usual(travel: np.ndarray) -> float:
    """The median travel of a moving robot, however long it stood and whatever jumps its poses make."""
    fast = np.quantile(travel, 0.97, method="lower")
    return float(np.median(travel[travel >= STILL_FRACTION * fast]))


def fingerprint(recording: Recording) -> str:
    """A digest of how a recording begins, whatever its name, format and packets."""
    digest = hashlib.sha256()
    for _, window in zip(range(20), windows(recording, SAMPLE_US), strict=False):
        data = window.data
        digest.update(
            (data.pixels.astype(np.float32) if isinstance(data, Frame) else np.sort(data["t"])).tobytes()
        )
    return digest.hexdigest()[:16]


class TripSamples:
    """The samples of some trips that show a scene, and were taken in motion at a known position.

    Iterating streams them from the `store`, and may be repeated. `images` receives their edge images.
    The places have the poses as given, and there is no geometry, until `layout.lay_out` has solved both.
    """

    geometry: Geometry | None = None
    places_only = "its landmarks were not looked for"  # why there is no geometry

    def __init__(
        self, trips: Sequence[Trip], binning: Binning, start_x: float = 0.0, images: EdgeImages | None = None
    ) -> None:
        self.trips, self.binning, self.store = trips, binning, SampleStore()
        self.sensor = trips[0].recording.sensor
        self.hot = np.zeros(self.sensor[::-1], bool)
        for trip in () if binning.pictures else trips:
            self.hot |= (trip.survey or Survey(trip.recording)).findings.hot

        self.spans_s: list[tuple[tuple[float, float], ...]] = []  # of each trip, and of its places
        parts = []
        for number, trip in enumerate(trips):
            t, scene, sums = self._bin(trip.recording, images)
            kept, xy, yaw = self._choose(trip, t, scene > 0, start_x)
            start_x, half_s = float(xy[-1, 0]), binning.period_s(trip.recording.frame_us) / 2
            self.spans_s.append(((t[0] - half_s, t[-1] + half_s), (t[kept][0], t[kept][-1])))
            parts.append((kept[scene > 0], sums[kept], t[kept], xy, yaw, np.full(len(xy), number, np.int32)))
        chosen, sums, *places = map(np.concatenate, zip(*parts, strict=True))
        self.store.keep(chosen)
        if images is not None:
            images.keep(chosen)
        self.usual_events = float(sums.mean())  # a sample's mean sum, which for pooled samples is events
        self.places = places_of(*places)
        self.recognised = np.zeros(len(self), bool)  # each place's trip, on the map that it joins

    def __len__(self) -> int:
        return len(self.places.t)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.store.sample, range(len(self)))

    def floor_plan(self) -> np.ndarray:
        """The positions, with each further room moved beside the last: rooms have their own coordinates."""
        rooms, xy = np.array([trip.room for trip in self.trips]), self.places.xy.copy()
        corner = None
        for room in dict.fromkeys(rooms):
            inside = (rooms == room)[self.places.trip]
            if corner is not None:
                xy[inside] += corner - xy[inside].min(axis=0)
            corner = np.array([xy[inside, 0].max(), xy[inside, 1].min()])
        return xy

    def _bin(self, recording: Recording, images: EdgeImages | None) -> np.ndarray:
        """Store the samples that show a scene, and give every sample's `t`, `has_signal` and sum."""
        binner = Binner(self.binning, self.sensor, self.hot, 0 if images is None else pooling(self.sensor))
        rows = []
        for sample in map(binner, windows(recording, self.binning.sample_us)):
            rows.append((sample.t, sample.has_signal, sample.entries["value"].sum()))
            if sample.has_signal:
                self.store.add(sample)
                if images is not None:
                    images.add(sample)
        return np.array(rows).reshape(-1, 3).T

    def _choose(self, trip: Trip, t: np.ndarray, kept: np.ndarray, start_x: float) -> tuple[np.ndarray, ...]:
        """Of the samples that are `kept` so far: those that become places, with their positions and yaws."""
        recording, poses = trip.recording, trip.poses
        if kept.sum() < MIN_SAMPLES:
            raise SpikeplaceError(
                f"{recording.path}: only {kept.sum()} of its {len(t)} samples show a scene, and a trip needs"
                f" {MIN_SAMPLES}; record for longer, with the camera moving"
            )
        if poses is None:
            period_s = self.binning.period_s(recording.frame_us)
            x = start_x + period_s * (np.flatnonzero(kept) + 0.5)
            return kept, np.stack([x, np.zeros_like(x)], axis=1), np.zeros_like(x)
        if (back := np.diff(t) <= 0).any():
            raise SpikeplaceError(
                f"{recording.path}: its clock restarts at {t[back.argmax()]:.1f} s, so the poses"
                " cannot be matched to it; split the recording there"
            )
        covered = poses.covers(t[kept])
        kept &= in_motion(poses, t)
        if kept.sum() < MIN_SAMPLES:
            raise SpikeplaceError(
                f"{poses.source}: the poses ({poses.t[0]:.2f} to {poses.t[-1]:.2f} s) show motion during only"
                f" {kept.sum()} samples of {recording.path} ({t[0]:.2f} to {t[-1]:.2f} s);"
                " give this trip's own poses"
            )
        if covered.mean() < 0.9:
            log.warning("%s: %d samples have no pose, and are left out", recording.path, (~covered).sum())
        return kept, poses.xy_at(t[kept]), poses.yaw_at(t[kept])


def places_of(t: np.ndarray, xy: np.ndarray, yaw: np.ndarray, trip: np.ndarray) -> Places:
    """Cut into stretches, and not yet linked."""
    starts = np.concatenate(
        [_starts_stretch(part) for part in np.split(xy, np.flatnonzero(np.diff(trip)) + 1)]
    )
    return Places(t, xy, yaw, trip, np.cumsum(starts, dtype=np.int32) - 1, np.empty((len(t), 0), np.int32))


def _starts_stretch(xy: np.ndarray) -> np.ndarray:
    step = np.linalg.norm(np.diff(xy, axis=0), axis=1)
    return np.r_[True, step > JUMP_STEPS * np.quantile(step, 0.75)]
