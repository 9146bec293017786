"""How alike the first view of each pair is to the second view of every pair, with gradients."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn.functional import normalize

SEARCHED = 0.15  # of the image's width, to each side


def similarities(grids: Tensor) -> Tensor:
    """The cosines [pairs, pairs] of grids [2 x pairs, channels, rows, columns], at their best shift."""
    columns = torch.arange(grids.shape[3], device=grids.device)
    reach = round(SEARCHED * len(columns))
    shifts = torch.arange(-reach, reach + 1, device=grids.device)
    diagonals = (columns[:, None, None] - columns[:, None] == shifts).flatten(0, 1).float()
    first, second = normalize(grids.flatten(1)).view(len(grids) // 2, 2, -1, len(columns)).unbind(1)
    return (torch.einsum("adv,bdw->abvw", first, second).flatten(2) @ diagonals).float().amax(dim=2)


def similarities_compiled(grids: Tensor) -> Tensor:
    """The same on a CPU. It multiplies only at the shifts that are searched, and back only at the best."""
    return _Compiled.apply(grids)


class _Compiled(torch.autograd.Function):
    """Each row is followed by zeros, so that a sideways shift of a grid is a shift of its flat vector."""

    @staticmethod
    def forward(ctx: Any, grids: Tensor) -> Tensor:
        reach, rows = round(SEARCHED * grids.shape[3]), grids.detach().flatten(1, 2)
        lengths = rows.flatten(1).norm(dim=1).clamp(min=1e-12).numpy()
        spaced = np.zeros((len(rows), rows.shape[1] + 2, rows.shape[2] + reach), np.float32)
        np.divide(rows.numpy(), lengths[:, None, None], out=spaced[:, 1:-1, : rows.shape[2]])
        cosines, shifts = _best_shifts(spaced.reshape(len(rows), -1), reach)
        ctx.kept = spaced, lengths, cosines, shifts, grids.shape
        return torch.tensor(cosines)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        spaced, lengths, cosines, shifts, shape = ctx.kept
        weights, reach = gradients[0].contiguous().numpy(), spaced.shape[2] - shape[3]
        sums = _gradients(spaced.reshape(len(spaced), -1), reach, cosines, shifts, weights)
        sums = sums.reshape(spaced.shape)[:, 1:-1, : shape[3]] / lengths[:, None, None]
        return torch.from_numpy(sums).view(shape)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _best_shifts(units: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    pairs, length = len(units) // 2, units.shape[1] - 2 * reach
    cosines, shifts = np.empty((pairs, pairs), np.float32), np.empty((pairs, pairs), np.int64)
    for a in range(pairs):
        for b in range(pairs):
            for shift in range(2 * reach + 1):
                first, second, dot = units[2 * a, reach:], units[2 * b + 1, shift:], np.float32(0)
                for index in range(length):
                    dot += first[index] * second[index]
                if shift == 0 or dot > cosines[a, b]:
                    cosines[a, b], shifts[a, b] = dot, shift
    return cosines, shifts


@njit(cache=True, nogil=True, fastmath={"contract"})
def _gradients(
    units: np.ndarray, reach: int, cosines: np.ndarray, shifts: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Times each grid's length. Of a cosine c of unit vectors u and v, that is v - c u for u's grid."""
    sums, length = np.zeros(units.shape, np.float32), units.shape[1] - 2 * reach
    for view in range(len(units)):
        own, into, along = units[view, reach:], sums[view, reach:], np.float32(0)
        for other in range(1 - view % 2, len(units), 2):
            at = (other // 2, view // 2) if view % 2 else (view // 2, other // 2)
            shifted, weight = units[other, 2 * reach - shifts[at] if view % 2 else shifts[at] :], weights[at]
            along += weight * cosines[at]
            for index in range(length):
                into[index] += weight * shifted[index]
        for index in range(length):
            into[index] -= along * own[index]
    return sums
