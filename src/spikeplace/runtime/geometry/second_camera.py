"""Showing the encoder what a second camera sees as the map's camera would have seen it."""

from dataclasses import replace

import numpy as np

from spikeplace.core.events import Frame, Sensor
from spikeplace.core.samples import Encoding, Sample
from spikeplace.core.site import SiteData
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import Window
from spikeplace.runtime.encoders import Encoder
from spikeplace.runtime.geometry.edges import Resampler, pooled_pixels
from spikeplace.runtime.geometry.view import Viewer
from spikeplace.runtime.kernels.images import averaging, blur

SIGMA = 0.6  # pixels of the counts: a cell of a sample covers about two a side
ALIKE = 0.03  # two cameras see the same if their widths (as a share) and tilts (in radians) differ by less


def through_mapped_lens(site: SiteData, viewer: Viewer, encoder: Encoder) -> Encoder:
    """The encoder for the viewer's camera. Counts have no time, so one that needs it stays as it is."""
    lens, mount, mapped = viewer.panorama.lens, viewer.mount, viewer.geometry
    tilts = mount.pitch - mapped.mount.pitch, mount.roll - mapped.mount.roll
    same = (
        lens.sensor == site.sensor and np.abs([lens.fov_deg / mapped.lens.fov_deg - 1, *tilts]).max() < ALIKE
    )
    return encoder if same or site.preset.binning.steps > 1 else SecondCamera(site, viewer, encoder)


class SecondCamera:
    """An `Encoder` whose codes match the map's, so that recognition can name places through another lens.

    What this camera does not see is blank. A grid of descriptors has the map's mean there, which is no clue.
    """

    def __init__(self, site: SiteData, viewer: Viewer, encoder: Encoder) -> None:
        binning, mapped, panorama = site.preset.binning, viewer.geometry, viewer.panorama
        size, sensor = binning.size, np.array(mapped.lens.sensor)
        cell = (np.full(2, sensor.min()) if binning.crop else sensor) / size  # in the map's pixels
        cells = np.stack(np.meshgrid(range(size), range(size)), axis=-1)
        directions = mapped.lens.directions((cells - (size - 1) / 2) * cell + (sensor - 1) / 2)
        to_own = replace(mapped.mount, yaw=0).rotation.T @ replace(viewer.mount, yaw=0).rotation
        x, y, depth = pooled_pixels(panorama.lens, panorama.pool, directions @ to_own)
        self._seen = depth > 0
        self._resampler = Resampler(x, y, self._seen, panorama.lens.sensor.width // panorama.pool)
        # A pixel's events grow with the focal length, as edges cross it faster.
        self._gain = (
            mapped.lens.fx / panorama.lens.fx / panorama.pool**2 * (cell.prod() if binning.pooled else 1)
        )
        self._binner, self._encoder = Binner(binning, Sensor(size, size)), encoder
        self._usual = site.index.codebook.arrays["centre"] if "grid" in site.index.codebook.coder else None
        self._shares: np.ndarray | None = None  # of each descriptor's part of the view that is seen

    def __call__(self, sample: Sample) -> Encoding:
        assert sample.counts is not None
        counts = self._resampler(blur(sample.counts, SIGMA)) * np.float32(self._gain)
        counts[~self._seen] = counts.sum() / max(self._seen.sum(), 1)
        encoding = self._encoder(self._binner(Window(0, 1, Frame(0, 1, counts), False)))
        if self._usual is None:
            return encoding
        if self._shares is None:
            down, across = (averaging(len(counts), len(counts), n) for n in encoding.features.shape[:2])
            self._shares = (down @ self._seen @ across.T)[..., None]
        return encoding._replace(features=self._usual + self._shares * (encoding.features - self._usual))
