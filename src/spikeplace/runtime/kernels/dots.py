"""Dot products with rows that are kept in 8 bits."""

import numpy as np
from numba import njit

from spikeplace.runtime.kernels.lanes import LANES, fma, load, splat, store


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

    out, pair = np.empty((len(chosen) + 1, LANES), np.float32), np.empty((2, length), np.float32)
    for index in range(0, len(chosen), 2):  # two rows share each load of the columns
        for side in range(2):
            row = chosen[min(index + side, len(chosen) - 1)]
            for element in range(length):
                pair[side, element] = np.float32(rows[row, element]) * scales[row]
        first, second = splat(0), splat(0)
        for element in range(length):
            lanes = load(columns, element * LANES)
            first, second = (
                fma(splat(pair[0, element]), lanes, first),
                fma(splat(pair[1, element]), lanes, second),
            )
        store(out, index * LANES, first)
        store(out, (index + 1) * LANES, second)
    return out[: len(chosen)]


@njit(cache=True, nogil=True, fastmath=True)
def best_dots(rows: np.ndarray, scales: np.ndarray, chosen: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each chosen row's largest dot product with any column."""
    best = np.empty(len(chosen), np.float32)
    for start in range(0, len(chosen), 256):
        for index, products in enumerate(dots(rows, scales, chosen[start : start + 256], columns)):
            top = products[0]
            for lane in range(len(products)):
                top = max(top, products[lane])
            best[start + index] = top
    return best
