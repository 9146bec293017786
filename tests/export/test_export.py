import json
from dataclasses import replace
from pathlib import Path

import nir
import numpy as np
import onnx
import pytest
import torch

import spikeplace
from spikeplace.core.presets import PRESETS
from spikeplace.export.chip_fit import chip_report
from spikeplace.export.layers import ExportedLayer, layers_of, quantised
from spikeplace.export.onnx_graph import write_onnx
from spikeplace.export.speck import fit_speck
from spikeplace.model.vae import Vae
from spikeplace.runtime.encoders import make_encoder
from tests.released.test_format1 import released_events
from tests.thresholds import following

from .agreement import latent_errors, onnx_spikes, run_nir, run_onnx, samples_of, shared_spikes


@pytest.fixture(scope="module")
def paper(site, clip):
    """The paper's network at its starting weights, beside another encoder's places."""
    torch.manual_seed(0)
    site = replace(site, preset=PRESETS["paper"])
    vae = Vae(site.preset.network, site.preset.binning, 16)
    vae.standardise(vae.encoder.standardise([sample.entries for sample in samples_of(site, clip)[:4]]))
    return replace(site, weights=vae.weights())


@pytest.fixture(scope="module")
def site(stepped):
    """These tests are of layers that run in steps. Those of today's `compact` are in test_speck.py."""
    return stepped


@pytest.fixture(scope="module")
def map_file(site, tmp_path_factory):
    site.save(path := tmp_path_factory.mktemp("stepped") / "office.map")
    return path


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Of the camera and the office that the map was made with."""
    np.save(path := tmp_path_factory.mktemp("stepped") / "clip.npy", released_events())
    return path


@pytest.mark.parametrize("flags", [[], ["--int8"]])
def test_spikingjelly_gets_the_runtimes_spikes_and_latents_from_the_nir_file(
    run, site, map_file, clip, tmp_path, flags
):
    path = tmp_path / "net.nir"
    assert run("export", map_file, "-o", path, *flags)[0] == 0
    site, samples = quantised(site) if flags else site, samples_of(site, clip)
    output, seen = run_nir(path, site, samples)
    both, either = shared_spikes(seen, site, samples).T
    assert len(either) == 3 and (either > 1000).all() and (both >= 0.999 * either).all()
    features = output.sum(axis=0) / nir.read(path).metadata["readout_scale"]
    latents = (
        np.maximum(features, 0.01 * features) @ site.weights["mean.weight"].T + site.weights["mean.bias"]
    )
    errors = latent_errors(latents, site, samples)
    assert np.quantile(errors, 0.8) < 1e-4  # in the others, rounding may have tipped a spike


def test_a_graph_can_end_at_the_first_layer(run, site, map_file, clip, tmp_path):
    run("export", map_file, "-o", tmp_path / "first.nir", "--layers", 1)
    samples, encoder = samples_of(site, clip), make_encoder(site.preset, site.weights)
    counts = run_nir(tmp_path / "first.nir", site, samples)[0].sum(axis=0).transpose(0, 2, 3, 1)
    assert (counts == [encoder(sample).features for sample in samples]).mean() > 0.9999


def test_thresholds_mean_the_same_under_nirs_strict_rule(run, map_file, tmp_path):
    run("export", map_file, "-o", tmp_path / "float.nir")
    threshold = nir.read(tmp_path / "float.nir").nodes["spikes1"].v_threshold
    assert (threshold < 1).all() and (np.nextafter(threshold, np.float32(2)) == 1).all()
    run("export", map_file, "-o", tmp_path / "int.nir", "--int8")
    for node in nir.read(tmp_path / "int.nir").nodes.values():
        if isinstance(node, nir.IF):
            assert (node.v_threshold % 1 == 0.5).all() and node.v_threshold.max() < 2**15
        elif hasattr(node, "weight"):
            np.testing.assert_array_equal(node.weight, node.weight.astype(np.int8))
            np.testing.assert_array_equal(node.bias, node.bias.astype(np.int16))


def test_the_8_bit_map_gives_nearly_the_same_fixes(run, site, map_file, clip, tmp_path):
    run("export", map_file, "--int8", "-o", tmp_path / "int8.map")
    rounded = spikeplace.Site.load(tmp_path / "int8.map")
    before, after = (
        np.array([(f.x, f.y) for f in s.localize(clip) if f.status == "known"]) for s in (site, rounded)
    )
    assert all(len(np.unique(layer.weight)) <= 255 for layer in layers_of(rounded))
    assert len(before) > 30
    np.testing.assert_allclose(after, before, atol=0.03)


@pytest.mark.parametrize(("preset", "batch"), [("site", 15), ("paper", 3)])
def test_onnx_runtime_gives_the_recurrences_latents_for_every_sample(request, clip, tmp_path, preset, batch):
    site = request.getfixturevalue(preset)
    write_onnx(site, path := tmp_path / "net.onnx")
    onnx.checker.check_model(path, full_check=True)
    samples = samples_of(site, clip)[:batch]
    latents, _, *counts = run_onnx(path, site, samples)
    spikes = onnx_spikes(path, site, samples)
    vae = Vae.from_weights(site.preset.network, site.preset.binning, len(site.cells), site.weights)
    with torch.no_grad():
        expected = vae.heads(following(vae.encoder, [sample.entries for sample in samples], spikes))[
            0
        ].numpy()
    np.testing.assert_allclose(latents, expected, atol=1e-4 * expected.std())
    assert np.ptp(latents, axis=0).max() / latents.std() > 0.4  # the samples differ by far more
    if counts:
        np.testing.assert_array_equal(counts[0], spikes[0].sum(axis=1).transpose(0, 2, 3, 1))


def test_the_report_counts_what_the_simulator_does(run, site, map_file, clip, tmp_path):
    _, text = run("export", map_file, "--int8", "--measure", clip, "--json", "-o", tmp_path / "net.nir")
    report, samples = json.loads(text), samples_of(site, clip)
    _, seen = run_nir(tmp_path / "net.nir", site, samples)
    inputs = [sum(s.events for s in samples), *(float(seen[f"spikes{n}"][0].sum()) for n in (1, 2, 3))]
    fan_outs = [*(4 * channels for channels in site.preset.network.channels), 128]
    assert report["measured"]["operations"] == pytest.approx(
        np.dot(inputs, fan_outs) / len(samples), rel=1e-3
    )
    for number, row in enumerate(report["layers"][:3], 1):
        currents, fired, potential, widest = seen[f"conv{number}"], seen[f"spikes{number}"][0], 0, 0
        for current, spikes in zip(currents, fired, strict=True):
            widest = max(widest, float((potential + current).abs().max()))
            potential = (potential + current) * (1 - spikes)
        assert row["widest_state"] == pytest.approx(widest, rel=0.01)
        assert row["neurons"] == fired[0, 0].numel()
    assert report["speck"]["memory_fits"] and not report["speck"]["fits"] and report["loihi2"]["fits"]
    text = run("export", map_file, "--measure", clip)[1]
    assert "ESTIMATE" in text and "only the memory fits" in text


def test_a_blinking_lamp_in_a_still_scene_overflows_16_bits(site, clip, tmp_path):
    events = np.load(clip)
    events["x"], events["y"] = 20 + events["x"] % 5, 20 + events["y"] % 5
    np.save(tmp_path / "lamp.npy", events)
    speck = chip_report(site, spikeplace.read(tmp_path / "lamp.npy", sensor=site.sensor), int8=True)["speck"]
    assert not speck["fits"] and "overflow 16 bits" in speck["faults"][1]


def test_the_papers_network_has_its_published_size_and_does_not_fit_speck(paper):
    report = chip_report(paper)
    assert report["neurons"] == 917_504 + 128
    assert not report["speck"]["fits"] and "max pooling" in report["speck"]["faults"][0]


def test_speck_has_only_so_many_large_cores():
    def layer(outputs, inputs, kernel, size, stride):
        return ExportedLayer("", np.zeros((outputs, inputs, kernel, kernel)), np.zeros(outputs), size, stride)

    wide = fit_speck([layer(32, 16, 3, 64, 1)])  # the example in SynSense's documentation
    assert wide.needs == [(8 * 1024, 128 * 1024)] and "no core's memory" in wide.faults[0]
    assert fit_speck([layer(64, 64, 3, 20, 2)] * 2).cores == (5, 6)
    assert "too few" in fit_speck([layer(64, 64, 3, 20, 2)] * 3).faults[0]


@pytest.mark.parametrize(
    ("which", "arguments", "named"),
    [
        ("paper", "-o net.nir", "max pooling"),
        ("paper", "-o net.onnx --int8", "--int8"),
        ("counts", "-o net.onnx", "no spiking encoder"),
        ("compact", "-o net.txt", "net.txt"),
        ("compact", "-o net.map", "--int8"),
        ("compact", "-o net.nir --layers 4", "1 to 3"),
        ("compact", "-o net.onnx --layers 1", "--layers"),
        ("compact", "-o net.nir --measure missing.npy", "missing.npy"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(
    run, site, tmp_path, monkeypatch, which, arguments, named
):
    monkeypatch.chdir(tmp_path)
    paper = spikeplace.Site.load(Path(__file__).parents[1] / "released" / "format1" / "paper.map")
    {"paper": paper, "counts": site.as_counts(), "compact": site}[which].save("site.map")
    code, _ = run("export", "site.map", *arguments.split())
    assert named in code and "\n" not in code
    assert [path.name for path in tmp_path.iterdir()] == ["site.map"]
