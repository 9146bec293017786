"""The surfaces of the pretraining worlds, as log intensity: real ones from panoramas, and painted ones."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.events.images import FORMATS, SUFFIXES
from spikeplace.io.folders import listed
from spikeplace.io.streams import blaming

TEXELS, LEVELS = 256, 5
PAINTED, SKYLINES = 96, 48
GREY_PER_LOG = 32  # a panorama's grey is 128 + 32 ln(luminance / median)
SIDES = 6  # of a box: 2 * axis, plus 1 for the side at the high end of that axis


def make_surfaces(folder: Path, rng: np.random.Generator) -> np.ndarray:
    """[surface, level, TEXELS, TEXELS]: the sides of each panorama in turn, painted surfaces, and skylines.

    Level k is blurred for a pixel that covers 2^k texels.
    """
    files = listed(folder, SUFFIXES) if folder.is_dir() else []
    if not files:
        raise SpikeplaceError(f"{folder}: holds no pictures; give a folder of equirectangular panoramas")
    sharp = [side for file in files for side in _sides(file)] + [_painted(rng) for _ in range(PAINTED)]
    sharp += [(_painted(rng) / 2 - 1) * _below_skyline(rng) for _ in range(SKYLINES)]
    levels = [np.array(sharp, np.float32)]
    for level in range(1, LEVELS):
        levels.append(gaussian_filter(levels[-1], 0.35 * 2**level, axes=(1, 2), truncate=2.5))
    return np.stack(levels, axis=1)


def _sides(file: Path) -> list[np.ndarray]:
    """A panorama projected on a cube around its viewpoint."""
    panorama = (_grey(file) - 128) / GREY_PER_LOG
    across = np.meshgrid(*[np.linspace(-1, 1, TEXELS)] * 2, indexing="ij")
    sides = []
    for axis, high in np.ndindex(3, 2):
        x, y, z = np.insert(across, axis, 2 * high - 1, axis=0)
        down, around = np.arctan2(np.hypot(x, y), z) / np.pi, np.arctan2(y, -x) / (2 * np.pi) + 0.5
        at = [down * (panorama.shape[0] - 1), around * (panorama.shape[1] - 1)]
        sides.append(map_coordinates(panorama, at, order=1))
    return sides


def _grey(file: Path) -> np.ndarray:
    """From 0 to 255. Pillow would clip a deeper picture to that range instead of scaling it."""
    with blaming(file), Image.open(file, formats=FORMATS) as image:
        if image.mode.startswith("I;16"):
            return np.asarray(image, np.float32) / 257
        if image.mode in ("I", "F"):
            raise SpikeplaceError("its pixels have no fixed range; save it with 8 bits")
        return np.asarray(image.convert("L"), np.float32)


def _painted(rng: np.random.Generator) -> np.ndarray:
    """Small shapes over large: boxy like doors and shelves, or round and grainy like plants."""
    surface, grown = np.zeros((TEXELS, TEXELS), np.float32), rng.random() < 0.35
    grain = _grain(rng, (TEXELS, TEXELS), rng.uniform(0.6, 2))
    shapes = int(np.exp(rng.uniform(np.log(6), np.log(120))))
    for size in np.sort(np.exp(rng.uniform(np.log(3), np.log(60), shapes)))[::-1]:
        half, centre = size * np.exp(rng.normal(0, 0.5, 2)), rng.uniform(0, TEXELS, 2)
        along, up = np.abs(np.arange(TEXELS) - centre[:, None]) / half[:, None]
        window = np.ix_(along < 1, up < 1)
        paint = rng.normal(0, 0.6) + np.zeros_like(surface[window])
        if grown:
            paint += rng.uniform(0, 0.5) * grain[window]
            inside = np.hypot(along[window[0]], up[window[1]]) + 0.1 * grain[window] < 0.9
            paint = np.where(inside, paint, surface[window])
        elif rng.random() < 0.2:
            paint += rng.normal(0, 0.4, len(paint) + 1)[np.cumsum(rng.random(len(paint)) < 0.3), None]
        surface[window] = paint
    return surface


def _below_skyline(rng: np.random.Generator) -> np.ndarray:
    """A ragged mask of trees and roofs. It holds leaves of random contrast, and 0 in the sky."""
    line, ragged, leaves = (
        _grain(rng, shape, sigma)
        for shape, sigma in [
            ((TEXELS, 1), rng.uniform(4, 14)),
            ((TEXELS, TEXELS), 3),
            ((TEXELS, TEXELS), 0.8),
        ]
    )
    top = rng.uniform(0.2, 0.6) * np.exp(0.4 * line + 0.12 * ragged)
    return (np.linspace(0, 1, TEXELS) < top) * (1 + rng.uniform(0.1, 0.5) * leaves)


def _grain(rng: np.random.Generator, shape: tuple[int, int], sigma: float) -> np.ndarray:
    grain = gaussian_filter(rng.normal(size=shape), sigma)
    return grain / grain.std()
