"""What speaks for and against a tracked pose."""

import numpy as np

from spikeplace.runtime.geometry.measure import Measurement
from spikeplace.runtime.geometry.view import Viewer

START, KEEP = 0.27, 0.12  # the levels of support that begin a track, and that keep one
MOST_GAINED, ENOUGH, MOST = 0.3, 0.5, 2.0  # of the total: from one sample, for a known fix, and ever
FEW_LANDMARKS = 45  # fewer in view tell nothing for or against a pose
STRAINED, BROKEN = 2.4, 3.3  # times the usual misfit


class Evidence:
    """A sequential test of whether the tracked pose is the true one.

    A measurement's level is its support, scaled so that 0 is what the map's mirror image reached by chance
    and 1 is what the mapped trips reached. Each sample that shows a moving scene adds to

        total = clip(total + min(level - pivot, MOST_GAINED), 0, MOST)

    The pivot is START until the total first passes ENOUGH, and then KEEP until it has fallen back to 0.
    A new track gains nothing from a sample whose landmarks fit with strain, or only in a part of the view.
    """

    def __init__(self, viewer: Viewer) -> None:
        self._fit, self._total, self.confirmed = viewer.geometry.fit, 0.0, False
        self._new = True  # the track does not go on from a confirmed one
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
        """A new track needs support all across the view, and from its background: a panel may have twins."""
        return found.reaches_back() and self._broad(found)

    def level(self, found: Measurement | None) -> float:
        if found is None or not found.in_view:
            return 0.0
        # A few landmarks reach a higher support by chance than many do.
        chance = self._fit.chance * max(3 * FEW_LANDMARKS / found.in_view, 1.0) ** 0.5
        level = (found.support - chance) / (self._fit.support - self._fit.chance)
        # Far landmarks still support a pose that is a step off, but they then fit it badly.
        return min(level, KEEP) if found.misfit > BROKEN * self._fit.misfit else level

    def weigh(self, found: Measurement) -> None:
        gained = min(self.level(found) - (KEEP if self.confirmed else START), MOST_GAINED)
        if self._new and (found.misfit > STRAINED * self._fit.misfit or not self._broad(found)):
            gained = min(gained, 0.0)
        self._total = min(max(self._total + gained, 0.0), MOST)
        self.confirmed = self._total > (0 if self.confirmed else ENOUGH)
        self._new = self._total == 0 or (self._new and not self.confirmed)

    def restart(self, near: bool) -> None:
        """For a rival pose. One that is near the last keeps so much that one good sample confirms it."""
        self._total, self.confirmed = min(self._total, ENOUGH / 2) if near else 0.0, False
        self._new = self._new or not near

    def _broad(self, found: Measurement) -> bool:
        return found.breadth(self._width_rad) >= self._fit.breadth
