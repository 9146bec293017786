"""Following the robot's pose from sample to sample, and deciding when it is known.

Each sample, the pose is moved on by the predicted step and measured against the nearest landmarks. While
they support it poorly, recognition names places at which to try a rival pose. A fix is known where the
`Evidence` suffices and the pose is sharp, and where either this sample was measured, or odometry vouches
for it and nothing in view speaks against it.
"""

import cmath
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from spikeplace.core.samples import Fix, Sample, Status
from spikeplace.core.site import SiteData
from spikeplace.runtime.geometry.edges import noise_level
from spikeplace.runtime.geometry.evidence import KEEP, START, Evidence
from spikeplace.runtime.geometry.lens_check import LensCheck
from spikeplace.runtime.geometry.measure import Measurement
from spikeplace.runtime.geometry.motion import Predictor, step_between, stepped
from spikeplace.runtime.geometry.parking import Parking
from spikeplace.runtime.geometry.patches import Canvas
from spikeplace.runtime.geometry.uncertainty import Uncertainty
from spikeplace.runtime.geometry.view import Viewer
from spikeplace.runtime.odometry import Motion
from spikeplace.runtime.places import route

GOLDEN = 0.618  # steps of this share visit a list evenly, however few are taken
HINTED = 15  # keyframes around a hinted pose are tried, twice each

Recognise = Callable[[bool], tuple[Fix, np.ndarray]]
"""Gives this sample's fix by recognition alone, and the likeliest places. True makes it start afresh."""


class PoseTracker:
    """Holds one camera (x, y, yaw, pitch, roll), even while it is lost: the robot may still be near it."""

    def __init__(self, site: SiteData, viewer: Viewer) -> None:
        self._site, self._viewer, fit = site, viewer, viewer.geometry.fit
        self._rooms, self._bends = route.rooms(site.places, site.trips), route.bends(site.places)
        self._rooms_with_landmarks = set(viewer.rooms.tolist())
        self._predictor, self._evidence = Predictor(fit, viewer.mount), Evidence(viewer)
        self._uncertainty, self._lens = Uncertainty(viewer, site.period_s), LensCheck(viewer)
        self._room, self._camera = -1, np.zeros(5)  # no room: no pose yet
        self._lag = np.zeros(3)  # the step by which the pixels trailed the camera
        self._keyframe = self._place = 0  # the nearest
        self._last: Sample | None = None
        self._measured = self._known = self._searching = False  # of the last sample
        self._parking, self._searches = Parking(), 0
        self._hinted: list[int] = []  # the keyframes to try in the next samples, last first

    @property
    def measured(self) -> tuple[int, np.ndarray | None]:
        """The room, and the camera if landmarks measured it in the last sample."""
        return self._room, self._camera if self._measured else None

    def hint(self, x: float, y: float, yaw: float, rooms: Iterable[int]) -> None:
        camera = np.array([x, y, yaw + self._viewer.mount.yaw])
        ranks = zip_longest(*(self._viewer.nearest(room, camera, HINTED).tolist() for room in rooms))
        self._hinted = [keyframe for rank in ranks for keyframe in rank if keyframe is not None][::-1] * 2

    def update(
        self, sample: Sample, image: Canvas | None, motion: Motion | None, recognise: Recognise
    ) -> Fix:
        """`image` is None for a sample without a scene."""
        last, self._last = self._last, sample
        period_s = sample.t - last.t if last and sample.t > last.t else self._site.period_s
        if sample.restarted:
            self._evidence.restart(near=False)
            self._known = False
        if image is None:  # an event camera sees nothing when it stops
            self._predictor.slow_down(0.0)
        before, step = self._camera, self._predictor.predict(motion, period_s, self._bends[self._place])
        self._uncertainty.move(step)
        if not step.still:
            self._camera = stepped(before, step.by)

        found = self._measure(image) if image is not None and self._room >= 0 else None
        level = self._evidence.level(found)
        parked = step.still or (step.by_wheels and self._uncertainty.barely_moved)
        moves = self._parking.view_moves(last, sample, parked, image is not None, level >= START)
        silent = not self._evidence.speaks(found)
        vouched = self._parking.holds if parked else step.by_wheels and silent
        carried = self._known and vouched and sample.events > 0  # a camera without even noise may be dead

        guess, afresh, doubted = None, not self._searching, not carried and (level < START or silent)
        self._searching = not self._evidence.confirmed or (moves and (doubted or bool(self._hinted)))
        if self._searching:
            guess, places = recognise(afresh)
            if image is not None and (rival := self._rival(image, places, level)):
                found, level = rival, self._evidence.level(rival)
                silent = carried = self._measured = False

        least = KEEP if self._known and moves and not step.still else START
        follows, self._measured = self._measured, not silent and level > least
        if image is not None and found and self._measured:
            if follows:
                self._predictor.learn(step_between(before, found.camera), period_s)
            self._accept(sample, image, found)
        else:
            self._predictor.slow_down(0.8 if moves else 0.0)
        if found and (self._measured or (moves and not silent and not carried)):
            self._evidence.weigh(found)

        sure = self._evidence.enough and self._uncertainty.sharp(image is None) and self._lens.agrees
        self._known = sure and (self._measured or carried)
        if guess and not self._evidence.confirmed:
            return self._unconfirmed(guess)
        return self._fix(sample.t, "known" if self._known else "no_signal" if image is None else "unknown")

    def _measure(self, image: Canvas) -> Measurement:
        viewer = self._viewer
        prior = self._uncertainty.prior() if self._evidence.confirmed else viewer.rough
        return viewer.measure(image, viewer.nearest(self._room, self._camera), self._camera, prior)

    def _accept(self, sample: Sample, image: Canvas, found: Measurement) -> None:
        viewer, rate = self._viewer, self._predictor.rate
        self._camera, self._lag = found.camera, rate * viewer.geometry.fit.lag_s
        self._keyframe = int(viewer.nearest(self._room, found.camera, 1)[0])
        self._uncertainty.settle(found, self._keyframe, rate, noise_level(sample) / viewer.panorama.pool**2)
        self._lens.check(image, self._room, found, urgent=not self._known)

    def _rival(self, image: Canvas, places: np.ndarray, level: float) -> Measurement | None:
        """A clearly better pose near the recognised places, the last pose, or one more keyframe in turn."""
        viewer, mapped = self._viewer, self._site.places
        self._searches += 1
        keyframes = [int(self._searches * GOLDEN % 1 * len(viewer.rooms))]
        keyframes += [self._hinted.pop() for _ in self._hinted[:3]]
        for place in places:
            camera = np.array([*mapped.xy[place], mapped.yaw[place] + viewer.mount.yaw])
            keyframes += viewer.nearest(int(self._rooms[place]), camera, 1).tolist()
        if self._room >= 0:
            near = viewer.nearest(self._room, self._camera)
            keyframes.append(int(near[self._searches % len(near)]))
        room, rival = viewer.search(image, list(dict.fromkeys(keyframes)))
        rival = viewer.measure(image, viewer.nearest(room, rival.camera), rival.camera, viewer.rough)
        evidence = self._evidence
        if not evidence.speaks(rival) or evidence.level(rival) <= max(level + KEEP, START):
            return None
        same = room == self._room and self._uncertainty.admits(step_between(self._camera, rival.camera))
        if not (same or evidence.may_start(rival)):
            return None
        evidence.restart(near=same)
        self._known = False
        self._room = room
        return rival

    def _unconfirmed(self, guess: Fix) -> Fix:
        """Recognition has the last word only in a room without landmarks."""
        if guess.status == "known" and self._rooms[guess.place] in self._rooms_with_landmarks:
            return replace(guess, status="unknown", confidence=0.0)
        return guess

    def _fix(self, t: float, status: Status) -> Fix:
        """Of the body that the mapped poses followed."""
        viewer, places = self._viewer, self._site.places
        x, y, yaw = stepped(self._camera, self._lag)[:3].tolist()
        yaw = math.remainder(yaw - viewer.mount.yaw, math.tau)
        offset = complex(viewer.mount.forward_m, viewer.mount.left_m) * cmath.exp(1j * yaw)
        x, y = x - offset.real, y - offset.imag
        to_body = np.array([[1, 0, offset.imag], [0, 1, -offset.real], [0, 0, 1]])
        covariance = to_body @ self._uncertainty.covariance() @ to_body.T
        (var_x, cov_xy, _), (_, var_y, _), (_, _, var_yaw) = covariance.tolist()
        self._place = route.nearest_on_stretch(
            places, int(viewer.geometry.keyframes.place[self._keyframe]), x, y
        )
        confidence = self._evidence.confidence if status == "known" else 0.0
        room = self._site.trips[places.trip[self._place]].room
        return Fix(t, x, y, yaw, status, confidence, room, self._place, var_x, cov_xy, var_y, var_yaw)
