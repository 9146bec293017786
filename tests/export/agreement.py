"""Exported files in simulators, beside the runtime. As a script it compares a whole trip:

python tests/export/agreement.py MAP REC POSES
"""

import sys
import tempfile
from itertools import compress
from pathlib import Path

import nir
import numpy as np
import onnx
import onnxruntime
import torch
from spikingjelly.activation_based.nir_exchange import import_from_nir

import spikeplace
from spikeplace.core.samples import Encoding
from spikeplace.export.chip import run_chip
from spikeplace.export.layers import ExportedLayer
from spikeplace.export.nir_graph import write_nir
from spikeplace.export.onnx_graph import write_onnx
from spikeplace.mapping.trips import in_motion
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import windows
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.kernels.dots import unit
from spikeplace.runtime.kernels.sparse import dense
from spikeplace.runtime.places.codes import make_coder
from spikeplace.runtime.places.edge_images import STRAIGHT

BATCH = 128


def samples_of(site, path, with_events=False):
    binning, recording = site.preset.binning, spikeplace.read(path, sensor=site.sensor)
    binner = Binner(binning, site.sensor, site.hot)
    pairs = (
        (w.data.copy() if with_events else None, binner(w)) for w in windows(recording, binning.sample_us)
    )
    return [pair if with_events else pair[1] for pair in pairs if pair[1].has_signal]


class NirChip:
    """A Speck that is set up from a NIR file alone."""

    def __init__(self, path):
        graph, self.layers = nir.read(path), []
        self._hot, pixels = graph.metadata["hot"], graph.metadata["cell_pixels"]
        self._cell = np.full((self._hot.size, 2), -1)
        self._cell[pixels] = np.indices(pixels.shape[:2]).transpose(1, 2, 0)[:, :, None]
        self._cell[self._hot.ravel()] = -1
        following, name = dict(graph.edges), "input"
        while following[name] != "output":
            convolution, name = graph.nodes[following[name]], following[following[name]]
            size, stride = int(convolution.input_shape[0]), int(convolution.stride[0])
            threshold = graph.nodes[name].v_threshold.max()
            self.layers.append(
                ExportedLayer(name, convolution.weight, convolution.bias, size, stride, threshold)
            )
        self.shape = graph.nodes[name].v_threshold.shape

    def run(self, events):
        """The events that pass the mask, and each layer's spikes."""
        cells = self._cell[events["y"].astype(int) * self._hot.shape[1] + events["x"]]
        pooled = np.column_stack([events["p"] == 0, cells])[cells[:, 0] >= 0]
        return [pooled, *run_chip(self.layers, pooled)[0]]


def recognition(site, nir_file, recording, poses, within_m=0.25):
    """The share of single samples in motion whose best match is right, by the runtime and by the chip."""
    chip, poses, coder = NirChip(nir_file), spikeplace.read_poses(poses), make_coder(site.index.codebook)
    encoder, pairs, rows = make_encoder(site.preset, site.weights), samples_of(site, recording, True), []
    for events, sample in compress(pairs, in_motion(poses, np.array([sample.t for _, sample in pairs]))):
        counts = np.zeros(chip.shape, np.float32)
        np.add.at(counts, tuple(chip.run(events)[-1].T), 1)
        codes = [coder.code(e) for e in (encoder(sample), Encoding(features=encoder.describe(counts)))]
        found = site.places.xy[[code.similarities(site.index).argmax() for code in codes]]
        ours, theirs = (unit(code.columns[:, STRAIGHT]) for code in codes)
        rows.append([*(np.hypot(*(found - poses.xy_at(np.array([sample.t]))).T) <= within_m), ours @ theirs])
    return dict(zip(("runtime", "chip", "cosine"), np.mean(rows, axis=0).tolist(), strict=True))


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


if __name__ == "__main__":
    site = spikeplace.Site.load(sys.argv[1])
    samples = samples_of(site, sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        write_nir(site, path := Path(folder, "net.nir"), int8=True)
        print("NIR, 8-bit, event by event:", recognition(site, path, *sys.argv[2:]))
        write_onnx(site, path := Path(folder, "net.onnx"))
        batches = [samples[begin : begin + BATCH] for begin in range(0, len(samples), BATCH)]
        errors = latent_errors(np.concatenate([run_onnx(path, site, b)[0] for b in batches]), site, samples)
    print(
        f"ONNX: {(errors < 1e-4).sum():,} of {len(errors):,} samples within 1e-4 standard deviations;"
        f" median {np.median(errors):.1e}, largest {errors.max():.1e}"
    )
