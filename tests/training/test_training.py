import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import spikeplace
from spikeplace.core.presets import PRESETS
from spikeplace.core.settings import Binning, Network
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.trips import TripSamples
from spikeplace.model.vae import Vae
from spikeplace.training.loop import optimise, training_device
from spikeplace.training.losses import Targets, cell_shares, guided_losses, position_codes
from spikeplace.training.objective import FLIP_BUDGET

COMPACT = PRESETS["compact"]


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """Count frames of a camera that pans along a random wall."""
    path = tmp_path_factory.mktemp("frames") / "frames.npy"
    wall = np.kron(np.random.default_rng(0).integers(9, size=(8, 40)), np.ones((4, 4), np.uint8))
    np.save(path, np.stack([wall[:, at : at + 32] for at in range(0, 128, 2)]))
    return path


def moved_by(term, vae):
    vae.zero_grad()
    term.backward(retain_graph=True)
    return {
        name
        for name, part in vae.named_children()
        if any(p.grad is not None and p.grad.any() for p in part.parameters())
    }


def test_each_loss_trains_only_its_own_parts():
    torch.manual_seed(0)
    vae = Vae(COMPACT.network, COMPACT.binning, 9)
    targets = Targets(torch.rand(6, 1, 32, 32), torch.eye(6, 9), torch.randn(6, 16))
    losses = guided_losses(vae, torch.randn(6, 128), targets, COMPACT.schedule, 1e-3)
    assert moved_by(losses["inhibition"], vae) == {"inhibition"}
    assert moved_by(losses["adversary"], vae) == {"mean", "log_variance"}
    assert not vae.mean.weight.grad[:16].any()
    assert moved_by(losses["excitation"], vae) == {"mean", "log_variance", "excitation"}
    assert not vae.mean.weight.grad[16:].any()
    assert moved_by(losses["reconstruction"], vae) == {"mean", "log_variance", "decoder"}


def test_position_codes_follow_the_size_of_the_site():
    xy = np.random.default_rng(0).uniform(0, (6, 4), (50, 2))
    small, large = (position_codes(xy * scale + 7 * scale, False, 16) for scale in (1, 1000))
    np.testing.assert_allclose(small @ small.T, large @ large.T, atol=1e-3)


def test_blurred_labels_keep_their_cell_and_say_how_near_the_next_is():
    cell = np.repeat([2, 0, 1], 40)
    np.testing.assert_array_equal(cell_shares(cell, 4, 0.0), np.eye(4)[cell])
    shares = cell_shares(cell, 4, 0.13)
    np.testing.assert_array_equal(shares.argmax(axis=1), cell)
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    assert (np.diff(shares[25:55, 0]) > 0).all() and shares[39, 0] == pytest.approx(0.46, abs=0.01)
    np.testing.assert_allclose(cell_shares(cell.repeat(3), 4, 0.13)[1::3], shares, atol=0.01)


@pytest.mark.parametrize("place_latents", [0, 4, 8])
def test_place_latents_are_independent_of_the_cells(frames, place_latents):
    site = spikeplace.train(frames, frame_ms=100, place_latents=place_latents, cells=(5, 2), epochs=1)
    if place_latents:
        assert site.weights["excitation.0.weight"].shape == (100, place_latents)
        assert site.weights["inhibition.0.weight"].shape == (100, 64 - place_latents)
        assert site.weights["excitation.6.weight"].shape == (10, 100)
    else:
        assert not [name for name in site.weights if name.startswith(("excitation", "inhibition"))]


def test_the_papers_neurons_learn_their_cells(frames):
    paper = PRESETS["paper"]
    network = Network("filtered", (8, 16), 5, ((16, 4, 4), (2, 4, 4)))
    preset = replace(paper, binning=Binning(16, 20, crop=True), network=network)
    site = spikeplace.train(frames, frame_ms=100, preset=preset, cells=(2, 2), epochs=15)
    latents = []
    localizer = spikeplace.Localizer(site, observer=lambda seen: latents.append(seen.encoding.latents[:16]))
    assert len(list(localizer.run(spikeplace.read(frames, frame_ms=100)))) == 64
    guide = Vae.from_weights(network, preset.binning, 4, site.weights).excitation
    assert (
        np.mean(guide(torch.tensor(np.array(latents))).argmax(dim=1).numpy() == site.cells.of(site.places.xy))
        > 0.85
    )


def test_a_penalty_brings_the_flips_down_to_their_budget(frames):
    paper, network = PRESETS["paper"], Network("filtered", (8, 16), 5, ((16, 4, 4), (2, 4, 4)))
    binning = Binning(16, 20, crop=True)
    samples = [s.entries for s in TripSamples([Trip(spikeplace.read(frames, frame_ms=100), None)], binning)]

    def most_flips(weight):
        schedule = replace(paper.schedule, activity_weight=weight)
        preset = replace(paper, binning=binning, network=network, schedule=schedule)
        site = spikeplace.train(frames, frame_ms=100, preset=preset, cells=(2, 2), epochs=20)
        return Vae.from_weights(network, binning, 4, site.weights).encoder.layers(samples, 2)[1].max()

    assert most_flips(30.0) < 1.2 * FLIP_BUDGET and most_flips(0.0) > 1.5 * FLIP_BUDGET


def test_an_unguided_encoder_trains_without_the_penalty(frames):
    network = Network("filtered", (8, 16), 5, ((16, 4, 4), (2, 4, 4)))
    preset = replace(PRESETS["paper"], binning=Binning(16, 20, crop=True), network=network)
    plain = replace(preset, schedule=replace(preset.schedule, activity_weight=0.0))
    np.testing.assert_equal(
        *(
            spikeplace.train(frames, frame_ms=100, preset=each, place_latents=0, epochs=1).weights
            for each in (preset, plain)
        )
    )


def test_the_seed_decides_the_weights_and_torch_is_left_alone(frames):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    torch.set_num_threads(3)
    a, b, c = (spikeplace.train(frames, frame_ms=100, epochs=2, seed=seed).weights for seed in (1, 1, 2))
    np.testing.assert_equal(a, b)
    assert (a["mean.weight"] != c["mean.weight"]).any()
    assert torch.equal(state, torch.get_rng_state()) and torch.get_num_threads() == 3
    torch.set_num_threads(threads)


def test_weights_that_diverge_under_a_finite_loss_are_not_returned():
    def step(layer, _):
        return {"steep": (layer.weight - layer.weight.detach()).abs().sqrt().sum()}

    with pytest.raises(spikeplace.SpikeplaceError, match="not numbers"):
        optimise(torch.nn.Linear(1, 1), step, 2, replace(COMPACT.schedule, min_updates=0), 0)


def test_a_seed_of_any_length_is_taken():
    with training_device(2**64 + 5):
        assert torch.initial_seed() == 5


def test_more_processes_than_gpus_are_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(spikeplace.SpikeplaceError, match="--nproc-per-node 1"), training_device(0):
        pass


def launch(processes, port, *arguments):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [sys.executable, *([*torchrun, f"--master-port={port}"] if processes > 1 else []), *arguments]
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def test_two_processes_get_the_gradients_of_one(tmp_path):
    for processes in (1, 2):
        with launch(
            processes, 29510, Path(__file__).with_name("one_update.py"), tmp_path / str(processes)
        ) as run:
            assert run.communicate() and run.returncode == 0
    one, two = (torch.load(tmp_path / name) for name in "12")
    for name, gradient in one.items():
        assert gradient.any(), name
        assert (two[name] - gradient).norm() < 1e-3 * gradient.norm(), name


@pytest.mark.parametrize("processes", [1, 2])
def test_a_killed_training_resumes_to_the_same_weights(frames, tmp_path, processes):
    script = tmp_path / "often.py"
    script.write_text(
        "import spikeplace.cli, spikeplace.training.loop as loop\n"
        "loop.CHECKPOINT_EVERY_S = 0.1\nspikeplace.cli.main()"
    )

    def start(name, port):
        return launch(
            processes, port, script, "train", frames, "--frame-ms=100", "--epochs=15", "-o", tmp_path / name
        )

    with start("killed.map", 29511) as killed:
        while not (tmp_path / "killed.map.checkpoint").exists():
            assert killed.poll() is None, killed.stderr.read()
            time.sleep(0.01)
        killed.send_signal(signal.SIGKILL if processes == 1 else signal.SIGTERM)  # torchrun passes it on
        killed.communicate()
    assert not (tmp_path / "killed.map").exists()
    resumed, whole = start("killed.map", 29512), start("whole.map", 29513)
    assert "resuming" in resumed.communicate()[1]
    said = whole.communicate()[1]
    assert "resuming" not in said and "leaked" not in said
    np.testing.assert_equal(
        *(spikeplace.Site.load(tmp_path / name).weights for name in ("killed.map", "whole.map"))
    )
    assert not list(tmp_path.glob("*.checkpoint"))
