"""The paper's spiking layers, event by event.

The time filters are linear and nothing resets, so each neuron is finished for all steps at once
from the *changes* of its inputs. Spikes flip far more rarely than they are on.

The work goes tile by tile. A tile is the 2x2 pixels that are pooled together, in one block of LANES
channels. Its input over all steps fits the first-level cache, and the block's weights the second.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from spikeplace.core.samples import ENTRY, NOTHING
from spikeplace.core.settings import MEMBRANE_DECAY, SYNAPSE_DECAY
from spikeplace.runtime.kernels import strips
from spikeplace.runtime.kernels.lanes import (
    LANES,
    above,
    add,
    aligned,
    divide,
    fma,
    load,
    lowest_bit,
    maximum,
    multiply,
    padded,
    splat,
    store,
    subtract,
    where_above,
    zeros,
)
from spikeplace.runtime.kernels.sparse import project
from spikeplace.runtime.kernels.strips import STRIP

_GAIN = (1 - SYNAPSE_DECAY) * (1 - MEMBRANE_DECAY)
_TILE = 4 * LANES
_TAP = np.dtype([("drive", "<i4"), ("weight", "<i4"), ("value", "<f4")])


def filter_matrix(steps: int) -> np.ndarray:
    """K such that P[t] = sum over s of K[t, s] x[s]."""
    lag = np.subtract.outer(np.arange(steps), np.arange(steps)).clip(min=0)
    return _GAIN * (MEMBRANE_DECAY**lag - SYNAPSE_DECAY**lag) / (MEMBRANE_DECAY - SYNAPSE_DECAY)


def for_flips(basis: np.ndarray) -> np.ndarray:
    """The weights [steps, rank] that give from flips what `basis` gives from the spikes themselves."""
    return np.ascontiguousarray(np.cumsum(basis[::-1], axis=0)[::-1], np.float32)


class PaperLayer(NamedTuple):
    weights: np.ndarray  # [blocks, inputs, kernel, 1 + kernel + 1, LANES]; see `pack_layers`
    thresholds: np.ndarray  # [blocks, LANES]: minus the bias
    size: int  # of its input
    steps: int  # how many of its output steps can still reach the readout
    takes_flips: bool  # the first layer takes the input itself


class Trace(NamedTuple):
    """What training notes of each span of a few steps, as [blocks, height, width, spans, LANES]."""

    slopes: np.ndarray  # the pooled neuron's surrogate slope, 1 / (1 + sharpness |U|)^2, summed over the span
    winners: np.ndarray  # uint8: the pixel of its tile that has the highest potential in the span's middle
    middles: np.ndarray  # [spans]: steps
    lasts: np.ndarray
    sharpness: float


def pack_layers(convolutions: list[tuple[np.ndarray, np.ndarray]], size: int, steps: int) -> list[PaperLayer]:
    """Lay out weights [outputs, inputs, kernel, kernel] and biases for the kernels.

    A filter's row is reversed and given a zero at each end. Any two neighbours in it are then the weights
    from one input to the left and the right pixel of a tile.
    """
    layers = []
    for depth, (weight, bias) in enumerate(convolutions):
        spare, (inputs, kernel, _) = padded(len(bias)) - len(bias), weight.shape[1:]
        blocks = np.pad(weight, [(0, spare), (0, 0), (0, 0), (0, 0)]).reshape(-1, LANES, *weight.shape[1:])
        weights = aligned((len(blocks), inputs, kernel, kernel + 2, LANES))
        np.multiply(np.moveaxis(blocks[..., ::-1], 1, -1), _GAIN, out=weights[:, :, :, 1:-1])
        thresholds = np.pad(-bias, (0, spare), constant_values=1).astype(np.float32).reshape(-1, LANES)
        reaching = max(steps - (len(convolutions) - depth), 1)  # each later filter delays by one step
        layers.append(PaperLayer(weights, thresholds, size >> depth, reaching, depth > 0))
    return layers


@njit(cache=True, nogil=True)
def _taps_by_pixel(entries: np.ndarray, layer: PaperLayer) -> tuple[np.ndarray, np.ndarray]:
    """Sort entries by pixel, as offsets into the drive and the weights. Also where each pixel starts."""
    size, per_input = layer.size, layer.weights[0, 0].size
    starts = np.zeros(size * size + 2, np.int32)
    for entry in entries:
        starts[entry.y * size + entry.x + 2] += entry.step < layer.steps - 1
    for pixel in range(2, len(starts)):
        starts[pixel] += starts[pixel - 1]
    taps = np.empty(starts[-1], _TAP)
    for entry in entries:
        if entry.step < layer.steps - 1:
            cursor = entry.y * size + entry.x + 1
            tap = taps[starts[cursor]]
            tap.drive = entry.step * _TILE
            tap.weight = entry.channel * per_input - entry.x * LANES
            tap.value = entry.value
            starts[cursor] += 1
    return taps, starts


@njit(cache=True, nogil=True, inline="always")
def _gather(
    weights: np.ndarray, size: int, taps: np.ndarray, starts: np.ndarray, y: int, x: int, drive: np.ndarray
) -> None:
    """Add to `drive` [steps, 2, 2, LANES] all that reaches the tile whose first pixel is (y, x)."""
    kernel = weights.shape[1]
    half, per_row = kernel // 2, (kernel + 2) * LANES
    left, right = max(x - half, 0), min(x + half + 2, size)
    for row in range(max(y - half, 0), min(y + half + 2, size)):
        down = row - y + half  # the filter's row for the upper pixels; the lower ones use the row before
        base = down * per_row + (x + half + 1) * LANES
        for index in range(np.uint32(starts[row * size + left]), np.uint32(starts[row * size + right])):
            tap = taps[index]
            at, start, value = tap.drive, base + tap.weight, splat(tap.value)
            for lower in range(2):
                if 0 <= down - lower < kernel:
                    for side in range(2):
                        into = at + (2 * lower + side) * LANES
                        weight = load(weights, start - lower * per_row + side * LANES)
                        store(drive, into, fma(value, weight, load(drive, into)))


@njit(cache=True, nogil=True, inline="always")
def _step(state: tuple, takes_flips: bool, drive: np.ndarray, at: int, keep: bool) -> tuple:
    """One pixel's neurons, a step later. The membrane is W * P, less the bias.

    Their drive is cleared, or with `keep` replaced by this step's membrane.
    """
    current, synapse, membrane = state
    current = add(current, strips.load(drive, at)) if takes_flips else strips.load(drive, at)
    store(drive, at, membrane if keep else strips.splat(0))
    synapse = fma(strips.splat(SYNAPSE_DECAY), synapse, current)
    return current, synapse, fma(strips.splat(MEMBRANE_DECAY), membrane, synapse)


@njit(cache=True, nogil=True, inline="always")
def _run_strip(
    layer: PaperLayer, threshold: object, drive: np.ndarray, lane: int, changes: np.ndarray, keep: bool
) -> np.uint64:
    """Run a strip of a tile's channels. Lists the steps at which their spikes change, and gives how many."""
    flips = layer.takes_flips
    a = b = c = d = (strips.splat(0), strips.splat(0), strips.splat(0))
    before, changed = 0, np.uint64(0)
    for step in range(layer.steps):
        spikes = above(maximum(maximum(a[2], b[2]), maximum(c[2], d[2])), threshold)
        changes[changed, 0], changes[changed, 1] = step, spikes
        changed, before = changed + np.uint64(spikes != before), spikes
        at = step * _TILE + lane
        a, b = _step(a, flips, drive, at, keep), _step(b, flips, drive, at + LANES, keep)
        c, d = _step(c, flips, drive, at + 2 * LANES, keep), _step(d, flips, drive, at + 3 * LANES, keep)
    return changed


@njit(cache=True, nogil=True)
def run(layer: PaperLayer, entries: np.ndarray, trace: Trace | None = None) -> np.ndarray:
    """The layer's flips: entries of +1 where a pooled neuron starts to spike, and -1 where it stops."""
    taps, starts = _taps_by_pixel(entries, layer)
    drive, changes = zeros(layer.steps * _TILE), np.empty((layer.steps + 1, 2), np.int64)
    flips, count, most = np.empty(0, ENTRY), 0, layer.size // 2 * LANES * layer.steps
    for block, y in np.ndindex(len(layer.weights), layer.size // 2):
        if count + most > len(flips):
            flips, earlier = np.empty(2 * (count + most), ENTRY), flips
            flips.view(np.int64)[:count] = earlier.view(np.int64)[:count]
        count = _row_of_tiles(layer, taps, starts, block, y, drive, changes, flips, count, trace)
    return flips[:count]


# It makes no array, so it is spared the time of counting references.
@njit(cache=True, nogil=True, _nrt=False)  # type: ignore[call-overload]
def _row_of_tiles(
    layer: PaperLayer,
    taps: np.ndarray,
    starts: np.ndarray,
    block: int,
    y: int,
    drive: np.ndarray,
    changes: np.ndarray,
    flips: np.ndarray,
    count: int,
    trace: Trace | None,
) -> int:
    """Add their flips after the first `count`, and give the new count."""
    side = layer.size // 2
    for x in range(side):
        _gather(layer.weights[block], layer.size, taps, starts, 2 * y, 2 * x, drive)

        for lane in range(0, LANES, STRIP):
            channel = block * LANES + lane
            threshold = strips.load(layer.thresholds, channel)
            changed = _run_strip(layer, threshold, drive, lane, changes, trace is not None)
            count = _add_flips(changes, changed, y, x, channel, flips, count)
            if trace is not None:
                _note(trace, (block * side + y) * side + x, lane, drive, threshold)
    return count


@njit(cache=True, nogil=True, inline="always")
def _note(trace: Trace, tile: int, lane: int, membranes: np.ndarray, threshold: object) -> None:
    """Fill a strip's part of the trace from its tile's membranes [steps, 2, 2, LANES], and clear those."""
    for span in range(len(trace.lasts)):
        slope, noted = strips.splat(0), (tile * len(trace.lasts) + span) * LANES + lane
        for step in range(trace.lasts[span - 1] + 1 if span else 0, trace.lasts[span] + 1):
            at = step * _TILE + lane
            a, b = strips.load(membranes, at), strips.load(membranes, at + LANES)
            c, d = strips.load(membranes, at + 2 * LANES), strips.load(membranes, at + 3 * LANES)
            for pixel in range(4):
                store(membranes, at + pixel * LANES, strips.splat(0))
            upper, lower = maximum(a, b), maximum(c, d)
            pooled = maximum(upper, lower)
            distance = maximum(subtract(pooled, threshold), subtract(threshold, pooled))
            root = fma(strips.splat(trace.sharpness), distance, strips.splat(1))
            slope = add(slope, divide(strips.splat(1), multiply(root, root)))
            if step == trace.middles[span]:
                left, right = (
                    where_above(b, a, strips.splat(1), strips.splat(0)),
                    where_above(d, c, strips.splat(3), strips.splat(2)),
                )
                store(trace.winners, noted, where_above(lower, upper, right, left))
        store(trace.slopes, noted, slope)


@njit(cache=True, nogil=True, inline="always")
def _add_flips(
    changes: np.ndarray, changed: np.uint64, y: int, x: int, channel: int, flips: np.ndarray, count: int
) -> int:
    before = np.int64(0)
    for index in range(changed):
        step, spikes = changes[index, 0], changes[index, 1]
        lanes, before = spikes ^ before, spikes
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            flip = flips[count]
            flip.step, flip.y, flip.x, flip.channel = step, y, x, channel + lane
            flip.value = 2 * (spikes >> lane & 1) - 1
            count += 1
    return count


class PaperLayers:
    """From a sample's entries to the last layer's filtered spikes at the last step, and no counts."""

    def __init__(self, convolutions: list[tuple[np.ndarray, np.ndarray]], size: int, steps: int) -> None:
        self._layers = pack_layers(convolutions, size, steps)
        self._last_step = for_flips(filter_matrix(steps)[-1:].T)
        size >>= len(convolutions)
        self._shape = (1, size, size, len(convolutions[-1][1]))

    def __call__(self, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for layer in self._layers:
            entries = run(layer, entries)
        out = np.zeros(self._shape, np.float32)
        project(entries, self._last_step, out)
        return out.ravel(), NOTHING
