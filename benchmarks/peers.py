"""The paper's encoder in other libraries, on an `EncoderModule`'s own layers.

Each maps samples [batch, steps, height, width, 2] to the readout. The libraries' neurons stand in for ours.
"""

from collections.abc import Callable

import snntorch
import torch
from spikingjelly.activation_based import functional, neuron
from torch import Tensor
from torch.nn.functional import max_pool2d, pad

from benchmarks.stepwise import frames, read_out, stepwise
from spikeplace.core.settings import MEMBRANE_DECAY, SYNAPSE_DECAY
from spikeplace.model.encoder import EncoderModule
from spikeplace.runtime.encoders.paper_layers import filter_matrix

Peer = Callable[[Tensor], Tensor]
NEVER = 1e9  # a threshold that makes a neuron a plain filter


def _step_by_step(encoder: EncoderModule) -> Peer:
    return lambda samples: stepwise(encoder, samples)


def _batched_filtered(encoder: EncoderModule) -> Peer:
    encoder.convolutions.to(memory_format=torch.channels_last)
    matrix = torch.tensor(filter_matrix(encoder.binning.steps), dtype=torch.float32)

    def run(x: Tensor) -> Tensor:
        for convolution in encoder.convolutions:
            filtered = (matrix @ x.flatten(2)).view(-1, *x.shape[2:]).permute(0, 3, 1, 2)
            potentials = max_pool2d(convolution(filtered), 2)
            x = (potentials > 0).to(potentials.dtype).permute(0, 2, 3, 1).unflatten(0, x.shape[:2])
        return encoder.readout(matrix[-1] @ x.flatten(2))

    return run


def _snntorch_filtered(encoder: EncoderModule) -> Peer:
    gain = (1 - SYNAPSE_DECAY) * (1 - MEMBRANE_DECAY)
    cells = [
        snntorch.Synaptic(SYNAPSE_DECAY, MEMBRANE_DECAY, NEVER, reset_mechanism="none") for _ in range(4)
    ]

    def run(samples: Tensor) -> Tensor:
        states = [cell.reset_mem() for cell in cells]

        def filters(depth: int, x: Tensor) -> Tensor:
            late = states[depth][1] if states[depth][1].shape == x.shape else torch.zeros_like(x)
            states[depth] = cells[depth](gain * x, *states[depth])[1:]
            return late

        for x in frames(samples):
            for depth, convolution in enumerate(encoder.convolutions):
                x = (max_pool2d(convolution(filters(depth, x)), 2) > 0).float()
            x = filters(-1, x)
        return read_out(encoder, x)

    return run


def _spikingjelly_filtered(encoder: EncoderModule) -> Peer:
    synapse, membrane = (
        neuron.LIFNode(1 / (1 - decay), v_threshold=NEVER, step_mode="m", store_v_seq=True).eval()
        for decay in (SYNAPSE_DECAY, MEMBRANE_DECAY)
    )

    def filters(x: Tensor) -> Tensor:
        synapse.reset()
        membrane.reset()
        synapse(x)
        membrane(pad(synapse.v_seq, (0,) * 8 + (1, -1)))
        return membrane.v_seq

    def run(samples: Tensor) -> Tensor:
        x = frames(samples)
        for convolution in encoder.convolutions:
            x = (functional.seq_to_ann_forward(filters(x), (convolution, torch.nn.MaxPool2d(2))) > 0).float()
        return read_out(encoder, filters(x)[-1])

    return run


PEERS = {
    "PyTorch, step by step": _step_by_step,
    "PyTorch, time-batched": _batched_filtered,
    "snnTorch": _snntorch_filtered,
    "SpikingJelly": _spikingjelly_filtered,
}
