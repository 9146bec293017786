"""Filters on small images."""

from functools import cache

import numpy as np

CONTRAST_FLOOR = 0.3  # of the mean energy


@cache
def gaussian(size: int, sigma: float) -> np.ndarray:
    """The matrix that blurs along one axis."""
    kernel = np.exp(-0.5 * (np.subtract.outer(np.arange(size), np.arange(size)) / sigma) ** 2)
    kernel[kernel < 1e-6] = 0  # denormal numbers are slow
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)


def blur(images: np.ndarray, sigma: float) -> np.ndarray:
    """Of images [..., height, width]."""
    return gaussian(images.shape[-2], sigma) @ images @ gaussian(images.shape[-1], sigma).T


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
