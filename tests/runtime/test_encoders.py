import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

import spikeplace
from spikeplace.core.samples import ENTRY, NOTHING, Sample
from spikeplace.core.settings import Binning, Network, Preset
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.trips import TripSamples
from spikeplace.model.vae import Vae
from spikeplace.runtime.encoders.integrate import IntegrateLayers
from spikeplace.runtime.encoders.speck import SpeckEncoder, _halves
from spikeplace.runtime.encoders.spiking import SpikingEncoder
from spikeplace.training.matching import new_vae
from tests.thresholds import following, runtime_spikes

channels = st.lists(st.integers(2, 40), min_size=1, max_size=3).map(tuple)


def random_entries(rng, binning):
    counts = rng.poisson(0.3, (binning.steps, binning.size, binning.size, 2)) / 4
    return np.array([(*at, counts[tuple(at)]) for at in np.argwhere(counts)], ENTRY)


def both_ways(vae, samples):
    binning = vae.encoder.binning
    runtime = SpikingEncoder(Preset("test", binning, vae.network), vae.weights())
    with torch.no_grad():
        expected = vae.heads(following(vae.encoder, samples, runtime_spikes(vae.encoder, samples)))[0].numpy()
    return np.array([runtime(Sample(0, entries, NOTHING, 0, True)).latents for entries in samples]), expected


@given(
    channels, st.sampled_from([2, 4, 6]), st.sampled_from([8, 16, 24]), st.integers(1, 6), st.integers(0, 99)
)
def test_integrate_and_fire_networks_equal_the_recurrence(channels, kernel, size, steps, seed):
    torch.manual_seed(seed)
    binning, rng = Binning(size, steps), np.random.default_rng(seed)
    vae = Vae(Network("integrate", channels, kernel, ((2, 2, 2),), features=20), binning, 4)
    for convolution in vae.encoder.convolutions:
        convolution.weight.data *= 3
        convolution.bias.data += 0.8
    got, expected = both_ways(vae, [random_entries(rng, binning) for _ in range(3)])
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_a_neuron_that_fires_in_each_of_256_steps_keeps_its_count():
    layers = IntegrateLayers([(np.zeros((2, 2, 2, 2), np.float32), np.ones(2, np.float32))], 8, 256)
    assert (layers(np.empty(0, ENTRY))[1] == 256).all()


@given(
    channels, st.sampled_from([1, 3, 5, 7]), st.sampled_from([8, 16]), st.integers(12, 50), st.integers(0, 99)
)
def test_the_papers_networks_equal_the_recurrence(channels, kernel, size, steps, seed):
    torch.manual_seed(seed)
    binning, rng = Binning(size, steps), np.random.default_rng(seed)
    vae = Vae(Network("filtered", channels, kernel, ((2, 2, 2),), features=20), binning, 4)
    samples = [random_entries(rng, binning) for _ in range(3)]
    vae.encoder.standardise(samples)
    vae.encoder.convolutions[0].bias.data[0] = 0.3  # fires from the first step on
    got, expected = both_ways(vae, samples)
    np.testing.assert_allclose(got, expected, atol=1e-4)


@given(
    st.lists(st.integers(1, 11), min_size=1, max_size=3).map(tuple),
    st.lists(st.integers(1, 11), min_size=1, max_size=2).map(tuple),
    st.sampled_from([2, 4, 6]),
    st.sampled_from([8, 24, 80]),
)
def test_speck_networks_equal_their_pytorch_form(channels, descriptor, kernel, size):
    torch.manual_seed(size)
    network = Network("speck", channels, kernel, ((1, 2, 2),), features=20, descriptor=descriptor)
    preset, rng = Preset("test", Binning(size, 1, pooled=True), network), np.random.default_rng(0)
    vae = new_vae(preset, 4)
    for layer in vae.encoder.convolutions:  # sums of these are exact, so rounding tips no neuron
        layer.weight.data = (64 * layer.weight.data).round() / 64
    entries = random_entries(rng, preset.binning)
    entries["value"] *= 80
    encoder, sample = SpeckEncoder(preset, vae.weights()), Sample(0, entries, NOTHING, 0, True)
    encoding = encoder(sample)
    with torch.no_grad():
        features, spikes = vae.encoder([entries])
        np.testing.assert_allclose(encoding.latents, vae.heads(features)[0][0], atol=1e-4)
        np.testing.assert_allclose(
            encoding.features, vae.encoder.describe(spikes[-1])[0].permute(1, 2, 0), atol=1e-3
        )
    assert encoding.features.shape == network.grid(size) and spikes[0].any()
    for ours, theirs in zip(encoder.spikes(sample), spikes, strict=True):
        np.testing.assert_array_equal(ours, theirs[0])
    np.testing.assert_array_equal(encoder.describe(spikes[-1][0].numpy()), encoding.features)


def test_descriptors_are_rounded_as_numpy_rounds_them():
    halves = np.arange(0x3C01, dtype=np.uint16).view(np.float16).astype(np.float32)  # all from 0 to 1
    ties = (halves[1:] + halves[:-1]) / 2
    values = np.concatenate([halves, ties, -ties, np.nextafter(ties, 0), np.nextafter(ties, 1)])
    np.testing.assert_array_equal(njit(_halves)(values).view(np.float16), values.astype(np.float16))


def test_trained_weights_equal_the_recurrence(stepped, trips):
    site, preset = stepped, stepped.preset
    samples = TripSamples([Trip(spikeplace.read(trips["second"].events), None)], preset.binning)
    vae = Vae.from_weights(preset.network, preset.binning, len(site.cells), site.weights)
    got, expected = both_ways(vae, [sample.entries for sample in samples][::4])
    assert expected.std(axis=0).max() > 0.3
    np.testing.assert_allclose(got, expected, atol=1e-4)


def test_a_wrong_spike_away_from_the_threshold_is_not_allowed_for():
    torch.manual_seed(0)
    binning = Binning(8, 2)
    encoder = Vae(Network("integrate", (4,), 2, ((2, 2, 2),)), binning, 4).encoder
    samples = [random_entries(np.random.default_rng(0), binning)]
    spikes = runtime_spikes(encoder, samples)
    spikes[0][0, 1, 2, 3, 3] ^= 1
    with pytest.raises(AssertionError, match="layer 0 differs at step 1"):
        following(encoder, samples, spikes)


@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="this is that run")
def test_the_kernels_hold_without_wide_vectors(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "networks_equal"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "3 passed" in result.stdout, result.stdout
