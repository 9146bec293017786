"""The paper's layers on sparse samples, trained without stepping back through time.

The forward pass is the runtime's, and exact. The backward pass makes two approximations. The filter matrix
K is cut to a low rank, K = A B', so that each convolution handles a few frames instead of one for every
step. And the sum over t goes in spans of a few steps, over which A, B and the winners of the pooling
hardly change:

    frames[r] = sum over s of B[s, r] x[s]                            saved by the forward pass
    dL/dS[t]  = sum over r of B_next[t, r] dL/dframes_next[r]
    dL/dU[q]  = sum over t of A[t, q] dS/dU[t] dL/dS[t]               then an ordinary convolution's backward
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv_transpose2d, pad

from spikeplace.core.settings import Binning
from spikeplace.model.gradients import Factors, to_potentials, to_weights
from spikeplace.model.neurons import FILTERED_SHARPNESS
from spikeplace.runtime.encoders.paper_layers import (
    PaperLayer,
    Trace,
    filter_matrix,
    for_flips,
    pack_layers,
    run,
)
from spikeplace.runtime.kernels.lanes import LANES, padded
from spikeplace.runtime.kernels.sparse import project

RANK = 2
SPANS = 10
SPIKE_GROWTH = 1.5


@cache
def factorise(steps: int, depth: int, rank: int) -> list[Factors]:
    """Each layer's factors, most accurate at the steps that matter most.

    Potentials and spikes grow over a sample, but a late one has little time to reach the readout. K is
    weighted by both before its SVD is cut, which makes rank 2 as accurate as rank 4 is without weights.
    """
    matrix, growth = filter_matrix(steps), np.arange(1, steps + 1) / steps
    outputs, reach = matrix[-1:].T, matrix[-1]
    factors: list[Factors] = []
    for layer in reversed(range(depth)):
        columns = growth[:, None] ** (SPIKE_GROWTH if layer else 0)
        axes = np.linalg.svd((reach * growth)[:, None] * matrix * columns.T)[2][:rank].T
        parts = axes / columns, matrix @ (axes * columns), outputs
        factors.insert(0, Factors(*(np.ascontiguousarray(part, np.float32) for part in parts)))
        outputs, reach = parts[0], reach @ matrix
    return factors


def _empty_traces(layer: PaperLayer, batch: int) -> list[Trace]:
    spans = np.array_split(np.arange(layer.steps), min(SPANS, layer.steps))
    middles, lasts = np.array([(span[len(span) // 2], span[-1]) for span in spans]).T.copy()
    shape = batch, len(layer.thresholds), layer.size // 2, layer.size // 2, len(spans), LANES
    arrays = zip(np.empty(shape, np.float32), np.empty(shape, np.uint8), strict=True)
    return [Trace(slopes, winners, middles, lasts, FILTERED_SHARPNESS) for slopes, winners in arrays]


def _on_threads(work: Callable[[int], Any], count: int) -> list[Any]:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(work, range(count)))


class LowRankLayers(torch.autograd.Function):
    """From samples and each layer's weight and bias, to what `FilteredModule.layers` gives."""

    @staticmethod
    def forward(
        ctx: Any, samples: Sequence[np.ndarray], binning: Binning, *parameters: Tensor
    ) -> tuple[Tensor, Tensor]:
        arrays = [parameter.detach().numpy() for parameter in parameters]
        layers = pack_layers(list(zip(arrays[::2], arrays[1::2], strict=True)), binning.size, binning.steps)
        factors = factorise(binning.steps, len(layers), RANK)
        bases = [factors[0].inputs, *(for_flips(f.outputs) for f in factors)]
        frames = [  # [batch, rank, h, w, channels] before each layer, and after the last
            np.zeros((len(samples), basis.shape[1], *[binning.size >> depth] * 2, channels), np.float32)
            for depth, (basis, channels) in enumerate(zip(bases, [2, *map(len, arrays[1::2])], strict=True))
        ]
        traces = [_empty_traces(layer, len(samples)) for layer in layers]

        def flip_rates(index: int) -> list[float]:
            entries, rates = samples[index], []
            project(entries, bases[0], frames[0][index])
            for depth, layer in enumerate(layers, 1):
                entries = run(layer, entries, traces[depth - 1][index])
                project(entries, bases[depth], frames[depth][index])
                rates.append(len(entries) / frames[depth][index, 0].size)
            return rates

        rates = torch.tensor(_on_threads(flip_rates, len(samples))).mean(dim=0)
        ctx.layers = list(zip(factors, frames, traces, strict=False))
        out = torch.from_numpy(frames[-1])
        ctx.dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else out.dtype
        ctx.save_for_backward(*parameters[::2])
        return out[:, 0], rates

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor | None, ...]:
        upstream = outputs[0][:, None]  # [batch, next rank, h, w, channels]
        gradients: list[Tensor] = []
        for depth, weight in reversed(list(enumerate(ctx.saved_tensors))):
            factors, frames, traces = ctx.layers[depth]
            per_spike = float(outputs[1][depth]) / (upstream[:, 0].numel() * len(factors.inputs))
            potentials = torch.empty(*frames.shape[:-1], len(weight), dtype=ctx.dtype) if depth else None
            gradients[:0] = _layer_backward(factors, frames, traces, weight, upstream, per_spike, potentials)
            if potentials is not None:
                maps = potentials.flatten(0, 1).permute(0, 3, 1, 2)
                inputs = conv_transpose2d(maps, weight.to(ctx.dtype), padding=weight.shape[2] // 2)
                upstream = inputs.permute(0, 2, 3, 1).unflatten(0, frames.shape[:2])
        return None, None, *gradients


def _layer_backward(
    factors: Factors,
    frames: np.ndarray,
    traces: list[Trace],
    weight: Tensor,
    upstream: Tensor,
    per_spike: float,
    potentials: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """The gradients of the weight and the bias. Fills `potentials` with dL/dU, if a layer before needs it."""
    channels, width = len(weight), padded(len(weight))

    def of_sample(index: int) -> tuple[np.ndarray, np.ndarray]:
        given = pad(upstream[index].float(), (0, width - channels)).contiguous().numpy()
        out = torch.empty(*frames.shape[1:-1], width)
        bias = to_potentials(traces[index], factors, given, per_spike, out.numpy())
        if potentials is not None:
            potentials[index] = out[..., :channels]
        return to_weights(frames[index], out.numpy(), weight.shape[2]), bias

    parts = zip(*_on_threads(of_sample, len(frames)), strict=True)
    weights, bias = (torch.from_numpy(reduce(np.add, each)[..., :channels].copy()) for each in parts)
    return torch.empty_like(weight).copy_(weights.permute(3, 0, 1, 2)), bias
