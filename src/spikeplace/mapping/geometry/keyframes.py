"""Choosing keyframes along the route, and keeping the best tracks of each as its landmarks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spikeplace.core.geometry import Keyframes
from spikeplace.core.lens import Mount
from spikeplace.core.poses import wrapped
from spikeplace.mapping.geometry.bundle import Bundle
from spikeplace.mapping.geometry.tracks import Tracks
from spikeplace.runtime.geometry.edges import Panorama
from spikeplace.runtime.geometry.patches import are_seen, cut
from spikeplace.runtime.geometry.projection import Landmarks, project, rotation

LANDMARKS = 110  # of a keyframe
MIN_LANDMARKS = 30
MIN_SPACING_M = 0.21  # which keeps the landmarks under 40 kB a metre
SPACING = 0.07  # of the usual range of a landmark
ASIDE = 2.5  # spacings: a keyframe serves a lap that passes this far beside it
TURNED = 0.2  # of the field of view: it serves a camera that is turned by this much
MAX_MISFIT = 0.3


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
    panorama: Panorama, spacing_m: float, travel: float,
) -> Keyframes | None:  # fmt: skip
    """`cameras` are the bundle's, levelled, and `room` is each view's."""
    view, track = tracks.view, tracks.track
    order = np.argsort(view, kind="stable")
    sightings = np.split(order, np.searchsorted(view[order], np.arange(1, len(cameras))))
    cover, chosen, parts = Cover(spacing_m, panorama.width_rad, travel), [], []
    for number, (camera, seen) in enumerate(zip(cameras, sightings, strict=True)):
        if len(seen) < MIN_LANDMARKS or cover.serves(room[number], camera):
            continue
        part = _landmarks(tracks, bundle, track[seen], seen, camera, images[tracks.samples[number]], panorama)
        if len(part[0]) >= MIN_LANDMARKS:
            cover.add(room[number], camera)
            chosen.append(number)
            parts.append(part)
    if not chosen:
        return None
    starts = np.cumsum([0, *(len(rays) for rays, _ in parts)], dtype=np.int32)
    rays, patches = map(np.concatenate, zip(*parts, strict=True))
    return Keyframes(tracks.samples[chosen].astype(np.int32), cameras[chosen, :3], starts, rays, patches)


def _landmarks(
    tracks: Tracks, bundle: Bundle, seen: np.ndarray, sightings: np.ndarray, camera: np.ndarray,
    edges: np.ndarray, panorama: Panorama,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """The rays and patches of the best of the tracks that one view has seen."""
    azimuth, elevation, inverse, deviation, misfit = bundle.points[seen].T
    rays = np.column_stack([_direction(azimuth, elevation), inverse, deviation]).astype(np.float32)
    origins = bundle.cameras[tracks.first[seen], :2]
    # A patch is cut around a whole pixel, so the landmark is moved there, at the range of its track.
    pixels = np.rint(project(Landmarks(rays, origins, np.empty((0, 0), np.int8)), camera, panorama.grid)[0])
    scale = np.linalg.norm(
        rays[:, :3] + inverse[:, None] * np.pad(origins - camera[:2], [(0, 0), (0, 1)]), axis=1
    )
    image, grid = panorama(edges), panorama.grid
    usable = np.flatnonzero((misfit < MAX_MISFIT) & are_seen(image, pixels))
    worth = np.sqrt(tracks.information[sightings, 0] * np.diff(tracks.starts)[seen]) * (1 - misfit) ** 4
    best = usable[np.argsort(-worth[usable], kind="stable")[:LANDMARKS]]
    column, row = pixels[best].T
    towards = (
        _direction((grid.column - column) * grid.step, (grid.row - row) * grid.step) @ rotation(*camera[2:]).T
    )
    patches = np.array([cut(image, int(x), int(y)) for x, y in pixels[best]], np.int8)
    return np.column_stack([towards, rays[best, 3:] / scale[best, None]]).astype(np.float32), patches


def _direction(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    level = np.cos(elevation)
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
