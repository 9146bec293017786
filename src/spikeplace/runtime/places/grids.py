"""Grids of descriptors as vectors: their principal axes, and their projections at every sideways shift."""

from functools import cache

import numpy as np
from numba import njit

from spikeplace.runtime.kernels.lanes import LANES, add, fma, load, splat, store, zeros
from spikeplace.runtime.places.edge_images import STRAIGHT

REACH = 1 / 4  # of the image's width, that the search covers to each side
SPARE_AXES = 32


def by_columns(grids: np.ndarray) -> np.ndarray:
    """Grids [..., rows, columns, channels] as vectors in which a sideways shift is a plain offset."""
    return grids.swapaxes(-3, -2).reshape(*grids.shape[:-3], -1)


def principal_axes(vectors: np.ndarray, count: int) -> np.ndarray:
    """At most `count` orthonormal rows that hold most of the vectors' energy.

    Subspace iteration from a random start, which is many times faster than a whole decomposition.
    """
    mixes = np.random.default_rng(0).standard_normal((len(vectors), count + SPARE_AXES), np.float32)
    for _ in range(2):
        mixes = np.linalg.qr(vectors @ (vectors.T @ mixes))[0]
    return np.linalg.svd(mixes.T @ vectors, full_matrices=False)[2][:count]


def project_shifts(grid: np.ndarray, basis: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The grid at each of LANES shifts, made a unit vector and projected on the basis: [axes, LANES].

    Only shifts by whole columns are computed. The others are linear mixes of those.
    """
    rows, columns, channels = grid.shape
    mixes = _mixes(columns)
    projected, products = _slide(by_columns(grid), rows * channels, len(mixes), basis)
    lengths = np.sqrt((mixes * (products @ mixes)).sum(axis=0)) + np.float32(1e-12)
    return projected @ (mixes / lengths) * scales[:, None]


@cache
def _mixes(columns: int) -> np.ndarray:
    """[whole shifts, LANES]: how much of each whole shift goes into each lane."""
    reach = int(np.ceil(REACH * columns))
    lanes = (np.arange(LANES) - STRAIGHT) * REACH * columns / STRAIGHT
    return (1 - np.abs(np.arange(-reach, reach + 1)[:, None] - lanes)).clip(min=0).astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _slide(vector: np.ndarray, column: int, shifts: int, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each whole shift's dot products with the basis [axes, shifts], and with each other [shifts, shifts].

    `column` is the number of elements in one. The vector's length is a multiple of 2 LANES.
    """
    length, row, lanes = len(vector), zeros(len(vector)), zeros(LANES)
    padded = zeros(length + (shifts - 1) * column)
    padded[shifts // 2 * column :][:length] = vector
    out = np.empty((len(basis) + shifts, shifts), np.float32)
    for index in range(len(out)):
        if index < len(basis):
            axis = basis[index]
            for element in range(len(axis)):
                row[element] = axis[element]
        else:
            shifted = padded[(index - len(basis)) * column :]
            for element in range(len(row)):
                row[element] = shifted[element]
        for shift in range(shifts):
            even, odd, start = splat(0), splat(0), shift * column
            for at in range(0, length, 2 * LANES):
                even = fma(load(row, at), load(padded, start + at), even)
                odd = fma(load(row, at + LANES), load(padded, start + at + LANES), odd)
            store(lanes, 0, add(even, odd))
            out[index, shift] = lanes.sum()
    return out[: len(basis)], out[len(basis) :]
