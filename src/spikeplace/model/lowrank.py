"""The paper's layers, trained without stepping back through time.

The forward pass is exact. In the backward pass the filter matrix K is cut to a low rank, K = A B',
so that each convolution handles a few frames instead of one for every step:

    frames[r]   = sum over s of B[s, r] x[s]                      saved by the forward pass
    gates[r, q] = sum over t of B_next[t, r] A[t, q] dS/dU[t]     likewise, for each pooled neuron
    dL/dU[q]    = sum over r of gates[r, q] dL/dframes_next[r]    then an ordinary convolution's backward

The forward pass is event-driven for sparse samples, and dense for tensors (a GPU).
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, max_pool2d, max_unpool2d

from spikeplace.core.settings import Binning
from spikeplace.model.gates import run_with_gates
from spikeplace.model.neurons import FILTERED_SHARPNESS, surrogate
from spikeplace.runtime.encoders.paper_layers import filter_matrix, for_flips, pack_layers
from spikeplace.runtime.kernels.lanes import padded
from spikeplace.runtime.kernels.sparse import project

RANK = 2
SPIKE_GROWTH = 1.5


class Factors(NamedTuple):
    inputs: np.ndarray  # B [steps, rank]
    outputs: np.ndarray  # B of the next layer [steps, next rank]
    pairs: np.ndarray  # [next rank, rank + 1, steps]: B_next x A, and last B_next alone, for the bias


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
        inputs = axes / columns
        pairs = np.einsum("tr,tq->rqt", outputs, np.column_stack([matrix @ (axes * columns), np.ones(steps)]))
        factors.insert(0, Factors(*(np.ascontiguousarray(a, np.float32) for a in (inputs, outputs, pairs))))
        outputs, reach = inputs, reach @ matrix
    return factors


WeightsAndBiases = list[tuple[Tensor, Tensor]]
Saved = tuple[list[Tensor], list[Tensor]]
"""Frames [batch, rank, h, w, channels] before each layer and after the last, and each layer's gates
[batch, h / 2, w / 2, next rank, rank + 1, 4 pooled neurons, channels]."""


def _dense_forward(samples: Tensor, layers: WeightsAndBiases, factors: list[Factors]) -> Saved:
    def over_time(matrix: np.ndarray, x: Tensor) -> Tensor:
        return (torch.as_tensor(matrix).to(x) @ x.flatten(2)).unflatten(2, x.shape[2:])

    x, frames, gates = samples, [over_time(factors[0].inputs.T, samples)], []
    for (weight, bias), (_, outputs, pairs) in zip(layers, factors, strict=True):
        filtered = over_time(filter_matrix(x.shape[1]), x).flatten(0, 1).permute(0, 3, 1, 2)
        potentials, winners = max_pool2d(
            conv2d(filtered, weight, bias, padding="same"), 2, return_indices=True
        )
        slopes = max_unpool2d(surrogate(potentials, FILTERED_SHARPNESS), winners, (2, 2))
        slopes = slopes.unflatten(0, x.shape[:2]).unflatten(4, (-1, 2)).unflatten(3, (-1, 2))
        gates.append(
            torch.einsum("rqt,btcyixj->byxrqijc", torch.as_tensor(pairs).to(x), slopes).flatten(5, 6)
        )
        x = (potentials > 0).to(x.dtype).permute(0, 2, 3, 1).unflatten(0, x.shape[:2])
        frames.append(over_time(outputs.T, x))
    return frames, gates


def _sparse_forward(
    samples: Sequence[np.ndarray], binning: Binning, layers: WeightsAndBiases, factors: list[Factors]
) -> Saved:
    packed = pack_layers(
        [(w.detach().numpy(), b.detach().numpy()) for w, b in layers], binning.size, binning.steps
    )
    bases = [factors[0].inputs, *(for_flips(f.outputs) for f in factors)]
    channels = [2, *(len(bias) for _, bias in layers)]
    batch, sizes = len(samples), [binning.size >> depth for depth in range(len(channels))]
    frames = [
        np.zeros((batch, b.shape[1], n, n, c), np.float32)
        for b, n, c in zip(bases, sizes, channels, strict=True)
    ]
    gates = [
        np.empty((batch, n, n, *f.pairs.shape[:2], 4, padded(c)), np.float32)
        for f, n, c in zip(factors, sizes[1:], channels[1:], strict=True)
    ]

    def run(index: int) -> None:
        entries = samples[index]
        project(entries, bases[0], frames[0][index])
        for depth, layer in enumerate(packed):
            entries = run_with_gates(layer, entries, factors[depth].pairs, gates[depth][index])
            project(entries, bases[depth + 1], frames[depth + 1][index])

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(run, range(batch)))
    unpadded = [torch.from_numpy(g)[..., :c] for g, c in zip(gates, channels[1:], strict=True)]
    return [torch.from_numpy(f) for f in frames], unpadded


class LowRankLayers(torch.autograd.Function):
    """Samples and each layer's weight and bias, to the last spikes as filtered at the last step."""

    @staticmethod
    def forward(
        ctx: Any, samples: Tensor | Sequence[np.ndarray], binning: Binning, *parameters: Tensor
    ) -> Tensor:
        layers = list(zip(parameters[::2], parameters[1::2], strict=True))
        factors = factorise(binning.steps, len(layers), RANK)
        if isinstance(samples, Tensor):
            with torch.autocast(samples.device.type, enabled=False):
                frames, ctx.gates = _dense_forward(samples, layers, factors)
        else:
            frames, ctx.gates = _sparse_forward(samples, binning, layers, factors)
        *ctx.frames, out = frames
        device = out.device.type
        ctx.dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else out.dtype
        ctx.save_for_backward(*parameters[::2])
        return out

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor | None, ...]:
        upstream = outputs[0].float()  # [batch, rank, h, w, channels]
        gradients: list[Tensor] = []
        for weight in reversed(ctx.saved_tensors):
            frames, gates = ctx.frames.pop(), ctx.gates.pop()
            batch, rank, height, width, _ = frames.shape
            through = gates[:, :, :, 0].mul_(upstream[:, 0, :, :, None, None])
            for r in range(1, upstream.shape[1]):
                through.addcmul_(gates[:, :, :, r], upstream[:, r, :, :, None, None])
            potentials = through[:, :, :, :rank].unflatten(4, (2, 2)).permute(0, 3, 1, 4, 2, 5, 6)
            potentials = potentials.to(ctx.dtype, memory_format=torch.contiguous_format, copy=True)
            inputs, weights, _ = torch.ops.aten.convolution_backward(
                potentials.view(batch * rank, height, width, -1).permute(0, 3, 1, 2),
                frames.to(ctx.dtype).flatten(0, 1).permute(0, 3, 1, 2),
                weight.to(ctx.dtype),
                *(None, [1, 1], [weight.shape[2] // 2] * 2, [1, 1], False, [0, 0], 1),
                [bool(ctx.frames), True, False],
            )
            gradients = [weights.float(), through[:, :, :, rank].sum(dim=(0, 1, 2, 3)), *gradients]
            if ctx.frames:
                upstream = inputs.float().permute(0, 2, 3, 1).unflatten(0, (batch, rank))
        return None, None, *gradients
