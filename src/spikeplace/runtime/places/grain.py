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
        middle = np.median(part[::2, ::2])
        busy = down = across = 0
        for row in range(rows):
            for column in range(part.shape[1]):
                if part[row, column] > middle:
                    busy += 1
                    down += row > 0 and part[row - 1, column] > middle
                    across += column > 0 and part[row, column - 1] > middle
        together = (down / (part.size - part.shape[1]) + across / (part.size - rows)) / 2
        least = min(least, 4 * (together - (busy / part.size) ** 2))
    return least
