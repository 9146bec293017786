"""Noticing that the camera's lens is not the one that the tracker assumes."""

import logging

from spikeplace.runtime.geometry.evidence import STRAINED
from spikeplace.runtime.geometry.measure import Measurement
from spikeplace.runtime.geometry.patches import Canvas
from spikeplace.runtime.geometry.view import Viewer

log = logging.getLogger(__name__)

MAX_ZOOM = 0.02
AT_EASE = 1.3  # times the usual misfit: no lens that is wrong fits so well
PROBE_EVERY, MOST_DOUBT = 25, 60  # samples


class LensCheck:
    """Another focal length is nearly explained by a pose a little ahead or behind, which would be wrong."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._unchecked, self._warned = viewer, 0, False
        self._doubt = 1  # until a sample has fitted without strain

    @property
    def agrees(self) -> bool:
        return not self._doubt

    def check(self, image: Canvas, room: int, found: Measurement, urgent: bool) -> None:
        """Now and then, let the focal length go free, and see whether the landmarks then match better."""
        strain = found.misfit / self._viewer.geometry.fit.misfit
        strained = strain > STRAINED
        self._unchecked += PROBE_EVERY // 5 if strained else 1
        if not urgent and self._unchecked < PROBE_EVERY:
            return
        self._unchecked = 0
        if strain < AT_EASE:  # a narrow view often fits a little better still under some other zoom
            self._doubt = max(self._doubt - 1, 0)
            return
        starts = (0.0, 0.1, -0.1) if strained or self._doubt > 1 else (0.0,)
        merit, zoom = max(self._zoomed(image, room, found, start) for start in starts)
        if abs(zoom) > MAX_ZOOM and merit > 1.1 * _merit(found):
            self._doubt = min(2 * self._doubt + 2, MOST_DOUBT)
        elif abs(zoom) < MAX_ZOOM and not strained:
            self._doubt = max(self._doubt - 1, 0)
        if self._doubt == MOST_DOUBT and not self._warned:
            self._warned = True
            log.warning("this is not the lens that the map was made with; give its calibration with --lens")

    def _zoomed(self, image: Canvas, room: int, found: Measurement, zoom: float) -> tuple[float, float]:
        """The merit and the zoom that the fit settles on, from this zoom."""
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
        return _merit(found), zoom


def _merit(found: Measurement) -> float:
    return found.support / (found.misfit + 0.01) ** 0.5
