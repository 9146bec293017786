import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import spikeplace
from spikeplace.core.presets import PRESETS, PRETRAINED
from spikeplace.core.samples import ENTRY, NOTHING, Encoding, Sample
from spikeplace.mapping.pretrained import pretrained_weights
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.kernels.dots import quantise, unit
from spikeplace.runtime.kernels.images import averaging, band_pass, blur
from spikeplace.runtime.kernels.lanes import LANES
from spikeplace.runtime.places.codes import SteadyGridCoder, fit_codebook, make_coder, stored
from spikeplace.runtime.places.grids import by_columns, principal_axes, project_shifts


def sample_of(counts):
    entries = np.array([(0, y, x, 0, counts[y, x]) for y, x in np.argwhere(counts)], ENTRY)
    return Sample(0, entries, NOTHING, int(counts.sum()), True)


def scenes(count, width=64):
    rng = np.random.default_rng(0)
    return rng.poisson(30 * np.abs(blur(rng.normal(size=(count, 64, width)), 1.5)))


def test_edges_compares_as_its_whole_patches_do():
    def whole_patches(counts):
        edges = band_pass(np.sqrt(averaging(64, 64, 48) @ counts), 0.7, 3)
        energy = blur(edges**2, 3)
        patches = sliding_window_view(np.pad(edges / np.sqrt(energy + 0.3 * energy.mean()), 2), (6, 6)) / 2
        patches = patches[::2, ::2] / np.sqrt(1 + (patches[::2, ::2] ** 2).sum(axis=(2, 3), keepdims=True))
        return unit((patches[::2] + patches[1::2]).ravel())

    encoder, wall = make_encoder(PRESETS["edges"], {}), scenes(1, 80)[0]
    views = [wall[:, at : at + 64] for at in (0, 1, 2, 4, 16)]
    ours = np.array([unit(encoder(sample_of(view)).features.astype(float).ravel()) for view in views])
    plain = np.array([whole_patches(view) for view in views])
    np.testing.assert_allclose(ours @ ours[0], plain @ plain[0], atol=0.12)


@pytest.mark.parametrize("preset", [PRESETS["edges"], PRETRAINED], ids=lambda preset: preset.name)
def test_a_mirrored_scene_gives_the_reversed_grid(preset):
    encoder, counts = make_encoder(preset, pretrained_weights()), scenes(1)[0]
    grid, mirrored = (encoder(sample_of(c)).features for c in (counts, counts[:, ::-1]))
    np.testing.assert_allclose(mirrored, grid[:, ::-1, ::-1], atol=1e-3)
    assert grid.std() > 0.05


@pytest.mark.parametrize("shape", [(24, 32, 4), (8, 16, 16), (3, 20, 5)])
def test_every_lane_holds_the_shifted_grid(shape):
    rng, columns = np.random.default_rng(0), shape[1]
    waves, step = rng.normal(size=(2, shape[0], 1, shape[2])), columns / (2 * LANES)

    def grid_at(shift):
        x = (np.arange(columns)[:, None] + shift + 0.5) / columns
        return (np.sin(np.pi * x.clip(0, 1)) ** 2 * (waves[0] + waves[1] * np.sin(9 * x))).astype(np.float32)

    basis, scales = quantise(unit(by_columns(np.array([grid_at(shift) for shift in (-2, -0.5, 0, 1, 2.5)]))))
    for lane, got in enumerate(project_shifts(grid_at(0), basis, scales).T):
        shift = (lane - LANES // 2) * step
        wanted = basis * scales[:, None] @ unit(by_columns(grid_at(shift)))
        np.testing.assert_allclose(got, wanted, atol=1e-5 if shift % 1 == 0 else 0.04)


def test_the_axes_hold_nearly_as_much_as_the_exact_ones():
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(300, 200)) / np.sqrt(1 + np.arange(200))).astype(np.float32)
    axes = principal_axes(vectors, 40)
    np.testing.assert_allclose(axes @ axes.T, np.eye(40), atol=1e-4)
    assert np.square(vectors @ axes.T).sum() > 0.98 * np.square(np.linalg.svdvals(vectors)[:40]).sum()


@pytest.mark.parametrize("rank", [0, 1, 7])
def test_vectors_of_few_directions_get_only_those_axes(rank):
    rng = np.random.default_rng(0)
    axes = principal_axes((rng.normal(size=(30, rank)) @ rng.normal(size=(rank, 200))).astype(np.float32), 40)
    np.testing.assert_allclose(axes @ axes.T, np.eye(rank) if rank else [[0]], atol=1e-4)


def test_a_stored_code_is_the_one_that_is_matched_without_a_shift():
    grids = np.random.default_rng(0).normal(size=(300, 4, 16, 2)).astype(np.float16)
    encodings = [Encoding(features=grid) for grid in grids]
    codebook = fit_codebook("steady grid", encodings, 0)
    codes, scales, _ = stored(codebook, encodings)
    matched = np.array([make_coder(codebook).code(encoding).columns[:, LANES // 2] for encoding in encodings])
    np.testing.assert_allclose(codes * scales[:, None], unit(matched), atol=2e-3)


def test_rows_that_change_at_every_step_count_for_less():
    rng = np.random.default_rng(0)
    wall = rng.normal(size=(4, 80, 2)).astype(np.float32)
    grids = np.array([wall[:, at : at + 32] for at in range(40)])
    grids[:, 3] = rng.normal(size=grids[:, 3].shape)
    weights = SteadyGridCoder.fit([Encoding(features=grid) for grid in grids], 0).row_weights.ravel()
    np.testing.assert_allclose(weights, [1, 1, 1, 0.2**0.5], atol=0.05)


def test_an_edges_map_is_saved_grown_and_scored(tmp_path):
    wall, paths = scenes(1, 300)[0], [tmp_path / name for name in ("a.npy", "b.npy")]
    views = np.stack([wall[:, at : at + 64] for at in range(0, 236, 4)])
    np.save(paths[0], views[:30])
    np.save(paths[1], views[30:])
    spikeplace.train(paths[0], frame_ms=100, preset="edges").save(tmp_path / "a.map")
    site = spikeplace.Site.load(tmp_path / "a.map").map(paths[1], append=True)
    assert not site.weights and len(site.edges_index.codes) == len(views)
    places = [fix.place for fix in site.localize(paths[1], sequence=1)]
    assert np.abs(np.subtract(places, range(30, len(views)))).max() <= 4  # the search spans four views
