"""Filters on small images."""

from functools import cache

import numpy as np
from numba import njit

from spikeplace.runtime.kernels.lanes import LANES, ROW_STEP, fma, load, splat, store, zeros

CONTRAST_FLOOR = 0.3  # of the mean energy
FAINTEST = 1e-6  # of a Gaussian's peak. Its tails are cut there, as denormal numbers are slow
BLOCK = 4 * LANES


@cache
def gaussian(size: int, sigma: float) -> np.ndarray:
    """The matrix that blurs along one axis."""
    kernel = _bell(np.subtract.outer(np.arange(size), np.arange(size)), sigma)
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)


def blur(images: np.ndarray, sigma: float) -> np.ndarray:
    """Images [..., height, width] times `gaussian` from both sides, in float32."""
    height, width = images.shape[-2:]
    stack = np.ascontiguousarray(images, np.float32).reshape(-1, height, width)
    return _blur(stack, *_taps(height, width, sigma)).reshape(images.shape)


def band_pass(images: np.ndarray, fine_sigma: float, coarse_sigma: float) -> np.ndarray:
    """A difference of Gaussians, which keeps edges and drops both noise and broad changes."""
    return blur(images, fine_sigma) - blur(images, coarse_sigma)


def even_contrast(images: np.ndarray, energy: np.ndarray, sigma: float) -> np.ndarray:
    """Divide by the root of the energy nearby, so that busy regions do not drown quiet ones."""
    energy = blur(energy, sigma)
    return images / np.sqrt(energy + (CONTRAST_FLOOR * energy.sum() / energy.size + 1e-12))


def averaging(pixels: int, span: int, size: int) -> np.ndarray:
    """The matrix [size, pixels] that averages by area the central `span` pixels of one axis."""
    edges = (pixels - span) // 2 + np.linspace(0, span, size + 1)
    below = np.clip(edges[:, None] - np.arange(pixels), 0, 1)
    return (np.diff(below, axis=0) * size / span).astype(np.float32)


def _bell(distances: np.ndarray, sigma: float) -> np.ndarray:
    heights = np.exp(-0.5 * (distances / sigma) ** 2)
    return np.where(heights < FAINTEST, 0, heights)


@cache
def _taps(height: int, width: int, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian's weights, and each pixel's gain, which makes up for those that fall outside the image."""
    side = max(height, width)
    taps = np.trim_zeros(_bell(np.arange(1 - side, side), sigma))
    down, across = (_bell(np.subtract.outer(np.arange(n), np.arange(n)), sigma) for n in (height, width))
    return taps.astype(np.float32), (1 / np.outer(down.sum(axis=1), across.sum(axis=1))).astype(np.float32)


@njit(cache=True, nogil=True)
def _blur(images: np.ndarray, taps: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """An image is laid out as one line with zeros between its rows, so one loop serves both directions."""
    (height, width), reach = gain.shape, len(taps) // 2
    pitch = -(-(width + reach) // ROW_STEP) * ROW_STEP
    size, out = height * pitch, np.empty_like(images)
    plain, across = zeros(size + 2 * reach + BLOCK), zeros(size + 2 * reach * pitch + BLOCK)
    both = zeros(size + BLOCK)
    for number in range(len(images)):
        for y in range(height):
            line = plain[y * pitch + reach :]
            for x in range(width):
                line[x] = images[number, y, x]
        _convolve(plain, taps, 1, across[reach * pitch :], size)
        _convolve(across, taps, pitch, both, size)
        for y in range(height):
            line = both[y * pitch :]
            for x in range(width):
                out[number, y, x] = line[x] * gain[y, x]
    return out


@njit(cache=True, nogil=True)
def _convolve(source: np.ndarray, taps: np.ndarray, stride: int, target: np.ndarray, size: int) -> None:
    """target[i] = the sum of taps[k] x source[i + k x stride], in whole blocks."""
    for start in range(0, size, BLOCK):
        a = b = c = d = splat(0)
        for k in range(len(taps)):
            tap, at = splat(taps[k]), start + k * stride
            a, b = fma(tap, load(source, at), a), fma(tap, load(source, at + LANES), b)
            c, d = fma(tap, load(source, at + 2 * LANES), c), fma(tap, load(source, at + 3 * LANES), d)
        for part, lanes in enumerate((a, b, c, d)):
            store(target, start + part * LANES, lanes)
