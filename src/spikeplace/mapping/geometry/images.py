"""The edge images of the samples that are being mapped."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from spikeplace.core.samples import Sample
from spikeplace.runtime.geometry.edges import edge_image, noise_level

LEVELS = 32  # of an edge image in 8 bits, to each unit


class EdgeImages(Sequence[np.ndarray]):
    """They are kept in 8 bits."""

    def __init__(self) -> None:
        self._images: list[np.ndarray] = []
        self.noise: list[float] = []  # of each pixel of an image

    def add(self, sample: Sample) -> None:
        assert sample.counts is not None
        self._images.append(np.rint(LEVELS * edge_image(sample.counts)).clip(-127, 127).astype(np.int8))
        self.noise.append(noise_level(sample))

    def keep(self, chosen: np.ndarray) -> None:
        """Forget the images that a mask leaves out."""
        self._images, self.noise = list(compress(self._images, chosen)), list(compress(self.noise, chosen))

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        return self._images[index] * np.float32(1 / LEVELS)
