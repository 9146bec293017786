import numpy as np
import pytest
import torch

from spikeplace.core.settings import Binning, Network, Preset
from spikeplace.training.matching import new_vae
from spikeplace.training.similarities import similarities, similarities_compiled


def assert_alike(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        assert theirs.any()
        np.testing.assert_allclose(ours.detach(), theirs.detach(), atol=1e-4 * theirs.abs().max().item())


@pytest.mark.parametrize(
    ("channels", "descriptor", "kernel", "size"),
    [((8, 8), (48, 16), 4, 64), ((3, 9), (5, 11), 6, 80), ((1, 2), (10, 1), 2, 16)],
)
def test_the_compiled_layers_give_pytorchs_outputs_and_gradients(channels, descriptor, kernel, size):
    torch.manual_seed(0)
    network = Network("speck", channels, kernel, ((1, 2, 2),), descriptor=descriptor)
    encoder = new_vae(Preset("test", Binning(size, 1, pooled=True), network), 4).encoder
    for layer in encoder.convolutions:  # sums of these are exact, so rounding tips no neuron
        layer.weight.data = (64 * layer.weight.data).round() / 64
    counts = torch.poisson(40 * torch.rand(3, 1, size, size) ** 4)
    counts[1] = 0
    parameters = [*encoder.convolutions.parameters(), *encoder.descriptor.parameters()]
    expected, got = encoder.encode(counts), encoder.encode_compiled(counts)
    assert_alike(got, expected)
    given = torch.randn(got.grids.shape), torch.randn(2) / 100
    assert_alike(*(torch.autograd.grad((e.grids, e.totals), parameters, given) for e in (got, expected)))


@pytest.mark.parametrize("shape", [(6, 16, 8, 32), (4, 3, 1, 40), (2, 2, 2, 3)])
def test_the_compiled_similarities_give_pytorchs_outputs_and_gradients(shape):
    torch.manual_seed(0)
    grids = torch.randn(shape, requires_grad=True)
    both = similarities_compiled(grids), similarities(grids)
    given = torch.randn(both[0].shape)
    assert_alike(*((scores, *torch.autograd.grad(scores, grids, given)) for scores in both))
