from types import SimpleNamespace

import numpy as np
import pytest
import torch

import spikeplace
from benchmarks.stepwise import stepwise
from spikeplace.core.presets import PRESETS
from spikeplace.core.settings import Binning, Network
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.trips import TripSamples
from spikeplace.model import encoder as encoders
from spikeplace.model import lowrank
from spikeplace.model.neurons import IntegrateAndFire, Spike
from spikeplace.model.vae import Vae
from spikeplace.runtime.kernels.sparse import dense
from tests.thresholds import following, runtime_spikes

PAPER = PRESETS["paper"]


def size(*modules):
    return sum(parameter.numel() for module in modules for parameter in module.parameters())


def test_the_paper_preset_has_the_papers_sizes():
    vae = Vae(PAPER.network, PAPER.binning, 16)
    assert size(vae.encoder) == 4_452_256
    assert size(vae.mean, vae.log_variance) == 16_512
    assert size(vae.decoder) == 1_196_416
    assert size(vae.excitation) == 13_816
    assert vae.decoder(torch.zeros(1, 64)).shape == (1, 2, 128, 128)


def test_a_neuron_integrates_fires_and_resets():
    currents = torch.tensor([0.6, 0.6, 0.6, 0.4, -1.0, 1.5], requires_grad=True)
    spikes = IntegrateAndFire.apply(currents[:, None])
    assert spikes.ravel().tolist() == [0, 1, 0, 1, 0, 0]
    spikes[1].sum().backward(retain_graph=True)
    np.testing.assert_allclose(currents.grad, [1 / 1.4**2] * 2 + [0] * 4, rtol=1e-5)
    currents.grad = None
    spikes[3].sum().backward()
    np.testing.assert_allclose(currents.grad, [0, 0, 1, 1, 0, 0], rtol=1e-5)  # nothing passes the reset


def test_folding_batch_norm_leaves_the_recurrence(stepped):
    torch.manual_seed(0)
    encoder, samples = (
        Vae(stepped.preset.network, stepped.preset.binning, 16, norm=True).encoder,
        torch.rand(4, 4, 64, 64, 2) ** 9,
    )
    with torch.no_grad():
        for _ in range(30):
            encoder(samples)
        before = encoder.eval()(samples)[0]
        encoder.fold()
        assert before.std(dim=0).mean() > 0.05
        np.testing.assert_allclose(stepwise(encoder, samples), before, atol=0.05)


def beside_the_recurrence(encoder, samples, monkeypatch):
    """Pairs of our gradient and that of stepping back through time, event-driven and then dense."""
    parameters, upstream = list(encoder.parameters()), torch.randn(len(samples), encoder.network.features)
    dense_spikes = []

    def note_spikes(potentials):
        dense_spikes.append((potentials > 0).unflatten(0, (len(samples), -1)))
        return Spike.apply(potentials)

    monkeypatch.setattr(encoders, "Spike", SimpleNamespace(apply=note_spikes))
    tensor = torch.from_numpy(dense(samples, encoder.binning))
    for given, spikes in ((samples, runtime_spikes(encoder, samples)), (tensor, dense_spikes)):
        out = encoder(given)[0]
        exact = following(encoder, samples, spikes)
        np.testing.assert_allclose(out.detach(), exact.detach(), atol=1e-4)
        yield from zip(*(torch.autograd.grad(y, parameters, upstream) for y in (out, exact)), strict=True)


def samples_of(trip, binning):
    return [s.entries for s in TripSamples([Trip(spikeplace.read(trip.events), None)], binning)]


def test_the_fast_gradient_is_near_that_of_stepping_back_through_time(trips, monkeypatch):
    """At full size on simulated events. The bounds are those of cutting the filters to rank 2."""
    torch.manual_seed(0)
    samples = samples_of(trips["second"], PAPER.binning)
    encoder = Vae(PAPER.network, PAPER.binning, 16).encoder
    encoder.standardise(samples[::40])
    for got, wanted in beside_the_recurrence(encoder, samples[60:61], monkeypatch):
        assert torch.cosine_similarity(got.ravel(), wanted.ravel(), dim=0, eps=1e-30) >= 0.98
        assert float(got.norm() / wanted.norm()) == pytest.approx(1, abs=0.1)


def test_at_full_rank_the_fast_gradient_is_exact(trips, monkeypatch):
    torch.manual_seed(0)
    binning, network = Binning(16, 20), Network("filtered", (6, 10), 3, ((2, 2, 2),))
    monkeypatch.setattr(lowrank, "RANK", binning.steps)
    monkeypatch.setattr(lowrank, "SPANS", binning.steps)
    samples, encoder = samples_of(trips["second"], binning)[40:100:20], Vae(network, binning, 4).encoder
    encoder.standardise(samples)
    for got, wanted in beside_the_recurrence(encoder, samples, monkeypatch):
        assert (got - wanted).norm() < 1e-3 * wanted.norm()


def test_flips_are_counted_and_their_gradient_silences_neurons(trips):
    torch.manual_seed(0)
    binning, network = Binning(16, 20), Network("filtered", (6, 10), 3, ((2, 2, 2),))
    samples, encoder = samples_of(trips["second"], binning)[40:100:20], Vae(network, binning, 4).encoder
    encoder.standardise(samples)
    counted = [
        np.abs(np.diff(s, axis=1, prepend=0)).sum(axis=1).mean() for s in runtime_spikes(encoder, samples)
    ]
    parameters = list(encoder.convolutions.parameters())
    sparse, tensor = (
        encoder.layers(given, 2)[1] for given in (samples, torch.from_numpy(dense(samples, binning)))
    )
    np.testing.assert_allclose(sparse.detach(), counted, rtol=1e-5)
    np.testing.assert_allclose(
        tensor.detach(), counted, rtol=0.3
    )  # it also runs the last steps, which do nothing
    gradients, wanted = (torch.autograd.grad(flips.sum(), parameters) for flips in (sparse, tensor))
    for parameter, gradient, exact in zip(parameters, gradients, wanted, strict=True):
        assert torch.cosine_similarity(gradient.ravel(), exact.ravel(), dim=0, eps=1e-30) > 0.95
        if parameter.dim() == 1:
            parameter.data -= 0.3 * gradient.sign()
    assert (encoder.layers(samples, 2)[1] < 0.8 * sparse).all()
