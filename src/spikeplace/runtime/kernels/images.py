"""Filters on small images."""

from functools import cache

import numpy as np


@cache
def _gaussian(size: int, sigma: float) -> np.ndarray:
    kernel = np.exp(-0.5 * (np.subtract.outer(np.arange(size), np.arange(size)) / sigma) ** 2)
    kernel[kernel < 1e-6] = 0  # denormal numbers are slow
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)


def blur(images: np.ndarray, sigma: float) -> np.ndarray:
    """Of images [..., height, width]."""
    return _gaussian(images.shape[-2], sigma) @ images @ _gaussian(images.shape[-1], sigma).T


def band_pass(images: np.ndarray, fine_sigma: float, coarse_sigma: float) -> np.ndarray:
    """A difference of Gaussians, which keeps edges and drops both noise and broad changes."""
    return blur(images, fine_sigma) - blur(images, coarse_sigma)
