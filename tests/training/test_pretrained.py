import subprocess
import sys
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file

import spikeplace
from spikeplace.core.events import Sensor
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.pretrained import FIRST_LAYER, pretrained_weights
from spikeplace.mapping.trips import TripSamples
from spikeplace.model.vae import Vae
from spikeplace.runtime.binning.pooling import pixels_of_cells
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.kernels.images import blur
from spikeplace.runtime.kernels.sparse import summed
from spikeplace.training import loop
from spikeplace.training.pairs import Pairs
from spikeplace.training.pretraining import recipe, surfaces


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    path = tmp_path_factory.mktemp("frames") / "frames.npy"
    wall = np.kron(np.random.default_rng(0).integers(9, size=(16, 60)), np.ones((4, 4), np.float32))
    np.save(path, np.stack([wall[:, at : at + 64] for at in range(0, 176, 4)]))
    return path


@pytest.mark.parametrize("sensor", [(128, 128), (346, 260), (160, 120), (80, 80), (1280, 720), (34, 34)])
def test_cells_are_equal_compact_and_lose_few_pixels(sensor):
    pixels = pixels_of_cells(Sensor(*sensor), sensor, 64)
    assert len(np.unique(pixels)) > np.prod(sensor) - 64**2
    assert len(np.unique(pixels)) == pixels.size or np.prod(sensor) < 64**2  # no event counts twice
    for position, side, cell in zip(
        np.divmod(pixels, sensor[0]), sensor[::-1], np.indices((64, 64)), strict=True
    ):
        assert np.abs(position + 0.5 - (cell[..., None] + 0.5) * side / 64).max() <= side / 128 + 1.5
    if sensor == (128, 128):  # Speck's own pooling
        assert pixels[3, 5].tolist() == [6 * 128 + 10, 6 * 128 + 11, 7 * 128 + 10, 7 * 128 + 11]


def test_map_pretrained_needs_no_torch(frames, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from spikeplace.cli import main; main()"
    arguments = ["map", "pretrained", frames, "--frame-ms=100", "-o", tmp_path / "site.map"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    site = spikeplace.Site.load(tmp_path / "site.map")
    assert np.abs([fix.place - at for at, fix in enumerate(site.localize(frames, sequence=1))]).max() == 0
    assert len(files("spikeplace").joinpath("pretrained.safetensors").read_bytes()) < 2e6


def test_pretrained_has_no_places_to_append_to(run, frames, tmp_path):
    code, _ = run("map", "pretrained", frames, "--frame-ms=100", "--append", "-o", tmp_path / "site.map")
    assert "leave out --append" in code


def test_the_unit_of_a_frames_counts_does_not_matter(frames, tmp_path):
    np.save(tmp_path / "faint.npy", np.load(frames) / 1024)
    site = spikeplace.Site.pretrained(frames, frame_ms=100)
    faint = site.map(tmp_path / "faint.npy")
    np.testing.assert_allclose(faint.weights[FIRST_LAYER], 1024 * site.weights[FIRST_LAYER], rtol=1e-5)
    np.testing.assert_array_equal(
        site.map(frames, append=True).weights[FIRST_LAYER], site.weights[FIRST_LAYER]
    )


def test_one_event_of_a_sparse_camera_is_worth_a_spike_at_most(clip, tmp_path):
    np.save(tmp_path / "sparse.npy", np.load(clip)[::20])
    site = spikeplace.Site.pretrained(tmp_path / "sparse.npy", sensor="346x260")
    assert np.abs(site.weights[FIRST_LAYER]).max() == pytest.approx(1)


def test_the_decoder_shows_the_scene_of_a_second_trip(site, trips):
    samples = list(TripSamples([Trip(spikeplace.read(trips["second"].events), None)], site.preset.binning))
    counts = np.array([summed(s.entries, 64).reshape(32, 2, 32, 2).sum(axis=(1, 3)) for s in samples])
    wanted = blur(np.sqrt(counts / counts.mean(axis=(1, 2), keepdims=True)), 1.0)
    latents = np.array(
        [encoding.latents for encoding in map(make_encoder(site.preset, site.weights), samples)]
    )
    vae = Vae.from_weights(site.preset.network, site.preset.binning, len(site.cells), site.weights)
    shown = vae.decoder(torch.from_numpy(latents)).detach().numpy()[:, 0]
    assert np.square(shown - wanted).mean() < 0.6 * wanted.var(axis=0).mean()


def test_training_adapts_the_pretrained_layers_a_little(site):
    for name in ("encoder.convolutions.1.weight", "encoder.descriptor.0.weight"):
        before = pretrained_weights()[name]
        assert 0 < np.linalg.norm(site.weights[name] - before) < 0.1 * np.linalg.norm(before)


def test_a_landmark_lies_on_the_same_edge_in_both_views_of_a_pair(site, trips):
    trip = Trip(spikeplace.read(trips["first"].events), spikeplace.read_poses(trips["first"].poses))
    encoder = make_encoder(site.preset, site.weights)
    grids = np.array([encoder(s).features for s in TripSamples([trip], site.preset.binning)], np.float32)
    rng, pairs = np.random.default_rng(0), Pairs(site.places, site.geometry, site.places.xy)
    drawn = pairs.draw(np.arange(0, len(grids), 5), rng)
    drawn[:, 1] = (drawn[:, 0] + 4) % len(grids)  # far enough for the picture to move
    points = pairs.points(drawn, rng)
    pair, point = np.nonzero(~np.isnan(points).any(axis=(1, 3)))
    column, row = ((points[pair, :, point] + 1) / 2 * grids.shape[2:0:-1]).astype(int).T
    grids -= grids.mean(axis=(0, 2), keepdims=True)
    first, second = grids[drawn[pair].T, row, column]
    unmoved = grids[drawn[pair, 1], row[0], column[0]]
    assert len(pair) > 500 and (first * second).sum() > 1.3 * (first * unmoved).sum()


def test_pretraining_resumes_to_the_same_weights(run, tmp_path, monkeypatch):
    (folder := tmp_path / "panoramas").mkdir()
    assert "holds no pictures" in run("pretrain", folder, "-o", tmp_path / "a.safetensors")[0]
    Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 64), dtype=np.uint8)).save(
        folder / "a.png"
    )
    views = recipe.render_groups(folder, 4, 0)
    assert np.isfinite(views).all() and views.any(axis=(-1, -2)).mean() > 0.9
    monkeypatch.setattr(recipe, "render_groups", lambda *_: views)
    monkeypatch.setattr(recipe, "SCHEDULE", replace(recipe.SCHEDULE, epochs=3, batch=2))
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)

    def pretrain(name):
        assert run("pretrain", folder, "--rooms", 4, "-o", tmp_path / name)[0] == 0
        return load_file(tmp_path / name)

    whole, noisy_counts, calls = pretrain("whole.safetensors"), recipe.noisy_counts, []

    def killed_once(clean):
        calls.append(clean)
        if len(calls) == 4:
            raise InterruptedError
        return noisy_counts(clean)

    monkeypatch.setattr(recipe, "noisy_counts", killed_once)
    run("pretrain", folder, "--rooms", 4, "-o", tmp_path / "resumed.safetensors")
    np.testing.assert_equal(pretrain("resumed.safetensors"), whole)
    assert len(calls) == 6 + 1 and not list(tmp_path.glob("*.checkpoint"))
    assert {n: v.shape for n, v in whole.items()} == {n: v.shape for n, v in pretrained_weights().items()}


def test_a_panorama_of_16_bits_is_the_same_picture_and_one_of_floats_is_refused(tmp_path):
    grey = np.random.default_rng(0).integers(256, size=(32, 64), dtype=np.uint8)
    for name, pixels in {"8.png": grey, "16.png": grey * np.uint16(257), "32.tif": np.float32(grey)}.items():
        Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_array_equal(surfaces._sides(tmp_path / "16.png"), surfaces._sides(tmp_path / "8.png"))
    with pytest.raises(spikeplace.SpikeplaceError, match=r"32\.tif: .* 8 bits"):
        surfaces._sides(tmp_path / "32.tif")
