"""Telling a camera that moves from one that stands still and watches something move.

An event camera that moves sees edges all over its view. One that stands sees noise, and a patch where a
person walks or a lamp flickers. Such a patch can resemble any mapped place that had one too.
"""

import numpy as np
from numba import njit

HALVES, QUARTERS = 2, 4
NOISE_GRAIN = 0.1  # a strip of noise seldom has more


@njit(cache=True, nogil=True)
def grain(image: np.ndarray, strips: int) -> float:
    """How far neighbouring cells agree on being busy, in the upright strip of the view where it is least.

    Noise gives 0, and large even patches 1. A cell is busy if it is above its strip's median, so that a
    small patch counts for little, however bright it is.
    """
    least, (rows, columns) = 1.0, image.shape
    for strip in range(strips):
        part = image[:, strip * columns // strips : (strip + 1) * columns // strips]
        if min(part.shape) < 2:
            return 0.0
        busy = (part > np.median(part)).astype(np.float64)
        busy -= busy.mean()
        down, across = (busy[1:] * busy[: rows - 1]).mean(), (busy[:, 1:] * busy[:, :-1]).mean()
        least = min(least, 2 * (down + across))
    return least
