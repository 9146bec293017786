"""Exported files in other people's simulators, beside the runtime. As a script it compares a whole trip:

python tests/export/agreement.py MAP REC
"""

import sys
import tempfile
from pathlib import Path

import nir
import numpy as np
import onnx
import onnxruntime
import torch
from spikingjelly.activation_based.nir_exchange import import_from_nir

import spikeplace
from spikeplace.export.layers import quantised
from spikeplace.export.nir_graph import write_nir
from spikeplace.export.onnx_graph import write_onnx
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import windows
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.kernels.sparse import dense

BATCH = 128


def samples_of(site, path):
    binning, recording = site.preset.binning, spikeplace.read(path, sensor=site.sensor)
    samples = map(Binner(binning, site.sensor, site.hot), windows(recording, binning.sample_us))
    return [sample for sample in samples if sample.has_signal]


def run_nir(path, site, samples):
    """SpikingJelly's output [steps, batch, ...], and each node's, from nothing but the file."""
    network, seen = import_from_nir(path, dt=float(nir.read(path).metadata["dt"]), step_mode="m"), {}
    for name, module in network.named_children():
        module.register_forward_hook(lambda _, __, out, name=name: seen.update({name: out}))
    x = torch.from_numpy(dense([sample.entries for sample in samples], site.preset.binning))
    with torch.no_grad():
        output, _ = network((x / x.mean(dim=(1, 2, 3, 4), keepdim=True)).permute(1, 0, 4, 2, 3))
    return output.numpy(), seen


def run_onnx(path, site, samples):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    inputs = {"samples": dense([sample.entries for sample in samples], site.preset.binning)}
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def onnx_spikes(path, site, samples):
    """Each layer's spikes [batch, steps, channels, height, width] inside the model."""
    model = onnx.load(path)
    names = [node.output[0] for node in model.graph.node if node.op_type == "Cast"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    layers = run_onnx(model.SerializeToString(), site, samples)[-len(names) :]
    return [spikes.reshape(len(samples), -1, *spikes.shape[-3:]) for spikes in layers]


def shared_spikes(seen, site, samples):
    """For each layer, how many spikes both SpikingJelly and the runtime give, and how many either does."""
    layers, counts = make_encoder(site.preset, site.weights).layers, []
    for number, spikes in enumerate(zip(*(layers.spikes(s.entries) for s in samples), strict=True), 1):
        theirs = seen[f"spikes{number}"][0].numpy() > 0
        ours = np.zeros_like(theirs)
        for index, fired in enumerate(spikes):
            ours[fired["step"], index, fired["channel"], fired["y"], fired["x"]] = True
        counts.append([(ours & theirs).sum(), (ours | theirs).sum()])
    return np.array(counts)


def latent_errors(latents, site, samples):
    """Each sample's largest difference from the runtime's latents, in their standard deviations."""
    encoder = make_encoder(site.preset, site.weights)
    expected = np.array([encoder(sample).latents for sample in samples])
    return np.abs(latents - expected).max(axis=1) / expected.std()


def compare(site, samples, folder):
    batches = [samples[begin : begin + BATCH] for begin in range(0, len(samples), BATCH)]
    for name, int8 in {"float": False, "8-bit": True}.items():
        write_nir(site, path := folder / "net.nir", int8)
        ours = quantised(site) if int8 else site
        both, either = sum(shared_spikes(run_nir(path, ours, b)[1], ours, b) for b in batches).sum(axis=0)
        print(f"NIR, {name}: {both / either:.5%} equal; {either - both:,} of {either:,} spikes differ")
    write_onnx(site, path := folder / "net.onnx")
    errors = latent_errors(np.concatenate([run_onnx(path, site, b)[0] for b in batches]), site, samples)
    print(
        f"ONNX: {(errors < 1e-4).sum():,} of {len(errors):,} samples within 1e-4 standard deviations;"
        f" median {np.median(errors):.1e}, largest {errors.max():.1e}"
    )


if __name__ == "__main__":
    site = spikeplace.Site.load(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        compare(site, samples_of(site, sys.argv[2]), Path(folder))
