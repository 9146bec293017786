"""From samples to encodings: one protocol, and a file a kind."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from spikeplace.core.presets import SPECK, load, method_of
from spikeplace.core.samples import Encoding, Sample
from spikeplace.core.settings import Preset

Weights = Mapping[str, np.ndarray]


class Encoder(Protocol):
    """Keeps no state between samples, so that several threads may call it."""

    def __call__(self, sample: Sample, /) -> Encoding: ...


def make_encoder(preset: Preset, weights: Weights, latents: bool = True) -> Encoder:
    """Without `latents`, an encoder whose code does not need them leaves them out."""
    if not latents and method_of(preset) == SPECK:
        weights = {name: value for name, value in weights.items() if name.startswith("encoder.")}
    return load(method_of(preset).encoder)(preset, weights)
