"""Dot products with rows that are kept in 8 bits."""

import numpy as np
from numba import njit

from spikeplace.runtime.kernels.lanes import LANES, fma, store
from spikeplace.runtime.kernels.strips import WIDE, load_wide, splat_wide


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)) + 1e-12)


def quantise(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 rows, and the scale of each."""
    scales = (np.abs(vectors).max(axis=1, initial=0) / 127 + 1e-20).astype(np.float32)
    return np.rint(vectors / scales[:, None]).astype(np.int8, order="C"), scales


@njit(cache=True, nogil=True, fastmath=True)
def dots(rows: np.ndarray, scales: np.ndarray, chosen: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The chosen rows times `columns`, which is [length, 1] or [length, LANES]."""
    length = len(columns)
    if columns.shape[1] == 1:
        out, column = np.empty((len(chosen), 1), np.float32), columns.ravel()
        for index, row in enumerate(chosen):
            total = np.float32(0)
            for element in range(length):
                total += np.float32(rows[row, element]) * column[element]
            out[index, 0] = total * scales[row]
        return out

    out, four = np.empty((len(chosen) + 3, LANES), np.float32), np.empty((4, length), np.float32)
    for first in range(0, len(chosen), 4):  # four rows share each load of the columns
        for index in range(4):
            row = chosen[min(first + index, len(chosen) - 1)]
            scale = scales[row]
            for element in range(length):
                four[index, element] = np.float32(rows[row, element]) * scale
        for lane in range(0, LANES, WIDE):
            a = b = c = d = splat_wide(0)
            for element in range(length):
                x = load_wide(columns, element * LANES + lane)
                a, b = fma(splat_wide(four[0, element]), x, a), fma(splat_wide(four[1, element]), x, b)
                c, d = fma(splat_wide(four[2, element]), x, c), fma(splat_wide(four[3, element]), x, d)
            for index, sums in enumerate((a, b, c, d)):
                store(out, (first + index) * LANES + lane, sums)
    return out[: len(chosen)]


@njit(cache=True, nogil=True, fastmath=True)
def best_dots(rows: np.ndarray, scales: np.ndarray, chosen: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each chosen row's largest dot product with any column."""
    best = np.empty(len(chosen), np.float32)
    for start in range(0, len(chosen), 256):
        products = dots(rows, scales, chosen[start : start + 256], columns)
        for index in range(len(products)):
            top = products[index, 0]
            for lane in range(products.shape[1]):
                top = max(top, products[index, lane])
            best[start + index] = top
    return best
