"""Today's `compact` under Speck's own rules, from nothing but the exported file."""

import json

import nir
import numpy as np
import onnx
import pytest

import spikeplace
from spikeplace.export.chip import run_chip
from spikeplace.export.layers import ExportedLayer, layers_of
from spikeplace.export.onnx_graph import write_onnx
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.places.codes import make_coder

from .agreement import NirChip, latent_errors, recognition, run_onnx, samples_of


@pytest.fixture
def nir_file(run, map_file, tmp_path):
    assert run("export", map_file, "--int8", "-o", tmp_path / "net.nir")[0] == 0
    return tmp_path / "net.nir"


def test_a_neuron_subtracts_its_threshold_and_has_a_floor():
    layer = ExportedLayer("", np.reshape([4, -7], (1, 2, 1, 1)), np.zeros(1), size=1, scale=10)

    def spikes(channels):
        return len(run_chip([layer], np.array([(channel, 0, 0) for channel in channels]))[0][0])

    assert [spikes([0] * n) for n in range(1, 6)] == [0, 0, 1, 1, 2]  # a reset to zero would need six
    assert spikes([1] * 9 + [0] * 5) == 1  # from -10, and not from -63
    assert spikes([0, 0, 0, 1]) == 1 and spikes([1, 0, 0, 0]) == 0  # the order matters


def test_without_inhibition_the_chip_gives_exactly_the_runtimes_spikes(site, clip):
    layers = [layer._replace(weight=np.abs(layer.weight), scale=1024) for layer in layers_of(site, int8=True)]
    weights = site.weights | {f"{layer.name}.weight": layer.weight / 1024 for layer in layers}
    sample = samples_of(site, clip)[5]
    entries = np.repeat(sample.entries, sample.entries["value"].astype(int))
    events = np.column_stack([entries[name] for name in ("channel", "y", "x")]).astype(int)
    expected = make_encoder(site.preset, weights).spikes(sample)
    for fired, counts in zip(run_chip(layers, events)[0], expected, strict=True):
        assert len(fired) == counts.sum() > 1000
        np.testing.assert_array_equal(np.unique(fired, axis=0, return_counts=True)[1], counts[counts > 0])


def test_the_file_holds_only_what_speck_has(nir_file):
    for node in nir.read(nir_file).nodes.values():
        assert isinstance(node, nir.Input | nir.Conv2d | nir.IF | nir.Output)
        if isinstance(node, nir.IF):
            assert len(np.unique(node.v_threshold)) == 1
            np.testing.assert_array_equal(node.v_threshold, node.v_threshold.astype(np.int16))
        elif isinstance(node, nir.Conv2d):
            np.testing.assert_array_equal(node.weight, node.weight.astype(np.int8))
            assert np.abs(node.weight).max() > 120 and not node.bias.any()


def test_raw_events_through_the_file_recognise_places_as_the_runtime_does(site, nir_file, trips):
    found = recognition(site, nir_file, trips["second"].events, trips["second"].poses)
    assert found["chip"] >= found["runtime"] - 0.02 > 0.9
    assert found["cosine"] > 0.9


def test_the_report_counts_the_chips_own_spikes(run, map_file, nir_file, site, clip):
    report = json.loads(run("export", map_file, "--int8", "--measure", clip, "--json")[1])
    chip = NirChip(nir_file)
    counts = np.mean([list(map(len, chip.run(events))) for events, _ in samples_of(site, clip, True)], axis=0)
    assert report["measured"]["operations"] == pytest.approx(counts @ [4 * 8, 9 * 8, 0], abs=1)
    assert report["measured"]["spikes"] == pytest.approx(counts[1:].sum(), abs=1)
    assert report["speck"]["fits"] and all(0 < row["widest_state"] < 2**15 for row in report["layers"])


def test_the_8_bit_map_gives_nearly_the_same_codes(run, site, map_file, clip, tmp_path):
    run("export", map_file, "--int8", "-o", tmp_path / "int8.map")
    rounded, coder = spikeplace.Site.load(tmp_path / "int8.map"), make_coder(site.index.codebook)
    assert all(len(np.unique(layer.weight)) <= 255 for layer in layers_of(rounded))
    for sample in samples_of(site, clip):
        before, after = (
            coder.code(make_encoder(s.preset, s.weights)(sample)).similarities(site.index)
            for s in (site, rounded)
        )
        np.testing.assert_allclose(after, before, atol=0.02)


def test_onnx_runtime_gives_the_runtimes_descriptors_and_latents(site, clip, tmp_path):
    write_onnx(site, path := tmp_path / "net.onnx")
    onnx.checker.check_model(path, full_check=True)
    samples, encoder = samples_of(site, clip), make_encoder(site.preset, site.weights)
    latents, _, first_spikes, descriptors = run_onnx(path, site, samples)
    expected = np.array([encoder.spikes(sample)[0] for sample in samples]).transpose(0, 2, 3, 1)
    assert (first_spikes == expected).mean() > 0.9999  # rounding may tip a neuron
    assert np.median(latent_errors(latents, site, samples)) < 1e-4
    errors = np.abs(descriptors - [encoder(sample).features for sample in samples]).max(axis=(1, 2, 3))
    assert np.median(errors) < 1e-3


def test_frames_of_fractions_are_not_taken_for_events(run, site, clip, tmp_path):
    counts = np.array([np.histogram2d(e["y"], e["x"], 64)[0] for e, _ in samples_of(site, clip, True)])
    for name, unit in (("whole", 1), ("scaled", 1e-4)):
        np.save(tmp_path / f"{name}.npy", unit * counts)
        spikeplace.Site.pretrained(tmp_path / f"{name}.npy", frame_ms=100).save(tmp_path / f"{name}.map")
    report = run("export", tmp_path / "whole.map", "--int8", "--measure", tmp_path / "whole.npy", "--json")[1]
    assert json.loads(report)["measured"]["events"] == pytest.approx(counts.sum() / len(counts), rel=0.02)
    assert "hold fractions" in run("export", tmp_path / "scaled.map", "--measure", tmp_path / "scaled.npy")[0]
    assert "scaled.map: --int8 cannot hold" in run("export", tmp_path / "scaled.map", "--int8")[0]
