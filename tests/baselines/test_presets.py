"""Each baseline from real recordings to fixes, on a shortened schedule."""

import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from safetensors import safe_open

import spikeplace
from spikeplace import SpikeplaceError
from spikeplace.baselines import make_encoder, netvlad
from spikeplace.core.presets import PRESETS

# The data, its tolerance in frames, the picture size and the updates.
TRIALS = {
    "netvlad": ("corridor-rgb", 2, 48, 7),
    "spiking-netvlad": ("lens-indoor", 3, 32, 20),
    "stdp": ("corridor-rgb", 2, 28, 1500),
}


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    sites = {}

    def site(name):
        if name not in sites:
            folder, _, size, updates = TRIALS[name]
            preset = replace(
                PRESETS[name],
                binning=replace(PRESETS[name].binning, size=size),
                schedule=replace(PRESETS[name].schedule, epochs=1, min_updates=updates),
            )
            path = tmp_path_factory.mktemp(name) / "site.map"
            spikeplace.train(data / folder / "reference", preset=preset, frame_ms=1000).save(path)
            sites[name] = spikeplace.Site.load(path)
        return sites[name]

    return site


@pytest.mark.parametrize("name", TRIALS)
def test_a_saved_map_scores_several_times_chance_on_any_threads(name, trained, data, monkeypatch):
    site, (folder, tolerance, *_) = trained(name), TRIALS[name]
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)  # the map holds all that is needed
    fixes = list(site.localize(data / folder / "query", threads=1))
    t, x = np.array([(fix.t, fix.x) for fix in fixes]).T
    chance = np.mean(np.abs(t[:, None] - site.places.xy[:, 0]) <= tolerance)
    assert np.mean(np.abs(x - t) <= tolerance) > 3 * chance
    again = list(islice(site.localize(data / folder / "query", threads=3), 12))
    assert [(f.place, f.confidence) for f in again] == [(f.place, f.confidence) for f in fixes[:12]]
    assert site.encoder_parameters > 300_000


def test_netvlad_keeps_vgg16s_early_layers_and_tunes_its_last(trained):
    weights = trained("netvlad").weights
    with safe_open(netvlad.download_vgg16(), "numpy") as file:
        moved = {
            layer: np.abs(weights[f"encoder.{name}"] - file.get_tensor(name)).max()
            for layer in (0, 21, 24, 28)
            for name in [f"features.{layer}.weight"]
        }
    assert moved[0] == moved[21] == 0
    assert 0 < moved[24] < 1e-3
    assert 0 < moved[28] < 1e-3


@pytest.mark.parametrize("name", TRIALS)
def test_wrong_weights_are_refused(name, trained):
    site = trained(name)
    key, value = min(site.weights.items())
    changes = [{key: value[1:]}, {key: value * np.nan}, {key: value.astype(float)}, {"other": value}]
    for weights in [{}, *(site.weights | change for change in changes)]:
        with pytest.raises(SpikeplaceError, match=f"not those of {name}"):
            make_encoder(site.preset, weights)


def test_an_unknown_baseline_is_refused():
    with pytest.raises(SpikeplaceError, match="no baseline 'vlad'"):
        make_encoder(replace(PRESETS["netvlad"], name="vlad"), {})


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(SpikeplaceError, match=r"\.\[baselines\]"):
        netvlad.download_vgg16()


def test_a_failed_download_is_one_line(monkeypatch):
    def offline(*_):
        raise OSError("no\nconnection")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(SpikeplaceError, match=r"^timm/vgg16.tv_in1k: cannot be downloaded [^\n]*$"):
        netvlad.download_vgg16()
