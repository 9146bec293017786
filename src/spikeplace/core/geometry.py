"""What a map holds in order to measure a pose: its camera, keyframes and landmarks."""

from typing import NamedTuple

import numpy as np

from spikeplace.core.lens import Lens, Mount

PATCH = 7  # pixels a side

GOLDEN = 0.618034  # its multiples, modulo 1, are evenly scattered


class Keyframes(NamedTuple):
    """The places whose view was kept, with the landmarks that each one saw."""

    place: np.ndarray  # [k] int32
    camera: np.ndarray  # [k, 3] the camera's x, y and yaw
    starts: np.ndarray  # [k + 1] int32: where each one's landmarks begin
    rays: np.ndarray  # [n, 5] float32: a unit direction in the room, 1 / range, and the deviation of that
    patches: np.ndarray  # [n, PATCH * PATCH] int8, of the panorama around each landmark

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)

    def landmarks_of(self, keyframes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of these keyframes' landmarks, and each landmark's keyframe."""
        counts = self.starts[keyframes + 1] - self.starts[keyframes]
        owners = np.repeat(keyframes, counts)
        return np.arange(len(owners)) + np.repeat(
            self.starts[keyframes + 1] - counts.cumsum(), counts
        ), owners

    def points(self) -> np.ndarray:
        """Where the landmarks with a well-measured range are [m, 3], with the camera's height as 0."""
        rays, cameras = self.rays, np.repeat(self.camera * [1, 1, 0], np.diff(self.starts), axis=0)
        ranged = rays[:, 3] > 5 * rays[:, 4]
        return cameras[ranged] + rays[ranged, :3] / rays[ranged, 3:4]

    def take(self, keyframes: np.ndarray) -> Keyframes:
        numbers = self.landmarks_of(keyframes)[0]
        starts = np.cumsum(np.r_[0, np.diff(self.starts)[keyframes]], dtype=np.int32)
        return Keyframes(
            self.place[keyframes], self.camera[keyframes], starts, self.rays[numbers], self.patches[numbers]
        )

    def extended(self, more: Keyframes) -> Keyframes:
        more = more._replace(starts=more.starts[1:] + self.starts[-1])
        return Keyframes(*map(np.concatenate, zip(self, more, strict=True)))


class Fit(NamedTuple):
    """What the mapped trips showed when they were localized on their own landmarks."""

    support: float  # the usual support of a true pose
    chance: float  # and of the best pose for a scene that is not on the map
    misfit: float  # the usual misfit of a true pose
    inflation: float  # a fit's covariance times this is the covariance of its error
    speed_m_s: float  # the usual speed
    travel: float  # the direction in which the body drives, from its own x axis
    breadth: int = 0  # in how many sectors of the view a true pose nearly always has support
    noise: float = 1.0  # the usual events a sensor pixel in a sample's quietest tile
    lag_s: float = 0.0  # by which the pixels trail the scene
    frame_m: float = 0.0  # how far the landmarks may lie from where the given poses would have them
    frame_rad: float = 0.0  # and the mount's yaw from the true one
    lag_doubt_s: float = 0.0


class Geometry(NamedTuple):
    lens: Lens
    mount: Mount
    step: float  # radians between the panorama's pixels
    spacing_m: float  # between keyframes
    keyframes: Keyframes
    fit: Fit
