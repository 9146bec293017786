"""Choosing keyframes along the route, and keeping the best tracks of each as its landmarks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from spikeplace.core.geometry import PATCH, Keyframes
from spikeplace.core.lens import Mount
from spikeplace.core.poses import wrapped
from spikeplace.mapping.geometry.bundle import Bundle
from spikeplace.mapping.geometry.ranges import sharpened
from spikeplace.mapping.geometry.tracks import MAX_VIEWS, Tracks
from spikeplace.runtime.geometry.edges import Panorama
from spikeplace.runtime.geometry.patches import Canvas, cut, is_seen, kernel
from spikeplace.runtime.geometry.projection import Grid, Landmarks, project, rotation

LANDMARKS = 110  # of a keyframe
MIN_LANDMARKS = 30
MIN_SPACING_M = 0.21  # which keeps the landmarks under 40 kB a metre
SPACING = 0.07  # of the usual range of a landmark
ASIDE = 2.5  # spacings: a keyframe serves a lap that passes this far beside it
TURNED = 0.2  # of the field of view: it serves a camera that is turned by this much
MAX_MISFIT = 0.3
NEAR_VIEWS = 3  # tracks that come this near to a keyframe are tried as its landmarks
WITNESSES, REACH = 20, 5.0  # the views in which they are then sought, and within how many spacings
MIN_WORTH = 0.15


def spacing_of(bundle: Bundle) -> float:
    inverse = bundle.points[bundle.points[:, 4] < MAX_MISFIT, 2]
    return max(SPACING / max(float(np.median(inverse)), 1e-3), MIN_SPACING_M)


def levelled(cameras: np.ndarray, mount: Mount) -> np.ndarray:
    """The cameras without the mount's tilt, which a panorama has already undone."""
    untilt = replace(mount, yaw=0).rotation.T
    turned = np.array([rotation(*camera[2:]) for camera in cameras]) @ untilt
    yaw, roll = np.arctan2(turned[:, 1, 0], turned[:, 0, 0]), np.arctan2(turned[:, 2, 1], turned[:, 2, 2])
    return np.column_stack([cameras[:, :2], yaw, np.arcsin(turned[:, 2, 0].clip(-1, 1)), roll])


class Cover:
    """The views that keyframes serve. `travel` is the direction of travel from where the camera looks."""

    def __init__(self, spacing_m: float, width_rad: float, travel: float) -> None:
        self._spacing_m, self._turned, self._travel = spacing_m, TURNED * width_rad, travel
        self._squares: dict[tuple[int, int, int], list[np.ndarray]] = {}  # by room and square of the floor

    def add(self, room: int, camera: np.ndarray) -> None:
        self._squares.setdefault((room, *self._square(camera)), []).append(camera[:3])

    def serves(self, room: int, camera: np.ndarray) -> bool:
        """Whether some keyframe shows nearly what this camera does."""
        x, y = self._square(camera)
        near = [
            c for i in (-1, 0, 1) for j in (-1, 0, 1) for c in self._squares.get((room, x + i, y + j), ())
        ]
        apart = np.reshape(near, (-1, 3)) - camera[:3]
        offset = apart[:, :2] @ [1, 1j] * np.exp(-1j * (camera[2] + self._travel)) / self._spacing_m
        facing = np.abs(wrapped(apart[:, 2])) < self._turned
        return bool((facing & (np.abs(offset.real) < 1) & (np.abs(offset.imag) < ASIDE)).any())

    def _square(self, camera: np.ndarray) -> tuple[int, int]:
        side_m = (1 + ASIDE) * self._spacing_m
        return int(camera[0] // side_m), int(camera[1] // side_m)


def select(
    tracks: Tracks, bundle: Bundle, cameras: np.ndarray, images: Sequence[np.ndarray], room: np.ndarray,
    panorama: Panorama, spacing_m: float, travel: float, witnesses: int,
) -> Keyframes | None:  # fmt: skip
    """`cameras` are the bundle's, levelled, and `room` is each view's."""
    image_of = lru_cache(4 * WITNESSES)(lambda view: panorama(images[tracks.samples[view]]))
    turned = np.exp(1j * cameras[:, 2]) / (2 * TURNED * panorama.width_rad)
    tree = KDTree(
        np.column_stack([cameras[:, :2] / (REACH * spacing_m), turned.real, turned.imag, 2.0 * room])
    )
    last = tracks.first + np.diff(tracks.starts) - 1
    cover, chosen, parts = Cover(spacing_m, panorama.width_rad, travel), [], []
    for view, camera in enumerate(cameras):
        if cover.serves(room[view], camera):
            continue
        begun = np.arange(*np.searchsorted(tracks.first, [view - MAX_VIEWS - NEAR_VIEWS, view + NEAR_VIEWS]))
        near = begun[(last[begun] > view - NEAR_VIEWS) & (bundle.points[begun, 4] < MAX_MISFIT)]
        landmarks = _landmarks(bundle, near, tracks.first[near], camera, image_of(view), panorama.grid)
        if len(landmarks.rays) < MIN_LANDMARKS:
            continue
        others = _witnesses(cameras, view, np.array(tree.query_ball_point(tree.data[view], 1.0)), witnesses)
        rays, worth = sharpened(landmarks, panorama.grid, ((cameras[v], image_of(v)) for v in others))
        best = np.argsort(-worth, kind="stable")[: min(LANDMARKS, np.count_nonzero(worth > MIN_WORTH))]
        if len(best) >= MIN_LANDMARKS:
            cover.add(room[view], camera)
            chosen.append(view)
            parts.append((rays[best], landmarks.patches[best]))
    if not chosen:
        return None
    starts = np.cumsum([0, *(len(rays) for rays, _ in parts)], dtype=np.int32)
    rays, patches = map(np.concatenate, zip(*parts, strict=True))
    return Keyframes(tracks.samples[chosen].astype(np.int32), cameras[chosen, :3], starts, rays, patches)


def _witnesses(cameras: np.ndarray, view: int, near: np.ndarray, count: int) -> np.ndarray:
    """Some views around one, of any lap, that lie far from each other; sorted by their distance from it."""
    offsets = (cameras[near, :2] - cameras[view, :2]) @ [1, 1j]
    gaps, picked = np.abs(offsets), []
    for _ in range(min(count, len(near) - 1)):
        picked.append(gaps.argmax())
        gaps = np.minimum(gaps, np.abs(offsets - offsets[picked[-1]]))
    return near[sorted(picked, key=lambda i: abs(offsets[i]))]


def _landmarks(
    bundle: Bundle, tracks: np.ndarray, first: np.ndarray, camera: np.ndarray, image: Canvas, grid: Grid
) -> Landmarks:
    """These tracks' points as one camera sees them, the best range first and each spot only once."""
    order = np.argsort(bundle.points[tracks, 3], kind="stable")
    azimuth, elevation, inverse, deviation, _ = bundle.points[tracks[order]].T
    rays = np.column_stack([_direction(azimuth, elevation), inverse, deviation]).astype(np.float32)
    origins = bundle.cameras[first[order], :2].copy()
    # A patch is cut around a whole pixel, so the landmark is moved there, at the range of its track.
    pixels = np.rint(project(Landmarks(rays, origins, np.empty((0, 0), np.int8)), camera, grid)[0])
    kept, patches = _spots(image, pixels)
    baselines = np.pad(origins[kept] - camera[:2], [(0, 0), (0, 1)])
    scale = np.linalg.norm(rays[kept, :3] + rays[kept, 3:4] * baselines, axis=1, keepdims=True)
    column, row = pixels[kept].T
    towards = (
        _direction((grid.column - column) * grid.step, (grid.row - row) * grid.step) @ rotation(*camera[2:]).T
    )
    rays = np.column_stack([towards, rays[kept, 3:] / scale]).astype(np.float32)
    return Landmarks(rays, np.tile(camera[:2], (len(kept), 1)), patches)


@kernel
def _spots(image: Canvas, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of these whole pixels are seen and have no earlier one close by, and their patches."""
    taken, near = np.zeros(image.edges.shape, np.bool_), PATCH // 2 - 1
    kept, patches, count = np.empty(len(pixels), np.int64), np.empty((len(pixels), PATCH**2), np.int8), 0
    for i in range(len(pixels)):
        x, y = int(pixels[i, 0]), int(pixels[i, 1])
        if is_seen(image, x, y):
            if not taken[y, x]:
                kept[count], patches[count] = i, cut(image, x, y)
                count += 1
            taken[max(y - near, 0) : y + near + 1, max(x - near, 0) : x + near + 1] = True
    return kept[:count], patches[:count]


def _direction(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    level = np.cos(elevation)
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
