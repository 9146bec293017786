"""The encoder of `compact` in other libraries, each in the fastest form that we found for it.

A neuron of `compact` spikes many times in a sample. The libraries' neurons do that in one step when they
are given its spike function. SpikingJelly's own integer neuron, `ILIFNode`, gives the same and is slower.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import snntorch
import torch
from spikingjelly.activation_based import neuron
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

import spikeplace
from spikeplace.export.onnx_graph import write_onnx
from spikeplace.model.speck import Encoded, SpeckModule
from spikeplace.model.vae import Vae

Run = Callable[[np.ndarray], list]
"""From counts [1, 1, size, size] to the descriptors [1, rows, columns, channels], and perhaps the latents."""


class PyTorch(SpeckModule):
    """Our module in PyTorch's own operations, as a GPU runs it."""

    bfloat16 = False

    def encode(self, counts: Tensor) -> Encoded:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
            return super().encode(counts)


class SpikingJelly(PyTorch):
    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self.neurons = neuron.SimpleIFNode(v_threshold=0.0, v_reset=None, surrogate_function=super().fire)

    def fire(self, charge: Tensor) -> Tensor:
        spikes = self.neurons(charge)
        self.neurons.reset()
        return spikes


class SnnTorch(PyTorch):
    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self.neurons = snntorch.Leaky(1.0, threshold=0.0, spike_grad=super().fire, reset_mechanism="none")

    def fire(self, charge: Tensor) -> Tensor:
        return self.neurons(charge, torch.zeros_like(charge))[0]


MODULES = {"PyTorch": PyTorch, "SpikingJelly": SpikingJelly, "snnTorch": SnnTorch}


def with_encoder(vae: Vae, kind: type[PyTorch], bfloat16: bool = False) -> Vae:
    encoder = kind(vae.network, vae.encoder.binning)
    encoder.load_state_dict(vae.encoder.state_dict(), strict=False)
    vae.encoder, encoder.bfloat16 = encoder.to(memory_format=torch.channels_last), bfloat16
    return vae


class _Whole(torch.nn.Module):
    def __init__(self, vae: Vae, latents: bool) -> None:
        super().__init__()
        self.vae, self.latents = vae, latents

    def forward(self, counts: Tensor) -> tuple[Tensor, ...]:
        features, spikes = self.vae.encoder(counts)
        grid = self.vae.encoder.describe(spikes[-1]).permute(0, 2, 3, 1)
        return (grid, self.vae.heads(features)[0]) if self.latents else (grid,)


def compiled(site: spikeplace.Site, kind: type[PyTorch], latents: bool) -> Run:
    """Recorded as one graph first, so that no Python of the libraries is left to run."""
    network, binning = site.preset.network, site.preset.binning
    vae = with_encoder(Vae.from_weights(network, binning, len(site.cells), site.weights), kind)
    whole = _Whole(vae, latents).eval().requires_grad_(False)
    graph = make_fx(whole)(torch.zeros(1, 1, binning.size, binning.size))
    run = torch.no_grad()(torch.compile(graph, fullgraph=True, options={"freezing": True}))
    return lambda counts: run(torch.from_numpy(counts))


def onnx_runtime(site: spikeplace.Site, latents: bool) -> Run:
    """The exported graph, cut down to what lies between its first convolution and these outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        whole, part = Path(folder) / "whole.onnx", Path(folder) / "part.onnx"
        write_onnx(site, whole)
        start = next(node for node in onnx.load(whole).graph.node if node.op_type == "Conv").input[0]
        onnx.utils.extract_model(whole, part, [start], ["descriptors", "latents"][: 1 + latents])
        session = onnxruntime.InferenceSession(part, options)
    return lambda counts: session.run(None, {start: counts})
