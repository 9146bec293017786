"""Grids of descriptors as vectors: their principal axes, and their projections at every sideways shift."""

from functools import cache

import numpy as np
from numba import njit

from spikeplace.runtime.kernels.dots import unit
from spikeplace.runtime.kernels.lanes import LANES, fma, store, total, zeros
from spikeplace.runtime.kernels.strips import WIDE, load_wide, splat_wide
from spikeplace.runtime.places.edge_images import STRAIGHT

REACH = 1 / 4  # of the image's width, that the search covers to each side
SPARE_AXES, LOBES = 32, 3
CHUNK = 512  # elements of each row at a time, which then stay in the first-level cache


def by_columns(grids: np.ndarray) -> np.ndarray:
    """Grids [..., rows, columns, channels] as vectors in which a sideways shift is a plain offset."""
    return grids.swapaxes(-3, -2).reshape(*grids.shape[:-3], -1)


def principal_axes(vectors: np.ndarray, count: int) -> np.ndarray:
    """At most `count` orthonormal rows that hold most of the vectors' energy.

    Subspace iteration from a random start, which is many times faster than a whole decomposition.
    """
    mixes = np.random.default_rng(0).standard_normal((len(vectors), count + SPARE_AXES), np.float32).T
    for _ in range(2):
        mixes = _orthonormal(mixes @ vectors @ vectors.T)
    return _orthonormal(mixes @ vectors)[:count]


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Their right singular vectors, strongest first, without those that hold only rounding errors."""
    exact = rows.astype(float)
    energies, mixes = np.linalg.eigh(exact @ exact.T)
    count = max(np.count_nonzero(energies > 1e-11 * energies[-1]), 1)
    return unit((mixes[:, ::-1][:, :count].T @ exact).astype(np.float32))


def steadiness(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """How well each row correlates between pairs of grids, at each pair's best shift. The best row has 1."""
    reach = earlier.shape[2] // 8
    shifted = (np.roll(earlier, shift, axis=2) for shift in range(-reach, reach + 1))
    products = np.array([np.einsum("nrwc,nrwc->nr", grids, later) for grids in shifted])
    best = products[products.sum(axis=2).argmax(axis=0), np.arange(len(later))]
    correlations = best.sum(axis=0) / (np.einsum("nrwc,nrwc->r", later, later) + np.float32(1e-12))
    return correlations / max(correlations.max(), 1e-6)


def project_shifts(grid: np.ndarray, basis: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The grid at each of LANES shifts, made a unit vector and projected on the basis: [axes, LANES].

    Only shifts by whole columns are computed. The others are mixes of those.
    """
    rows, columns, channels = grid.shape
    mixes = _mixes(columns)
    projected, products = _slide(by_columns(grid), rows * channels, len(mixes), basis)
    lengths = np.sqrt((mixes * (products @ mixes)).sum(axis=0)) + np.float32(1e-12)
    return projected @ (mixes / lengths) * scales[:, None]


@cache
def _mixes(columns: int) -> np.ndarray:
    """[whole shifts, LANES]: how much of each whole shift goes into each lane.

    The kernel is Lanczos's. A linear one would blur the grid, and so flatter places that fit less well.
    """
    reach = int(np.ceil(REACH * columns))
    away = np.arange(-reach, reach + 1)[:, None] - (np.arange(LANES) - STRAIGHT) * REACH * columns / STRAIGHT
    return (np.sinc(away) * np.sinc(away / LOBES) * (np.abs(away) < LOBES)).round(6).astype(np.float32)


@njit(cache=True, nogil=True)
def _slide(vector: np.ndarray, column: int, shifts: int, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each whole shift's dot products with the basis [axes, shifts], and with each other [shifts, shifts].

    `column` is the number of elements in one.
    """
    length, axes, elements = len(vector), len(basis), basis.ravel()
    rows, padded = zeros(4 * CHUNK), zeros(length + CHUNK + (shifts - 1) * column)
    padded[shifts // 2 * column :][:length] = vector
    sums, out = zeros(4 * shifts * WIDE), np.empty((axes + shifts + 3) * shifts, np.float32)
    for first in range(0, axes + shifts, 4):  # four rows share each load of the vector
        for start in range(0, length, CHUNK):
            count = min(CHUNK, length - start)
            for row in range(min(4, axes + shifts - first)):
                if first + row < axes:
                    _copy(elements, (first + row) * length + start, count, rows, row * CHUNK)
                else:
                    _copy(padded, (first + row - axes) * column + start, count, rows, row * CHUNK)
            for shift in range(shifts):
                _add_products(rows, padded, shift * column + start, sums, shift * WIDE, shifts * WIDE)
        for index in range(4 * shifts):
            out[first * shifts + index] = total(load_wide(sums, index * WIDE))
            store(sums, index * WIDE, splat_wide(0))
    products = out.reshape(-1, shifts)
    return products[:axes], products[axes : axes + shifts]


@njit(inline="always")
def _add_products(
    rows: np.ndarray, vector: np.ndarray, start: int, sums: np.ndarray, at: int, pitch: int
) -> None:
    """Add the lanes of four rows, times the vector from `start` on, to their sums."""
    a, b, c, d = (
        load_wide(sums, at),
        load_wide(sums, at + pitch),
        load_wide(sums, at + 2 * pitch),
        load_wide(sums, at + 3 * pitch),
    )
    for offset in range(0, CHUNK, WIDE):
        x = load_wide(vector, start + offset)
        a, b = fma(load_wide(rows, offset), x, a), fma(load_wide(rows, CHUNK + offset), x, b)
        c, d = fma(load_wide(rows, 2 * CHUNK + offset), x, c), fma(load_wide(rows, 3 * CHUNK + offset), x, d)
    for row, lanes in enumerate((a, b, c, d)):
        store(sums, at + row * pitch, lanes)


@njit(inline="always")
def _copy(source: np.ndarray, start: int, count: int, target: np.ndarray, to: int) -> None:
    """Fill a chunk with `count` elements, and then zeros. Numba's own slice assignment is not vectorised."""
    for element in range(count):
        target[np.uint64(to + element)] = source[np.uint64(start + element)]
    for element in range(count, CHUNK):
        target[np.uint64(to + element)] = 0
