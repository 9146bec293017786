import numpy as np
import pytest
import torch

import spikeplace
from spikeplace.core.presets import PRESETS
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.trips import TripSamples
from spikeplace.model.neurons import IntegrateAndFire
from spikeplace.model.stepwise import stepwise
from spikeplace.model.vae import Vae
from spikeplace.runtime.kernels.sparse import dense

PAPER, COMPACT = PRESETS["paper"], PRESETS["compact"]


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


def test_folding_batch_norm_leaves_the_recurrence():
    torch.manual_seed(0)
    encoder, samples = (
        Vae(COMPACT.network, COMPACT.binning, 16, norm=True).encoder,
        torch.rand(4, 4, 64, 64, 2) ** 9,
    )
    with torch.no_grad():
        for _ in range(30):
            encoder(samples)
        before = encoder.eval()(samples)[0]
        encoder.fold()
        assert before.std(dim=0).mean() > 0.05
        np.testing.assert_allclose(stepwise(encoder, samples), before, atol=0.05)


def test_the_fast_gradient_is_that_of_stepping_back_through_time(trips):
    """At full size on simulated events, by the event-driven and by the dense forward pass."""
    torch.manual_seed(0)
    samples = [
        s.entries for s in TripSamples([Trip(spikeplace.read(trips["second"].events), None)], PAPER.binning)
    ]
    encoder = Vae(PAPER.network, PAPER.binning, 16).encoder
    encoder.standardise(samples[::40])
    sample, upstream, parameters = samples[60:61], torch.randn(1, 128), list(encoder.parameters())
    tensor = torch.from_numpy(dense(sample, PAPER.binning))
    exact = stepwise(encoder, tensor)
    expected = torch.autograd.grad(exact, parameters, upstream)
    for given in (sample, tensor):
        out = encoder(given)[0]
        assert (out - exact).norm() < 0.02 * exact.norm()  # rounding tips a few of 900,000 neurons
        for got, wanted in zip(torch.autograd.grad(out, parameters, upstream), expected, strict=True):
            assert torch.cosine_similarity(got.ravel(), wanted.ravel(), dim=0, eps=1e-30) >= 0.98
            assert float(got.norm() / wanted.norm()) == pytest.approx(1, abs=0.1)
