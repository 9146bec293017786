"""Arithmetic on sparse tensors that both spiking encoders and training share."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from spikeplace.core.settings import Binning
from spikeplace.runtime.kernels.lanes import add_row, aligned, padded


@njit(cache=True, nogil=True)
def project(entries: np.ndarray, basis: np.ndarray, out: np.ndarray) -> None:
    """Add entries to out [rank, height, width, channels], weighted over time by basis [steps, rank]."""
    for entry in entries:
        for rank in range(basis.shape[1]):
            out[rank, entry.y, entry.x, entry.channel] += entry.value * basis[entry.step, rank]


@njit(cache=True, nogil=True)
def summed(entries: np.ndarray, size: int) -> np.ndarray:
    """A sample as one image [size, size], summed over its steps and polarities."""
    image = np.zeros((size, size), np.float32)
    for entry in entries:
        image[entry.y, entry.x] += entry.value
    return image


@njit(cache=True, nogil=True)
def _scatter(entries: np.ndarray, out: np.ndarray) -> None:
    for entry in entries:
        out[entry.step, entry.y, entry.x, entry.channel] = entry.value


def dense(samples: Sequence[np.ndarray], binning: Binning, basis: np.ndarray | None = None) -> np.ndarray:
    """Samples' entries as [batch, steps, size, size, 2], or with the steps projected on a basis."""
    steps = binning.steps if basis is None else basis.shape[1]
    out = np.zeros((len(samples), steps, binning.size, binning.size, 2), np.float32)
    for entries, frames in zip(samples, out, strict=True):
        if basis is None:
            _scatter(entries, frames)
        else:
            project(entries, basis, frames)
    return out


@njit(cache=True, nogil=True)
def _add_rows(inputs: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    active = np.empty(len(inputs) + 1, np.int32)
    count = 0
    for index in range(len(inputs)):
        active[count] = index
        count += inputs[index] != 0
    width = rows.shape[1]
    for index in active[:count]:
        add_row(out, 0, rows, index * width, inputs[index], width)


class SparseLinear:
    """inputs @ weight + bias, reading only the rows of non-zero inputs."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray) -> None:
        self._outputs = len(bias)
        self._rows = aligned((len(weight), padded(self._outputs)))
        self._rows[:, : self._outputs] = weight
        self._bias = np.zeros(padded(self._outputs), np.float32)
        self._bias[: self._outputs] = bias

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        out = self._bias.copy()
        _add_rows(inputs, self._rows, out)
        return out[: self._outputs]
