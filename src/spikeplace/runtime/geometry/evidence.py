"""What speaks for and against a tracked pose."""

import logging

import numpy as np

from spikeplace.core.samples import Sample
from spikeplace.runtime.geometry.measure import Measurement
from spikeplace.runtime.geometry.patches import Canvas
from spikeplace.runtime.geometry.view import Viewer
from spikeplace.runtime.kernels.images import blur

log = logging.getLogger(__name__)

START, KEEP = 0.27, 0.12
MOST_GAINED, ENOUGH, MOST = 0.3, 0.5, 2.0
FEW_LANDMARKS = 45
MAX_ZOOM, PROBE_EVERY, MOST_DOUBT = 0.02, 25, 60
STRAINED, BROKEN = 2.2, 3.1  # times the usual misfit
CHANGED = 0.08  # four times what Poisson noise gives a tile


class Evidence:
    """A sequential test of whether the tracked pose is the true one.

    A measurement's level is its support, scaled so that 0 is what the map's mirror image reached by chance
    and 1 is what the mapped trips reached. Each sample that shows a moving scene adds to

        total = clip(total + min(level - pivot, MOST_GAINED), 0, MOST)

    The pivot is START until the total first passes ENOUGH, and then KEEP until it has fallen back to 0.
    """

    def __init__(self, viewer: Viewer) -> None:
        self._fit, self._total, self.confirmed = viewer.geometry.fit, 0.0, False
        mapped_rad, own_rad = np.radians([viewer.geometry.lens.fov_deg, viewer.panorama.lens.fov_deg])
        self._width_rad = min(mapped_rad, own_rad)
        self._few = FEW_LANDMARKS * max(self._width_rad / mapped_rad, 0.6)

    @property
    def enough(self) -> bool:
        return self._total > ENOUGH

    @property
    def confidence(self) -> float:
        """One half at ENOUGH, and 0.999 at MOST. It ranks fixes, and is no calibrated chance."""
        return 1 / (1 + 100 ** (ENOUGH - self._total))

    def speaks(self, found: Measurement | None) -> bool:
        """Whether enough landmarks are in view to tell for or against a pose."""
        return found is not None and found.in_view >= self._few

    def may_start(self, found: Measurement) -> bool:
        """A new track needs support all across the view: one panel or door may have twins elsewhere."""
        return found.breadth(self._width_rad) >= self._fit.breadth

    def level(self, found: Measurement | None) -> float:
        if found is None or not found.in_view:
            return 0.0
        # A few landmarks reach a higher support by chance than many do.
        chance = self._fit.chance * max(3 * FEW_LANDMARKS / found.in_view, 1.0) ** 0.5
        level = (found.support - chance) / (self._fit.support - self._fit.chance)
        # Far landmarks still support a pose that is a step off, but they then fit it badly.
        return min(level, KEEP) if found.misfit > BROKEN * self._fit.misfit else level

    def weigh(self, level: float) -> None:
        gained = min(level - (KEEP if self.confirmed else START), MOST_GAINED)
        self._total = min(max(self._total + gained, 0.0), MOST)
        self.confirmed = self._total > (0 if self.confirmed else ENOUGH)

    def forget(self) -> None:
        self._total, self.confirmed = 0.0, False


class LensCheck:
    """Notices a lens of another focal length, which a pose a little ahead or behind would nearly explain."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._unchecked, self._warned = viewer, 0, False
        self._doubt = 1  # until a sample has fitted without strain

    @property
    def agrees(self) -> bool:
        return not self._doubt

    def check(self, image: Canvas, room: int, found: Measurement, urgent: bool) -> None:
        """Now and then, let the focal length go free, and see whether the landmarks then match better."""
        strained = found.misfit > STRAINED * self._viewer.geometry.fit.misfit
        self._unchecked += PROBE_EVERY // 5 if strained else 1
        if not urgent and self._unchecked < PROBE_EVERY:
            return
        starts = (0.0, 0.1, -0.1) if strained or self._doubt > 1 else (0.0,)
        support, zoom = max(self._zoomed(image, room, found, start) for start in starts)
        wrong, self._unchecked = abs(zoom) > MAX_ZOOM and support > 1.15 * found.support, 0
        if wrong:
            self._doubt = min(2 * self._doubt + 2, MOST_DOUBT)
        elif not strained:
            self._doubt = max(self._doubt - 1, 0)
        if self._doubt == MOST_DOUBT and not self._warned:
            self._warned = True
            log.warning("this is not the lens that the map was made with; give its calibration with --lens")

    def _zoomed(self, image: Canvas, room: int, found: Measurement, zoom: float) -> tuple[float, float]:
        """The support and the zoom that the fit settles on, from this zoom."""
        viewer = self._viewer
        if zoom:
            found = viewer.search(image, viewer.nearest(room, found.camera, 1).tolist(), zoom)[1]
        for _ in range(5):
            if abs(found.zoom) < MAX_ZOOM / 8:
                break
            zoom += min(max(2 * found.zoom, -0.04), 0.04)
            found = viewer.measure(
                image, viewer.nearest(room, found.camera), found.camera, viewer.rough, zoom
            )
        return found.support, zoom


def view_moves(before: Sample | None, sample: Sample) -> bool:
    """Whether the counts changed nearly everywhere, from the left of the view to its right."""
    if before is None or before.counts is None or sample.counts is None:
        return True
    change = blur(np.sqrt(sample.counts + 0.375) - np.sqrt(before.counts + 0.375), 1.0) ** 2
    height, width = change.shape[0] // 4, change.shape[1] // 8
    tiles = change[: 4 * height, : 8 * width].reshape(4, height, 8, width).mean(axis=(1, 3))
    return bool(np.count_nonzero(tiles.max(axis=0) > CHANGED) >= 6)
