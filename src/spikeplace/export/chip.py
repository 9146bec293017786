"""Speck's arithmetic: unit events, one at a time, with no time steps.

An event adds its weights to the neurons that it reaches. A potential has a floor at minus the threshold.
A neuron that reaches the threshold spikes, and the threshold is subtracted.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit

from spikeplace.export.layers import ExportedLayer


def run_chip(layers: Sequence[ExportedLayer], events: np.ndarray) -> tuple[list[np.ndarray], list[float]]:
    """Each layer's spikes in order, and its potential farthest from zero.

    Events and spikes are rows of channel, y and x. All potentials start at zero.
    """
    spikes, widest = [events], []
    for layer in layers:
        weight = np.ascontiguousarray(layer.weight.transpose(1, 2, 3, 0), np.float32)
        fired, state = _run_core(spikes[-1], weight, np.float32(layer.threshold), layer.stride, layer.size)
        side = layer.size // layer.stride
        spikes.append(np.column_stack(np.unravel_index(fired, (len(layer.weight), side, side))))
        widest.append(state)
    return spikes[1:], widest


@njit(cache=True, nogil=True)
def _run_core(
    events: np.ndarray, weight: np.ndarray, threshold: np.float32, stride: int, size: int
) -> tuple[np.ndarray, float]:
    """`weight` is [inputs, kernel, kernel, channels]. A spike is given as its neuron's flat index."""
    _, kernel, _, channels = weight.shape
    side, padding = size // stride, (kernel - 1) // 2
    potentials, widest = np.zeros((side, side, channels), np.float32), np.float32(0)
    spikes = []
    for event in range(len(events)):
        source, y, x = events[event, 0], events[event, 1] + padding, events[event, 2] + padding
        for row in range(max((y - kernel) // stride + 1, 0), min(y // stride + 1, side)):
            for column in range(max((x - kernel) // stride + 1, 0), min(x // stride + 1, side)):
                for channel in range(channels):
                    added = weight[source, y - row * stride, x - column * stride, channel]
                    potential = potentials[row, column, channel] + added
                    widest = max(widest, abs(potential))
                    while potential >= threshold:
                        potential -= threshold
                        spikes.append((channel * side + row) * side + column)
                    potentials[row, column, channel] = max(potential, -threshold)
    return np.array(spikes), float(widest)
