"""Planar poses (x, y, yaw) as seen from each other, and sparse derivatives of that."""

import numpy as np
from scipy import sparse

from spikeplace.core.poses import wrapped

Term = tuple[np.ndarray | int, np.ndarray | int, np.ndarray | float]
"""Rows, columns and derivatives, each an array or one number for all."""


def between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The steps (forward, left, turn) from some poses [..., 3] to others."""
    shift = (end[..., :2] - start[..., :2]) @ [1, 1j] * np.exp(-1j * start[..., 2])
    return np.stack([shift.real, shift.imag, wrapped(end[..., 2] - start[..., 2])], axis=-1)


def after(start: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Where these steps lead."""
    shift = step[..., :2] @ [1, 1j] * np.exp(1j * start[..., 2])
    return start[..., :3] + np.stack(np.broadcast_arrays(shift.real, shift.imag, step[..., 2]), axis=-1)


def summed(steps: np.ndarray) -> np.ndarray:
    """The poses [n + 1, 3] that steps lead through, from the origin."""
    yaw = np.r_[0, np.cumsum(steps[:, 2])]
    path = np.r_[0, np.cumsum(steps[:, :2] @ [1, 1j] * np.exp(1j * yaw[:-1]))]
    return np.column_stack([path.real, path.imag, yaw])


def length(steps: np.ndarray) -> np.ndarray:
    return np.hypot(steps[..., 0], steps[..., 1])


def step_terms(
    rows: np.ndarray, start: np.ndarray, end: np.ndarray, steps: np.ndarray, into_step: np.ndarray
) -> list[Term]:
    """The derivatives of `between`. `rows`, `start` and `end` number the x of each step and of its poses.

    `into_step` is the complex factor that takes a shift in the room into the step's frame.
    """
    cos, sin = into_step.real, into_step.imag
    terms: list[Term] = [(rows, start + 2, steps[:, 1]), (rows + 1, start + 2, -steps[:, 0])]
    for pose, sign in ((start, -1), (end, 1)):
        terms += [(rows, pose, sign * cos), (rows, pose + 1, -sign * sin), (rows + 2, pose + 2, sign)]
        terms += [(rows + 1, pose, sign * sin), (rows + 1, pose + 1, sign * cos)]
    return terms


def jacobian(terms: list[Term], weights: np.ndarray, width: int) -> sparse.csr_array:
    """With a weight for each row."""
    rows, columns, values = map(
        np.concatenate, zip(*(np.broadcast_arrays(*term) for term in terms), strict=True)
    )
    return sparse.csr_array((values * weights[rows], (rows, columns)), shape=(len(weights), width))
