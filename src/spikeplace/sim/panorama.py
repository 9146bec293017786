"""Ray casting: the scene as a level panorama, one column for each azimuth.

Every face is upright, so one ray on the floor plan finds all that a column sees. A face's texture is
a summed-area table, which gives the exact mean over a pixel at any distance: aliasing, or a switch
between mip levels, would fire events that a real camera does not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from spikeplace.sim.scene import Face, Scene
from spikeplace.sim.textures import PLANE_LEVELS, PLANE_TEXELS, WALL_ROWS

CAMERA_HEIGHT_M = 0.25
MAX_HITS = 32  # faces behind one another in a column

# Kernels index with unsigned integers, which spares Numba's test for negative indices.
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class Plane(NamedTuple):
    """The floor or the ceiling, as each row of the panorama meets it."""

    texture: np.ndarray  # [level, x, y]
    texels_per_m: float
    reach: np.ndarray  # [rows] horizontal distance in texels
    level: np.ndarray  # [rows]


class Stage(NamedTuple):
    """A scene packed for the kernels. Row 0 of the panorama is the lowest."""

    faces: np.ndarray  # [faces, 6] start x, y, end x, y, bottom, top; heights from the camera
    first: np.ndarray  # [faces + 1] where each face begins in `summed`
    summed: np.ndarray  # [along, WALL_ROWS + 2]
    floor: Plane
    ceiling: Plane
    slopes: np.ndarray  # [rows + 1] tangent of the elevation at the rows' edges
    pitch_rad: float  # between columns, and between rows


def pack(scene: Scene, moving: Sequence[Face], rows: int, pitch_rad: float) -> Stage:
    """Prepare a scene for panoramas with an even number of rows, centred on the horizon."""
    faces = [*scene.faces(), *moving]
    tables = [np.pad(f.texture, ((1, 0), (1, 1))).cumsum(0).cumsum(1) for f in faces]
    edges_rad = (np.arange(rows + 1) - rows / 2) * pitch_rad
    elevation_rad = np.abs(edges_rad[:-1] + pitch_rad / 2)

    def plane(texture: np.ndarray, period_m: float, away_m: float) -> Plane:
        texels_per_m = PLANE_TEXELS / period_m
        footprint = away_m * texels_per_m * pitch_rad / np.sin(elevation_rad) ** 2
        level = np.log2(footprint).round().clip(0, PLANE_LEVELS - 1).astype(np.uint32)
        return Plane(texture, texels_per_m, away_m * texels_per_m / np.tan(elevation_rad), level)

    return Stage(
        np.array(
            [(*f.start, *f.end, f.bottom_m - CAMERA_HEIGHT_M, f.top_m - CAMERA_HEIGHT_M) for f in faces]
        ),
        np.cumsum([0, *map(len, tables)]),
        np.concatenate(tables),
        plane(scene.floor, 4 * scene.room.tile_m or 2.0, CAMERA_HEIGHT_M),
        plane(scene.ceiling, 2.4, scene.room.height_m - CAMERA_HEIGHT_M),
        np.tan(edges_rad),
        pitch_rad,
    )


@kernel
def cast(stage: Stage, x: float, y: float, azimuth_rad: float, panorama: np.ndarray) -> None:
    """Fill `panorama` [columns, rows] as seen from (x, y). Columns go anticlockwise from `azimuth_rad`."""
    columns, rows = panorama.shape
    azimuths = azimuth_rad + np.arange(columns) * stage.pitch_rad
    cos, sin = np.cos(azimuths), np.sin(azimuths)
    hits, counts = _hits(stage, x, y, azimuth_rad, cos, sin)
    strip, integral = np.empty(WALL_ROWS + 2), np.empty(rows + 1)
    for column in range(columns):
        pixels, seen = panorama[column], hits[column, : counts[column]]
        floor_end, ceiling_start = rows // 2, rows // 2
        for k in range(len(seen)):
            face = int(seen[k, 1])
            if stage.faces[face, 4] < 0:
                floor_end = min(floor_end, _row(stage, stage.faces[face, 4] / seen[k, 0]) + 1)
                ceiling_start = max(ceiling_start, _row(stage, stage.faces[face, 5] / seen[k, 0]))
        _paint_plane(stage.floor, x, y, cos[column], sin[column], 0, floor_end, pixels)
        _paint_plane(stage.ceiling, x, y, cos[column], sin[column], ceiling_start, rows, pixels)
        for k in range(len(seen)):
            _paint_face(stage, int(seen[k, 1]), seen[k, 0], seen[k, 2], seen[k, 3], strip, integral, pixels)


@kernel
def _hits(
    stage: Stage, x: float, y: float, azimuth_rad: float, cos: np.ndarray, sin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column, far to near: distance, face, and the middle and width of the share of it seen."""
    hits, counts = np.empty((len(cos), MAX_HITS, 4)), np.zeros(len(cos), np.int64)
    for face in range(len(stage.faces)):
        ax, ay = stage.faces[face, 0] - x, stage.faces[face, 1] - y
        bx, by = stage.faces[face, 2] - x, stage.faces[face, 3] - y
        area = bx * ay - by * ax
        if area <= 0:  # seen from behind
            continue
        span_rad = np.arctan2(area, ax * bx + ay * by)
        start_rad = (np.arctan2(by, bx) - azimuth_rad + span_rad) % (2 * np.pi) - span_rad
        while start_rad < len(cos) * stage.pitch_rad:  # a very wide panorama meets a face twice
            begin = np.ceil(start_rad / stage.pitch_rad)
            end = np.ceil((start_rad + span_rad) / stage.pitch_rad)
            for column in range(max(0, int(begin)), min(len(cos), int(end))):
                across = max(1e-9, (bx - ax) * sin[column] - (by - ay) * cos[column])
                distance_m = area / across
                k = min(counts[column], MAX_HITS - 1)
                counts[column] = k + 1
                while k > 0 and hits[column, k - 1, 0] < distance_m:
                    for field in range(4):
                        hits[column, k, field] = hits[column, k - 1, field]
                    k -= 1
                hits[column, k, 0], hits[column, k, 1] = distance_m, face
                hits[column, k, 2] = (ay * cos[column] - ax * sin[column]) / across
                hits[column, k, 3] = distance_m * stage.pitch_rad / across
            start_rad += 2 * np.pi
    return hits, counts


@njit(inline="always")
def _row(stage: Stage, slope: float) -> int:
    rows = len(stage.slopes) - 1
    return min(max(int(np.arctan(slope) / stage.pitch_rad + rows / 2), 0), rows - 1)


@njit(inline="always")
def _paint_plane(
    plane: Plane, x: float, y: float, cos: float, sin: float, begin: int, end: int, pixels: np.ndarray
) -> None:
    texture, reach, levels = plane.texture, plane.reach, plane.level
    positive = 4096 * PLANE_TEXELS  # whole periods, so that truncation rounds down
    u0, v0 = x * plane.texels_per_m + positive, y * plane.texels_per_m + positive
    mask, one = np.uint64(PLANE_TEXELS - 1), np.uint64(1)
    for row in range(np.uint64(begin), np.uint64(end)):
        u, v, level = u0 + reach[row] * cos, v0 + reach[row] * sin, levels[row]
        i, j = np.uint64(int(u)) & mask, np.uint64(int(v)) & mask
        du, dv = np.float32(u - np.floor(u)), np.float32(v - np.floor(v))
        near = texture[level, i, j] + dv * (texture[level, i, j + one] - texture[level, i, j])
        far = texture[level, i + one, j] + dv * (
            texture[level, i + one, j + one] - texture[level, i + one, j]
        )
        pixels[row] = near + du * (far - near)


@njit(inline="always")
def _paint_face(
    stage: Stage,
    face: int,
    distance_m: float,
    middle: float,
    width: float,
    strip: np.ndarray,
    integral: np.ndarray,
    pixels: np.ndarray,
) -> None:
    summed, slopes, first = stage.summed, stage.slopes, stage.first[face]
    texels = stage.first[face + 1] - first - 1
    left = min(max((middle - width / 2) * texels, 0.0), texels - 0.002)
    right = min(max((middle + width / 2) * texels, left + 0.001), texels - 0.0005)
    i, j = np.uint64(first + int(left)), np.uint64(first + int(right))
    di, dj, one = left - int(left), right - int(right), np.uint64(1)
    for up in range(WALL_ROWS + 2):
        to_left = summed[i, up] + di * (summed[i + one, up] - summed[i, up])
        to_right = summed[j, up] + dj * (summed[j + one, up] - summed[j, up])
        strip[up] = (to_right - to_left) / (right - left)

    bottom, top = stage.faces[face, 4] / distance_m, stage.faces[face, 5] / distance_m
    begin, end = np.uint64(_row(stage, bottom)), np.uint64(_row(stage, top) + 1)
    scale = WALL_ROWS / (top - bottom)
    for edge in range(begin, end + one):
        v = min(max((slopes[edge] - bottom) * scale, 0.0), WALL_ROWS)
        k = np.uint32(v)
        integral[edge] = strip[k] + (v - k) * (strip[k + one] - strip[k])
    for row in range(begin, end):
        low, high = slopes[row], slopes[row + one]
        uncovered = high - low - (min(high, top) - max(low, bottom))
        pixels[row] = (pixels[row] * uncovered + (integral[row + one] - integral[row]) / scale) / (high - low)
