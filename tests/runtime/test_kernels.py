"""The compiled primitives, against the plain NumPy that they stand for."""

import numpy as np
import pytest

from spikeplace.runtime.geometry.patches import HALF, ROWS, WEAK, canvas, search
from spikeplace.runtime.kernels.dots import best_dots, quantise
from spikeplace.runtime.kernels.images import blur, gaussian
from spikeplace.runtime.kernels.lanes import LANES


@pytest.mark.parametrize("shape", [(86, 115), (3, 2, 7, 7), (1, 40), (33, 1), (2, 16, 16)])
@pytest.mark.parametrize("sigma", [0.1, 0.55, 3.0])
def test_a_blur_is_the_product_with_two_gaussian_matrices(shape, sigma):
    images = np.random.default_rng(0).normal(size=shape)
    wanted = gaussian(shape[-2], sigma) @ images @ gaussian(shape[-1], sigma).T
    np.testing.assert_allclose(blur(images, sigma), wanted, atol=1e-5)


@pytest.mark.parametrize("count", [0, 1, 6, 259])
@pytest.mark.parametrize("shifts", [1, LANES])
def test_best_dots_of_any_number_of_rows_and_of_their_first_elements(count, shifts):
    rng = np.random.default_rng(0)
    (rows, scales), chosen = quantise(rng.normal(size=(50, 37))), rng.integers(50, size=count)
    columns = rng.normal(size=(21, shifts)).astype(np.float32)
    wanted = ((rows * scales[:, None])[chosen, :21] @ columns).max(axis=1)
    np.testing.assert_allclose(best_dots(rows, scales, chosen, columns), wanted, atol=1e-4)


@pytest.mark.parametrize(("column", "row"), [(25, 15), (0, 0), (49, 29), (-14, 32), (25, -9), (-1e6, 0)])
def test_a_patch_is_scored_wherever_its_window_overlaps_the_image(column, row):
    rng = np.random.default_rng(0)
    edges, patch = rng.normal(size=(30, 50)).astype(np.float32), rng.integers(-30, 30, (7, 7), np.int8)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(edges, HALF), patch.shape)
    cosines = (around * patch / 127).sum(axis=(2, 3)) / np.sqrt(WEAK + (around**2).sum(axis=(2, 3)))
    image, expected = canvas(edges, np.ones_like(edges)), np.array([[column, row]], float)
    [scores], [(left, top)] = search(image, patch.reshape(1, -1), expected)
    y, x = np.mgrid[top : top + ROWS, left : left + LANES]
    wanted = np.pad(cosines, 1)[y.clip(-1, 30) + 1, x.clip(-1, 50) + 1]
    np.testing.assert_allclose(scores, wanted, atol=1e-5)
