"""The weights that the package ships, and their scaling to a site's camera."""

from importlib.resources import files

import numpy as np
from safetensors.numpy import load

from spikeplace.core.settings import THRESHOLD
from spikeplace.mapping.trips import TripSamples

FIRST_LAYER, EVENTS = "encoder.convolutions.0.weight", "encoder.usual_events"


def pretrained_weights() -> dict[str, np.ndarray]:
    """Those of `core.presets.PRETRAINED`, as `spikeplace pretrain` wrote them."""
    saved = load(files("spikeplace").joinpath("pretrained.safetensors").read_bytes())
    return {name: value.astype(np.float32) for name, value in saved.items()}


def scaled_to(weights: dict[str, np.ndarray], samples: TripSamples) -> dict[str, np.ndarray]:
    """The same network for the camera and the pace of these samples, with as many spikes as before.

    A chip has no gain control, so this is set once for a map. No event may be worth more than a spike;
    frames may hold their counts in any unit, and are scaled freely.
    """
    if EVENTS not in weights:
        return weights
    first = weights[FIRST_LAYER]
    gain, frames = weights[EVENTS] / samples.usual_events, samples.trips[0].recording.frame_us
    gain = np.float32(gain if frames else min(gain, THRESHOLD / np.abs(first).max()))
    return weights | {FIRST_LAYER: first * gain, EVENTS: np.array(weights[EVENTS] / gain)}
