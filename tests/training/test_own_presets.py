"""A user's own preset either works to the end, or is refused before anything is read."""

from dataclasses import replace

import numpy as np
import pytest

import spikeplace
from spikeplace.core.presets import PRESETS
from spikeplace.core.settings import Binning, Network

COMPACT = PRESETS["compact"]
TINY = replace(COMPACT, binning=Binning(16, 2), network=Network("integrate", (3, 5), 2, ((2, 8, 1),)))
TINY_PAPER = replace(
    PRESETS["paper"], binning=Binning(16, 9), network=Network("filtered", (4,), 3, ((2, 16, 1),))
)


def with_network(preset, **changes):
    return replace(preset, network=replace(preset.network, **changes))


@pytest.mark.parametrize(
    "preset",
    [
        replace(PRESETS["counts"], name="mine"),
        replace(TINY, name="counts"),
        replace(with_network(COMPACT, channels=(4, 6, 5), latents=32), name="deeper", binning=Binning(32, 4)),
        replace(with_network(COMPACT, decoder=((2, 8, 1),)), name="own decoder"),
        replace(TINY, name="paper"),
        replace(TINY_PAPER, name="stdp", schedule=COMPACT.schedule),
    ],
    ids=lambda preset: preset.name,
)
def test_a_renamed_preset_trains_saves_and_localizes(tmp_path, preset):
    wall = np.kron(np.random.default_rng(0).integers(9, size=(8, 20)), np.ones((4, 4), np.uint8))
    np.save(frames := tmp_path / "frames.npy", np.stack([wall[:, at : at + 32] for at in range(0, 48, 2)]))
    site = spikeplace.train(frames, frame_ms=100, preset=preset, epochs=preset.schedule and 1)
    site.save(tmp_path / "site.map")
    loaded = spikeplace.Site.load(tmp_path / "site.map")
    assert loaded.preset.name == preset.name and bool(loaded.weights) == bool(preset.network)
    assert [fix.place for fix in loaded.localize(frames)] == [fix.place for fix in site.localize(frames)]


@pytest.mark.parametrize(
    ("preset", "named"),
    [
        (with_network(COMPACT, kernel=3), "kernel must be even"),
        (with_network(TINY_PAPER, kernel=4), "kernel must be odd"),
        (with_network(COMPACT, neuron="leaky"), "neuron"),
        (with_network(COMPACT, channels=(8, 300)), "channels"),
        (with_network(TINY, channels=(1, 8)), "first layer"),
        (with_network(COMPACT, place_latents=6), "multiple of 4"),
        (with_network(COMPACT, descriptor=()), "descriptor"),
        (with_network(COMPACT, latents=16), "fewer than its latents"),
        (with_network(TINY_PAPER, decoder=((2, 8, 1),)), "side of 16"),
        (replace(COMPACT, binning=Binning(60, 4)), "multiple of 8"),
        (replace(TINY_PAPER, binning=Binning(16, 2)), "steps"),
        (replace(COMPACT, schedule=None), "schedule"),
        (replace(COMPACT, matcher="best"), "matcher"),
        (replace(PRESETS["stdp"], name="mine"), "baseline's name"),
        (["compact"], "no preset"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_preset_that_cannot_work_is_refused_first(preset, named):
    with pytest.raises(spikeplace.SpikeplaceError, match=named):
        spikeplace.train("never-opened.npy", preset=preset)
