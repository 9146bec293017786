"""Surfaces, as log intensity: 0 is a mid grey."""

import numpy as np
from scipy.ndimage import gaussian_filter

TEXEL_M = 0.01  # along a wall
WALL_ROWS = 128  # texels from the bottom of any wall to its top
PLANE_TEXELS = 256
PLANE_LEVELS = 8
LAMP = 1.6


def wall(rng: np.random.Generator, length_m: float, height_m: float, patches_per_m2: float) -> np.ndarray:
    """A shaded surface [along, up] with doors, posters and shelves of many sizes."""
    columns = max(1, round(length_m / TEXEL_M))
    shading = np.sin(np.arange(columns) * TEXEL_M * rng.uniform(0.5, 2) + rng.uniform(0, 2 * np.pi))
    texture = rng.normal(0, 0.3) + 0.1 * shading[:, None] + np.linspace(-0.1, 0.1, WALL_ROWS)
    add_patches(rng, texture, height_m, rng.poisson(patches_per_m2 * length_m * height_m))
    return texture


def add_patches(rng: np.random.Generator, texture: np.ndarray, height_m: float, count: int) -> None:
    """Paint rectangles, small over large. Some are striped, like books or blinds."""
    texels_per_m = np.array([1 / TEXEL_M, WALL_ROWS / height_m])
    for size_m in np.sort(np.exp(rng.uniform(np.log(0.05), np.log(0.8), count)))[::-1]:
        half = size_m / 2 * rng.uniform(0.5, 1.5, 2) * texels_per_m + 0.5
        centre = rng.uniform(0, texture.shape)
        (left, bottom), (right, top) = (centre - half).clip(min=0).astype(int), (centre + half).astype(int)
        patch = texture[left:right, bottom:top]
        patch[:] = rng.normal(-0.1, 0.45)
        if rng.random() < 0.2:
            stripe = np.cumsum(rng.random(len(patch)) < 0.25)
            patch += rng.normal(0, 0.3, len(patch) + 1)[stripe, None]


def floor(rng: np.random.Generator, tiled: bool) -> np.ndarray:
    """One period of a mottled carpet, or of four by four tiles."""
    noise = rng.normal(size=(PLANE_TEXELS, PLANE_TEXELS))
    texture = rng.normal(-0.4, 0.1) + sum(
        0.15 * s * gaussian_filter(noise, s, mode="wrap") for s in (1, 3, 9)
    )
    return _mip_levels(texture - 0.6 * tiled * _grid())


def ceiling(rng: np.random.Generator) -> np.ndarray:
    """One period of four by four panels, one of them a lamp."""
    texture = 0.3 - 0.3 * _grid()
    panel = PLANE_TEXELS // 4
    texture[:panel, :panel] = LAMP
    return _mip_levels(np.roll(texture, rng.integers(PLANE_TEXELS, size=2), axis=(0, 1)))


def _grid() -> np.ndarray:
    joint = np.arange(PLANE_TEXELS) % (PLANE_TEXELS // 4) < 2
    return joint[:, None] | joint


def _mip_levels(texture: np.ndarray) -> np.ndarray:
    """[level, x, y]: level k suits a pixel that covers 2^k texels. The edge repeats, for interpolation."""
    levels = [gaussian_filter(texture, 0.4 * 2**k, mode="wrap") for k in range(PLANE_LEVELS)]
    return np.pad(levels, ((0, 0), (0, 1), (0, 1)), mode="wrap").astype(np.float32)
