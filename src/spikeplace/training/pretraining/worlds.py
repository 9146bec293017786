"""Random worlds of boxes, and pictures of them. They are far cheaper and more varied than `sim`'s rooms."""

from typing import NamedTuple

import numpy as np
from numba import njit

from spikeplace.training.pretraining.surfaces import LEVELS, PAINTED, SIDES, SKYLINES, TEXELS

STREET_SHARE, STREET_SCALE = 0.25, 4
HIGHEST_M = 3.5  # of a ceiling above the camera
PANORAMA_SHARE = 0.6  # of rooms whose six sides are those of one panorama


class World(NamedTuple):
    """Boxes along the axes, in metres from the first camera. Box 0 is the room, seen from inside."""

    corners: np.ndarray  # [boxes, low or high, 3]
    surface: np.ndarray  # [boxes, SIDES]
    paint: np.ndarray  # [boxes, SIDES, 6]: texels a metre and first texel, both ways; contrast; brightness


def random_room(rng: np.random.Generator) -> np.ndarray:
    """The corners [low or high, 3] of a room, or of a street, which is STREET_SCALE times as large."""
    scale = STREET_SCALE if rng.random() < STREET_SHARE else 1
    reach = scale * np.exp(rng.uniform(np.log(1.2), np.log(9), (2, 2)))
    return np.array([[*-reach[0], -rng.uniform(0.15, 1.6)], [*reach[1], scale * rng.uniform(1.2, HIGHEST_M)]])


def random_world(rng: np.random.Generator, room: np.ndarray, surfaces: int) -> World:
    """The room, painted, with things that stand on its floor or hang in it."""
    street, count = room[1, 2] > HIGHEST_M, rng.integers(2, 30)
    scale = STREET_SCALE if street else 1
    size = scale * np.exp(rng.uniform(np.log(0.05), np.log(2 - street), (count, 3))) * [1, 1, 1.6]
    low = rng.uniform(room[0], room[1], (count, 3)) - size / 2
    low[street | (rng.random(count) < 0.8), 2] = room[0, 2]
    away = np.maximum(low, -low - size)[:, :2].max(axis=1) > 0.25 * np.sqrt(np.abs(room[:, :2]).mean())
    corners = np.concatenate([[room], np.stack([low, low + size], axis=1)[away]])

    shape = (len(corners), SIDES)
    surface, paint = rng.integers(surfaces - SKYLINES, size=shape), np.empty((*shape, 6))
    paint[..., :2] = np.exp(rng.uniform(np.log(25), np.log(130), (*shape, 1))) / scale
    paint[..., 2:4] = rng.uniform(0, 2 * TEXELS, (*shape, 2))
    paint[..., 4], paint[..., 5] = rng.uniform(0, 1.3, shape), rng.normal(0, 0.5, shape)
    if street:
        surface[0, :4], density = (
            surfaces - 1 - rng.integers(SKYLINES, size=4),
            (TEXELS - 1) / np.ptp(room[:, 2]),
        )
        paint[0, :4, :2], paint[0, :4, 3:] = (density / 2, density), (-room[0, 2] * density, 1, 0)
        paint[0, 5, 4:] = 0  # the sky
    elif rng.random() < PANORAMA_SHARE:
        surface[0] = SIDES * rng.integers((surfaces - PAINTED - SKYLINES) // SIDES) + np.arange(SIDES)
        for side in range(SIDES):
            start, end = np.delete(room, side // 2, axis=1)
            density = (TEXELS - 1) / (end - start)
            paint[0, side] = (*density, *-start * density, 1, 0)
    paint[0, 4, 4] *= rng.random() ** 2  # most floors are plain
    return World(corners.astype(np.float32), surface, paint.astype(np.float32))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def cast(corners: np.ndarray, origin: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each unit ray [3, n] goes, and the box that it meets."""
    ix, iy, iz = np.float32(1) / (rays + np.float32(1e-9))
    depth, met = np.empty(len(ix), np.float32), np.zeros(len(ix), np.int32)
    for box in range(len(corners)):
        x0, y0, z0 = corners[box, 0] - origin
        x1, y1, z1 = corners[box, 1] - origin
        for i in range(len(depth)):
            ax, bx, ay, by, az, bz = x0 * ix[i], x1 * ix[i], y0 * iy[i], y1 * iy[i], z0 * iz[i], z1 * iz[i]
            enters = max(min(ax, bx), min(ay, by), min(az, bz))
            leaves = min(max(ax, bx), max(ay, by), max(az, bz))
            nearer = (enters > 0) & (enters < leaves) & (enters < depth[i])
            depth[i] = leaves if box == 0 else enters if nearer else depth[i]
            met[i] = box if nearer else met[i]
    return depth, met


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def render(
    world: World, surfaces: np.ndarray, origin: np.ndarray, rays: np.ndarray, pixel_rad: float
) -> tuple[np.ndarray, np.ndarray]:
    """The log intensity and the depth along each ray."""
    corners, surface, paint = world
    depth, met = cast(corners, origin, rays)
    picture = np.empty(len(depth), np.float32)
    for i, box in enumerate(met):
        side, gap = 0, np.inf
        for axis in range(3):
            high = int((rays[axis, i] > 0) == (box == 0))
            off = abs(origin[axis] + depth[i] * rays[axis, i] - corners[box, high, axis])
            side, gap = (2 * axis + high, off) if off < gap else (side, gap)
        a, b = int(side < 2), 1 + int(side < 4)  # the axes along that side
        u, du = _folded((origin[a] + depth[i] * rays[a, i]) * paint[box, side, 0] + paint[box, side, 2])
        v, dv = _folded((origin[b] + depth[i] * rays[b, i]) * paint[box, side, 1] + paint[box, side, 3])
        covered = paint[box, side, 0] * depth[i] * pixel_rad / np.sqrt(abs(rays[side // 2, i]) + 1e-3)
        s = surface[box, side]
        level = min((covered > 2) + (covered > 4) + (covered > 8) + (covered > 16), LEVELS - 1)
        near = (1 - dv) * surfaces[s, level, u, v] + dv * surfaces[s, level, u, v + 1]
        far = (1 - dv) * surfaces[s, level, u + 1, v] + dv * surfaces[s, level, u + 1, v + 1]
        picture[i] = paint[box, side, 5] + paint[box, side, 4] * (near + du * (far - near))
    return picture, depth


@njit(inline="always")
def _folded(texel: float) -> tuple[int, float]:
    """A surface repeats as its own mirror image, which leaves no seam. Gives the texel and the fraction."""
    turns = texel / (2 * (TEXELS - 1))
    texel = min(abs(turns - np.floor(turns + 0.5)) * 2 * (TEXELS - 1), TEXELS - 1.001)
    return int(texel), texel - int(texel)
