"""Following the robot's pose from sample to sample, and deciding when it is known.

Each sample, the pose is moved on by the predicted step and measured against the nearest landmarks. Its
*level* is the measurement's support, scaled so that 0 is what the map's mirror image reached by chance
and 1 what the mapped trips reached. A sequential test adds up levels:

    evidence = min(evidence + min(level - pivot, MOST_GAINED), MOST_EVIDENCE)

The pivot is START for a new track and KEEP once it has been confirmed. A fix is known where the evidence
is over ENOUGH and either this sample's level is over KEEP, or odometry vouches for the step and nothing
in view speaks against it. While the level is low, recognition names places to try a rival track at.
"""

import cmath
import logging
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spikeplace.core.samples import Fix, Sample, Status
from spikeplace.core.site import SiteData
from spikeplace.runtime.geometry.measure import Measurement
from spikeplace.runtime.geometry.motion import Predictor, step_between, stepped
from spikeplace.runtime.geometry.patches import Canvas
from spikeplace.runtime.geometry.uncertainty import error_covariance
from spikeplace.runtime.geometry.view import SWAY, Viewer
from spikeplace.runtime.odometry import Motion
from spikeplace.runtime.places import route

log = logging.getLogger(__name__)

START, KEEP = 0.27, 0.12
MOST_GAINED, ENOUGH, MOST_EVIDENCE = 0.3, 0.5, 2.0
FEW_LANDMARKS = 60  # in view: too few to speak for or against a pose
MAX_DEVIATION_M, MAX_DEVIATION_RAD = 0.3, np.radians(3)  # of a known fix; the first is in keyframe spacings
MAX_ZOOM, MAX_MISFIT = 0.012, 2.2

Recognise = Callable[[bool], tuple[Fix, np.ndarray]]
"""Gives this sample's fix by recognition alone, and the likeliest places. True makes it start afresh."""


class PoseTracker:
    def __init__(self, site: SiteData, viewer: Viewer) -> None:
        self._site, self._viewer, self._fit = site, viewer, viewer.geometry.fit
        self._rooms = route.rooms(site.places, site.trips)
        self._bends, self._place = route.bends(site.places), 0
        self._measured_rooms = set(viewer.rooms.tolist())
        self._predictor = Predictor(self._fit, viewer.mount)
        self._room, self._camera = -1, np.zeros(5)  # no room: no track
        self._spread = np.zeros((5, 5))  # the covariance of the camera as last measured
        self._unseen = np.zeros(2)  # the deviations, in metres and radians, that it has gained since
        self._evidence, self._confirmed, self._measured, self._known = 0.0, False, False, False
        self._searching, self._zoom_weight = False, 0.0
        self._t, self._turn, self._zoom, self._warned = math.nan, 0, 0.0, False

    def update(
        self, sample: Sample, image: Canvas | None, motion: Motion | None, recognise: Recognise
    ) -> Fix:
        """`image` is None for a sample without a scene."""
        period_s = sample.t - self._t if sample.t > self._t else self._site.period_s
        self._t = sample.t
        if sample.restarted:
            self._evidence, self._known = 0.0, False
        before, was_measured = self._camera, self._measured
        still = self._predictor.wheels.still(motion, period_s)
        if image is None:  # an event camera sees nothing when it stops
            self._predictor.slow_down(0.0)
        step, deviations, vouched = self._predictor.predict(motion, period_s, self._bends[self._place])
        if not still:
            self._camera, self._unseen = stepped(before, step), self._unseen + deviations

        found, guess = self._measure(image, vouched or still), None
        level = self._level(found)
        self._searching, was_searching = (
            not self._confirmed or (image is not None and level < START),
            self._searching,
        )
        if self._searching:
            guess, places = recognise(not was_searching)
            if image is not None and self._take_rival(image, places, level):
                found, was_measured = self._rival, False
                level = self._level(found)

        self._measured = (
            found is not None
            and found.misfit < MAX_MISFIT * self._fit.misfit
            and level > (KEEP if self._known else (KEEP + START) / 2)
        )
        if found is not None and self._measured:
            self._accept(found, step / period_s)
            if was_measured:
                self._predictor.learn(step_between(before, self._camera), period_s)
        else:
            self._predictor.slow_down(0.8)

        # A camera that gives not even noise may be dead, and nothing vouches for that.
        silent = found is None or found.in_view < FEW_LANDMARKS
        carried = self._known and sample.events > 0 and (still or (vouched and silent))
        if found is not None and (self._measured or not carried):
            gained = min(level - (KEEP if self._confirmed else START), MOST_GAINED)
            self._evidence = min(max(self._evidence + gained, 0.0), MOST_EVIDENCE)
            self._confirmed = self._evidence > (0 if self._confirmed else ENOUGH)
        self._known = self._evidence > ENOUGH and (self._measured or carried) and self._is_sharp()
        if guess is not None and not self._confirmed:
            return self._recognised(guess)
        return self._fix("known" if self._known else "no_signal" if image is None else "unknown")

    def _measure(self, image: Canvas | None, by_wheels: bool) -> Measurement | None:
        if image is None or self._room < 0:
            return None
        step_m = self._fit.speed_m_s * self._site.period_s
        off_m, off_rad = self._unseen + np.array([0.3 * step_m, 0.01])
        slack = np.array(
            [min(off_m, self._viewer.geometry.spacing_m)] * 2 + [min(off_rad, 0.2), SWAY / 2, SWAY / 2]
        )
        prior = np.linalg.inv(self._spread + np.diag(slack**2))
        self._prior = prior
        return self._viewer.measure(
            image, self._viewer.nearest(self._room, self._camera), self._camera, prior
        )

    def _level(self, found: Measurement | None) -> float:
        if found is None:
            return 0.0
        # Few landmarks reach a higher support by chance.
        chance = self._fit.chance * max(2 * FEW_LANDMARKS / max(found.in_view, 1), 1.0) ** 0.5
        return (found.support - chance) / (self._fit.support - self._fit.chance)

    def _take_rival(self, image: Canvas, places: np.ndarray, level: float) -> bool:
        """Search near the recognised places, near the last pose, and at one more keyframe in turn."""
        viewer, mapped = self._viewer, self._site.places
        self._turn += 1
        keyframes = [int(self._turn * 0.618 % 1 * len(viewer.rooms))]
        for place in places:
            camera = np.array([*mapped.xy[place], mapped.yaw[place] + viewer.mount.yaw])
            keyframes += viewer.nearest(self._rooms[place], camera, 1).tolist()
        if self._room >= 0:
            near = viewer.nearest(self._room, self._camera)
            keyframes.append(int(near[self._turn % len(near)]))
        room, self._rival = viewer.search(image, list(dict.fromkeys(keyframes)))
        if self._level(self._rival) < max(level + KEEP, START):
            return False
        apart_m = math.dist(self._rival.camera[:2], self._camera[:2])
        if room != self._room or apart_m > 2 * viewer.geometry.spacing_m:
            self._evidence, self._confirmed, self._known = 0.0, False, False
        self._room, self._prior = room, viewer.rough
        return True

    def _accept(self, found: Measurement, rate: np.ndarray) -> None:
        self._camera, self._unseen = found.camera, np.zeros(2)
        self._spread = np.linalg.inv(found.information + self._prior)
        keyframe = self._viewer.nearest(self._room, found.camera, 1)[0]
        self._error = error_covariance(self._viewer.geometry, keyframe, found, self._spread, rate)
        self._zoom = 0.98 * self._zoom + found.zoom * found.zoom_weight
        self._zoom_weight = 0.98 * self._zoom_weight + found.zoom_weight
        self._found = found

    def _covariance(self) -> np.ndarray:
        """Of the camera's x, y and yaw."""
        off_m, off_rad = self._unseen
        return self._error + np.diag([off_m**2, off_m**2, off_rad**2])

    def _is_sharp(self) -> bool:
        if abs(self._zoom) > MAX_ZOOM * (self._zoom_weight + 0.0) + 3 * (10 * self._zoom_weight) ** 0.5:
            if not self._warned:
                log.warning(
                    "the camera's lens is not the map's, so fixes are unknown; give its own with --lens"
                )
            self._warned = True
            return False
        covariance = self._covariance()
        most_m = MAX_DEVIATION_M * self._viewer.geometry.spacing_m
        return covariance[0, 0] + covariance[1, 1] < 2 * most_m**2 and covariance[2, 2] < MAX_DEVIATION_RAD**2

    def _recognised(self, guess: Fix) -> Fix:
        """Recognition has the last word only in a room without landmarks."""
        if guess.status == "known" and self._rooms[guess.place] in self._measured_rooms:
            return replace(guess, status="unknown", confidence=0.0)
        return guess

    def _fix(self, status: Status) -> Fix:
        mount, places = self._viewer.mount, self._site.places
        x, y, yaw = self._camera[:3].tolist()
        yaw = math.remainder(yaw - mount.yaw, math.tau)
        offset = complex(mount.forward_m, mount.left_m) * cmath.exp(1j * yaw)
        x, y = x - offset.real, y - offset.imag
        to_body = np.array([[1, 0, offset.imag], [0, 1, -offset.real], [0, 0, 1]])
        (var_x, cov_xy, _), (_, var_y, _), (_, _, var_yaw) = (
            to_body @ self._covariance() @ to_body.T
        ).tolist()
        middle = int(
            self._viewer.geometry.keyframes.place[self._viewer.nearest(self._room, self._camera, 1)[0]]
        )
        place = self._place = route.nearest_on_stretch(places, middle, x, y)
        confidence = 1 - 0.5 ** (self._evidence / ENOUGH) ** 3 if status == "known" else 0.0
        room = self._site.trips[places.trip[place]].room
        return Fix(self._t, x, y, yaw, status, confidence, room, place, var_x, cov_xy, var_y, var_yaw)
