"""What a map holds."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spikeplace.core.cells import Cells
from spikeplace.core.events import Sensor
from spikeplace.core.geometry import Geometry
from spikeplace.core.presets import PRESETS
from spikeplace.core.settings import Preset


class MappedTrip(NamedTuple):
    name: str
    room: str
    fingerprint: str  # of its events, to tell when a mapped trip is evaluated


class Places(NamedTuple):
    """The mapped samples, in the order in which they were driven."""

    t: np.ndarray  # [n] seconds on their trip's clock
    xy: np.ndarray  # [n, 2]
    yaw: np.ndarray  # [n]
    trip: np.ndarray  # [n] int32
    stretch: np.ndarray  # [n] int32, rising by one wherever a place does not follow the one before
    links: np.ndarray  # [n, 3] int32: the same spot on other passes, then -1


class Codebook(NamedTuple):
    """What a coder has fitted to the first trips of a map."""

    coder: str  # a key of `runtime.places.codes.CODERS`
    arrays: dict[str, np.ndarray]


class Calibration(NamedTuple):
    """What a similarity means on this map, learnt from the mapped trips."""

    gain: float  # a lost robot needs similarities above this to know its place
    keep: float  # and above this to go on knowing it
    slope: float  # log odds for each unit of similarity above those
    reach: float  # places nearer than this look alike
    turn: float  # radians of heading for each step of the sideways search
    falloff: tuple[float, ...]  # the usual similarity of places 1, 2, ... samples apart


class Index(NamedTuple):
    """The places as one encoder sees them."""

    codebook: Codebook
    codes: np.ndarray  # [n, length] int8
    scales: np.ndarray  # [n] float32, which make each code a unit vector
    lengths: np.ndarray  # [n] float32, as it was before that
    calibration: Calibration

    @property
    def bytes_per_place(self) -> int:
        return self.codes.shape[1] + self.scales.itemsize + self.lengths.itemsize


@dataclass(frozen=True)
class SiteData:
    preset: Preset
    sensor: Sensor
    frame_us: int | None  # set where it was made from frames
    hot: np.ndarray  # [height, width] bool
    weights: dict[str, np.ndarray]
    cells: Cells  # of the training trips, as the guides learnt them
    trained_on: tuple[str, ...]  # their fingerprints
    metric: bool  # False where x is seconds along the trip
    trips: tuple[MappedTrip, ...]
    places: Places
    index: Index
    counts_index: Index  # the same places under the simplest baseline
    edges_index: Index | None = None  # and under the best one, where the samples are large enough
    geometry: Geometry | None = None
    places_only: str = ""  # why there is no geometry

    @property
    def period_s(self) -> float:
        """Of one sample."""
        return self.preset.binning.period_s(self.frame_us)

    @property
    def encoder_parameters(self) -> int:
        return sum(value.size for name, value in self.weights.items() if name.startswith("encoder."))

    def landmarks_in(self, room: str) -> np.ndarray:
        """Their x, y and height above the camera [n, 3]."""
        if self.geometry is None:
            return np.empty((0, 3))
        keyframes = self.geometry.keyframes
        inside = np.array([trip.room == room for trip in self.trips])[self.places.trip[keyframes.place]]
        return keyframes.take(np.flatnonzero(inside)).points()

    def as_counts(self) -> "SiteData":
        """The same map, localizing with `counts`."""
        preset = replace(PRESETS["counts"], binning=self.preset.binning)
        return replace(self, preset=preset, weights={}, index=self.counts_index)

    def as_edges(self) -> "SiteData | None":
        """The same map, localizing with `edges`, if it has those codes."""
        preset = replace(PRESETS["edges"], binning=self.preset.binning)
        return self.edges_index and replace(self, preset=preset, weights={}, index=self.edges_index)
