"""The table of presets: each one's settings, and the code that trains it, encodes and makes its codes.

Functions are named here as text and loaded on first use, because the trainers and most baselines need
torch, which a robot does not have.
"""

import pkgutil
from dataclasses import replace
from typing import Any, NamedTuple

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.settings import Binning, Network, Preset, Schedule


class Method(NamedTuple):
    encoder: str  # takes a preset and its weights, and gives an `Encoder`
    trainer: str | None  # gives those weights
    coder: str  # a key of `runtime.places.codes.CODERS`


_SPIKING, _BASELINE = "runtime.encoders.spiking:SpikingEncoder", "baselines:make_encoder"
COUNTS = Method("runtime.encoders.counts:make_encoder", None, "image")
EDGES = Method("runtime.encoders.edges:EdgeEncoder", None, "grid")
SPECK = Method("runtime.encoders.speck:SpeckEncoder", "training.adapt:adapt", "steady grid")
NEURONS = {
    "speck": SPECK,
    "integrate": Method(_SPIKING, "training.fit:fit", "edges"),
    "filtered": Method(_SPIKING, "training.fit:fit", "latents"),
}
METHODS = {  # of the presets without a `Network`
    "counts": COUNTS,
    "edges": EDGES,
    "netvlad": Method(_BASELINE, "baselines:fit", "vector"),
    "spiking-netvlad": Method(_BASELINE, "baselines:fit", "vector"),
    "stdp": Method(_BASELINE, "baselines:fit", "vector"),
}

PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            "compact",
            Binning(size=64, steps=1, pooled=True),
            Network(
                "speck",
                (8, 8),
                4,
                decoder=((64, 3, 1), (32, 3, 2), (16, 3, 2), (1, 4, 2)),
                descriptor=(48, 16),
            ),
            Schedule(
                epochs=1,
                batch=8,
                rate=3e-3,
                min_updates=450,
                beta=1e-3,
                cell_weight=3.0,
                position_weight=0.2,
                adversary_weight=0.01,
                activity_weight=1.0,
                augment=True,
            ),
        ),
        Preset(
            "paper",
            Binning(size=128, steps=50, crop=True),
            Network("filtered", (32, 64, 128), 5, decoder=((128, 8, 4), (64, 4, 4), (32, 2, 2), (2, 2, 2))),
            Schedule(
                epochs=9,
                batch=8,
                rate=8e-3,
                beta=1.2,
                cell_weight=200.0,
                adversary_weight=0.05,
                activity_weight=3.0,
                augment=True,
                max_gradient=50.0,
                label_blur=0.13,
            ),
            matcher="sequence",
        ),
        Preset("counts", Binning(size=32, steps=1)),
        Preset("edges", Binning(size=64, steps=1)),
        Preset(
            "netvlad",
            Binning(size=64, steps=1, pictures=True),
            schedule=Schedule(epochs=3, batch=16, rate=1e-5, min_updates=40),
            matcher="sequence",
        ),
        Preset(
            "spiking-netvlad",
            Binning(size=64, steps=4),
            schedule=Schedule(epochs=4, batch=16, rate=1e-3, min_updates=60),
            matcher="sequence",
        ),
        Preset(
            "stdp",
            Binning(size=28, steps=1, pictures=True),
            # An update is one picture. The learning rates belong to the STDP rule.
            schedule=Schedule(epochs=8, batch=1, rate=0.0, min_updates=12_000),
            matcher="sequence",
        ),
    )
}

PRETRAINED = replace(PRESETS["compact"].with_options(place_latents=0), schedule=None)
"""The network whose weights the package ships. It has no guides, since it knows no site."""


def find_preset(preset: str | Preset) -> Preset:
    if isinstance(preset, Preset):
        return preset
    if not isinstance(preset, str) or preset not in PRESETS:
        raise SpikeplaceError(f"there is no preset {preset!r}; choose one of {', '.join(PRESETS)}")
    return PRESETS[preset]


def method_of(preset: Preset) -> Method:
    """A user's own preset, whatever its name, works as the one of ours whose neurons it has."""
    if preset.network is not None:
        if preset.network.neuron not in NEURONS:
            raise SpikeplaceError(f"the preset {preset.name!r} needs a neuron of {', '.join(NEURONS)}")
        return NEURONS[preset.network.neuron]
    if preset.name in METHODS:
        return METHODS[preset.name]
    if preset.schedule is None:
        return COUNTS
    raise SpikeplaceError(
        f"the preset {preset.name!r} has a schedule and no network; give it one, or keep a baseline's name"
    )


def load(name: str) -> Any:
    """A function that `METHODS` names."""
    return pkgutil.resolve_name(f"spikeplace.{name}")
