"""The training-free baseline, which matches the event counts themselves."""

import numpy as np

from spikeplace.core.samples import Encoding, Sample
from spikeplace.core.settings import Preset
from spikeplace.runtime.binning.binner import MIN_SCENE_SIZE
from spikeplace.runtime.encoders import Encoder, Weights
from spikeplace.runtime.kernels.images import band_pass

FINE_SIGMA, COARSE_SIGMA = 1.0, 3.0


def encode_counts(sample: Sample) -> Encoding:
    """The edges of the square-rooted counts. A frame too small to filter gives its centred logarithms."""
    if len(sample.image) < MIN_SCENE_SIZE:
        image = np.log1p(sample.image)
        return Encoding(features=image - image.mean())
    return Encoding(features=band_pass(np.sqrt(sample.image), FINE_SIGMA, COARSE_SIGMA))


def make_encoder(preset: Preset, weights: Weights) -> Encoder:
    return encode_counts
