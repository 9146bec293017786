"""What a map holds."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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
    span_s: tuple[float, float] | None = None  # its first and last time; format 1 has none
    moved_s: tuple[float, float] | None = None  # the same of its samples in motion


class NamedPlace(NamedTuple):
    name: str
    room: str
    x: float
    y: float


class Places(NamedTuple):
    """The mapped samples, in the order in which they were driven."""

    t: np.ndarray  # [n] seconds on their trip's clock
    xy: np.ndarray  # [n, 2]
    yaw: np.ndarray  # [n]
    trip: np.ndarray  # [n] int32
    stretch: np.ndarray  # [n] int32, rising by one wherever a place does not follow the one before
    links: np.ndarray  # [n, 3] int32: the same spot on other passes, then -1

    @property
    def have_poses(self) -> bool:
        """Where y never changes at all, it was not measured: x counts places or time."""
        return bool(np.ptp(self.xy[:, 1]))


class Codebook(NamedTuple):
    """What a coder has fitted to the first trips of a map."""

    coder: str  # a key of `runtime.places.codes.CODERS`
    arrays: dict[str, np.ndarray]


class Priors(NamedTuple):
    """How the recognition model expects a robot to behave. All but the last are chances for one sample."""

    carried: float = 3e-4  # of leaving the map, or of being put down elsewhere on it, with no sign of that
    cut: float = 0.02  # the odds of the same where the view was lost, or jumps
    there: float = 0.02  # that a scene which resembles a place is that place
    doubt: float = 0.005  # that this is drawn anew, so that a place must go on being confirmed
    other_pass: float = 0.1  # of moving over to where another lap went
    slip: float = 0.05  # of ending up a place short, and the same of a place too far
    skip: float = 0.02  # of ending up many places off, as where the mapped trip lingered or swerved
    speed_change: float = 0.15  # that the speed is drawn anew
    speed_spread: float = 0.25  # the half width of its Cauchy distribution, around the mapped speed of 1


class Calibration(NamedTuple):
    """The recognition model of `runtime.places.belief`, as it was fitted to one map's trips."""

    sharpness: float  # log likelihood for each unit of similarity
    floor: float  # the similarity that the best look-alikes of a strange scene usually keep up
    ceiling: float  # and the most that they are credited with
    jolts: float  # the share of mapped samples that are less like the next than the floor
    grain: float  # a sample with less was taken standing still
    reach: float  # places nearer than this look alike
    turn: float  # radians of heading for each step of the sideways search; 0 where that is not known
    falloff: tuple[float, ...]  # how alike places can look that are 1, 2, ... or more samples apart
    priors: Priors = Priors()

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"priors": self.priors._asdict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Calibration:
        chances = Priors()._asdict() | saved["priors"]
        priors = Priors._make(float(chances[name]) for name in Priors._fields)
        numbers = (float(saved[name]) for name in cls._fields[:-2])
        return cls._make([*numbers, tuple(map(float, saved["falloff"])), priors])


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

    def take(self, places: np.ndarray) -> Index:
        return self._replace(
            codes=self.codes[places], scales=self.scales[places], lengths=self.lengths[places]
        )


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
    names: tuple[NamedPlace, ...] = ()

    @property
    def period_s(self) -> float:
        """Of one sample."""
        return self.preset.binning.period_s(self.frame_us)

    @property
    def encoder_parameters(self) -> int:
        return sum(value.size for name, value in self.weights.items() if name.startswith("encoder."))

    def in_room(self, room: str) -> np.ndarray:
        """Whether each place lies in that room."""
        return np.array([trip.room == room for trip in self.trips])[self.places.trip]

    def landmarks_in(self, room: str) -> np.ndarray:
        """Their x, y and height above the camera [n, 3]."""
        if self.geometry is None:
            return np.empty((0, 3))
        keyframes = self.geometry.keyframes
        return keyframes.take(np.flatnonzero(self.in_room(room)[keyframes.place])).points()

    def as_counts(self) -> SiteData:
        """The same map, localizing with `counts`."""
        preset = replace(PRESETS["counts"], binning=self.preset.binning)
        return replace(self, preset=preset, weights={}, index=self.counts_index)

    def as_edges(self) -> SiteData | None:
        """The same map, localizing with `edges`, if it has those codes."""
        preset = replace(PRESETS["edges"], binning=self.preset.binning)
        return self.edges_index and replace(self, preset=preset, weights={}, index=self.edges_index)
