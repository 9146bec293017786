"""Which samples of a site show the same place, and where the same landmarks lie in them."""

import numpy as np
from scipy.spatial import KDTree

from spikeplace.core.geometry import Geometry
from spikeplace.core.site import Places
from spikeplace.runtime.places import route
from spikeplace.training.matching import FAR_WEIGHT

RIVAL_STEPS = (6, 14)  # a place this many samples ahead looks alike, and is another
POINTS = 32


class Pairs:
    """Draws them from a map's places. `xy` is their floor plan, on which no two rooms overlap."""

    def __init__(self, places: Places, geometry: Geometry | None, xy: np.ndarray) -> None:
        self._places, self._xy, self._geometry = places, xy, geometry
        self._links = route.link(places._replace(xy=xy), np.zeros(len(xy), np.int32))
        self._step = route.usual_step(places)
        if geometry is not None:
            views = np.column_stack(
                [xy / (RIVAL_STEPS[1] * self._step), np.cos(places.yaw), np.sin(places.yaw)]
            )
            self._keyframe = KDTree(views[geometry.keyframes.place]).query(views)[1]

    def draw(self, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """[2 x chosen, 2]: each chosen place and one a little ahead, with another view of each.

        That is from another lap if there is one, and otherwise the next sample.
        """
        places, count = self._places, len(self._xy)
        first = np.concatenate([chosen, (chosen + rng.integers(*RIVAL_STEPS, len(chosen))) % count])
        following = np.minimum(first + 1, count - 1)
        following = np.where(places.stretch[following] == places.stretch[first], following, first)
        laps = (self._links[first] >= 0).sum(axis=1)
        linked = self._links[first, rng.integers(laps.clip(min=1))]
        return np.stack([first, np.where(laps > 0, linked, following)], axis=1)

    def rivals(self, pairs: np.ndarray) -> np.ndarray:
        """The weights that `MatchingObjective` takes."""
        first, second = self._xy[pairs.T]
        apart = np.linalg.norm(first[:, None] - second, axis=2) / self._step
        same = 1.5 * np.maximum.outer(apart.diagonal(), apart.diagonal()) + RIVAL_STEPS[0] / 2
        weights = np.where(apart < same, 0, np.where(apart < same + 2 * RIVAL_STEPS[1], 1, FAR_WEIGHT))
        return weights.astype(np.float32)

    def points(self, pairs: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        """[pairs, 2, POINTS, 2]: landmarks of the nearest keyframe, from -1 to 1 across each view."""
        if self._geometry is None:
            return None
        keyframes, nearest = self._geometry.keyframes, self._keyframe[pairs[:, 0]]
        first, count = keyframes.starts[nearest, None], np.diff(keyframes.starts)[nearest, None]
        drawn = (rng.random(count.shape) + np.arange(POINTS)) * np.maximum(count / POINTS, 1)
        rays = keyframes.rays[(first + drawn.astype(int)).clip(max=len(keyframes.rays) - 1)]
        rays[drawn >= count] = np.nan
        origins = keyframes.camera[nearest, :2] @ [1, 1j]
        poses = self._places.xy[pairs] @ [1, 1j], self._places.yaw[pairs]
        return _seen(self._geometry, rays[:, None], origins[:, None], *poses)


def _seen(
    geometry: Geometry, rays: np.ndarray, origins: np.ndarray, at: np.ndarray, yaw: np.ndarray
) -> np.ndarray:
    """Where a robot sees the landmarks on these rays, or NaN. Points of the floor are complex, x + iy."""
    lens, mount, facing = geometry.lens, geometry.mount, np.exp(1j * yaw)
    away = origins - at - facing * (mount.forward_m + 1j * mount.left_m)
    level = (rays[..., :2] @ [1, 1j] + rays[..., 3] * away[..., None]) / facing[..., None]
    directions = np.stack(np.broadcast_arrays(level.real, level.imag, rays[..., 2]), axis=-1)
    points = (2 * lens.pixels(directions @ mount.rotation) + 1) / lens.sensor - 1
    return np.where((np.abs(points) < 1).all(axis=-1, keepdims=True), points, np.nan).astype(np.float32)
