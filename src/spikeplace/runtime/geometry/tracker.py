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
from typing import NamedTuple

import numpy as np

from spikeplace.core.samples import Fix, Sample, Status
from spikeplace.core.site import SiteData
from spikeplace.runtime.geometry.edges import noise_level
from spikeplace.runtime.geometry.evidence import KEEP, START, Evidence
from spikeplace.runtime.geometry.lens_check import LensCheck
from spikeplace.runtime.geometry.measure import Measurement
from spikeplace.runtime.geometry.motion import Predictor, Step, step_between, stepped
from spikeplace.runtime.geometry.mount_check import MountCheck
from spikeplace.runtime.geometry.parking import Parking
from spikeplace.runtime.geometry.patches import Canvas
from spikeplace.runtime.geometry.seeker import Seeker
from spikeplace.runtime.geometry.uncertainty import Uncertainty
from spikeplace.runtime.geometry.view import Viewer
from spikeplace.runtime.odometry import Motion
from spikeplace.runtime.places import route

Recognise = Callable[[bool], tuple[Fix, np.ndarray]]
"""Gives this sample's fix by recognition alone, and the likeliest places. True makes it start afresh."""


class _Look(NamedTuple):
    """What one sample says of a pose."""

    found: Measurement | None
    level: float  # of its support
    speaks: bool  # enough landmarks are in view to tell for or against it
    moves: bool  # the whole view moves, and not only a person or a lamp in it
    carried: bool  # odometry carries a known pose on, and nothing in view speaks against that

    @property
    def doubtful(self) -> bool:
        return not self.carried and (self.level < START or not self.speaks)


class PoseTracker:
    """Holds one camera (x, y, yaw, pitch, roll), even while it is lost: the robot may still be near it."""

    def __init__(self, site: SiteData, viewer: Viewer) -> None:
        self._site, self._viewer = site, viewer
        self._rooms, self._bends = route.rooms(site.places, site.trips), route.bends(site.places)
        self._rooms_with_landmarks = set(viewer.rooms.tolist())
        self._predictor, self._evidence = Predictor(viewer.geometry.fit, viewer.mount), Evidence(viewer)
        self._uncertainty, self._parking = Uncertainty(viewer, site.period_s), Parking()
        self._lens, self._mount = LensCheck(viewer), MountCheck(viewer, site.places)
        self._seeker = Seeker(viewer, site.places, self._rooms)
        self._room, self._camera = -1, np.zeros(5)  # no room: no pose yet
        self._lag = np.zeros(3)  # the step by which the pixels trailed the camera
        self._keyframe = self._place = 0  # the nearest
        self._last: Sample | None = None
        self._measured = self._known = self._searching = False  # of the last sample

    @property
    def measured(self) -> tuple[int, np.ndarray | None]:
        """The room, and the camera if landmarks measured it in the last sample."""
        return self._room, self._camera if self._measured else None

    def hint(self, x: float, y: float, yaw: float, rooms: Iterable[int]) -> None:
        self._seeker.hint(x, y, yaw, rooms)

    def update(
        self, sample: Sample, image: Canvas | None, motion: Motion | None, recognise: Recognise
    ) -> Fix:
        """`image` is None for a sample without a scene."""
        last, self._last, before = self._last, sample, self._camera
        period_s = sample.t - last.t if last and sample.t > last.t else self._site.period_s
        step = self._predict(sample, image, motion, period_s)
        look, guess = self._search(image, self._look(last, sample, image, step), recognise)

        least = KEEP if self._known and look.moves and not step.still else START
        follows, self._measured = self._measured, look.speaks and look.level > least
        if image is not None and look.found and self._measured:
            if follows:
                self._learn(step_between(before, look.found.camera), motion, period_s)
            self._accept(sample, image, look.found)
        else:
            self._predictor.slow_down(0.8 if look.moves else 0.0)
        if look.found and (self._measured or (look.moves and look.speaks and not look.carried)):
            self._evidence.weigh(look.found)

        sure = self._evidence.enough and self._uncertainty.sharp(image is None)
        self._known = sure and self._lens.agrees and self._mount.agrees and (self._measured or look.carried)
        if guess and not self._evidence.confirmed:
            return self._unconfirmed(guess)
        return self._fix(sample.t, "known" if self._known else "no_signal" if image is None else "unknown")

    def _predict(self, sample: Sample, image: Canvas | None, motion: Motion | None, period_s: float) -> Step:
        """Move the camera on to where it should be now."""
        if sample.restarted:
            self._evidence.restart(near=False)
            self._known = False
        if image is None:  # an event camera sees nothing when it stops
            self._predictor.slow_down(0.0)
        step = self._predictor.predict(motion, period_s, self._bends[self._place])
        self._uncertainty.move(step)
        if not step.still:
            self._camera = stepped(self._camera, step.by)
        return step

    def _look(self, last: Sample | None, sample: Sample, image: Canvas | None, step: Step) -> _Look:
        """Measure the predicted camera."""
        viewer, found = self._viewer, None
        if image is not None and self._room >= 0:
            prior = self._uncertainty.prior() if self._evidence.confirmed else viewer.rough
            found = viewer.measure(image, viewer.nearest(self._room, self._camera), self._camera, prior)
        level, speaks = self._evidence.level(found), self._evidence.speaks(found)
        parked = step.still or (step.by_wheels and self._uncertainty.barely_moved)
        moves = self._parking.view_moves(last, sample, parked, image is not None, level >= START)
        vouched = self._parking.holds if parked else step.by_wheels and not speaks
        alive = sample.events > 0  # a camera without even noise may be dead
        return _Look(found, level, speaks, moves, self._known and vouched and alive)

    def _search(self, image: Canvas | None, look: _Look, recognise: Recognise) -> tuple[_Look, Fix | None]:
        """Where the pose is in doubt, a rival may take its place. Also gives recognition's fix, if it ran."""
        afresh, wanted = not self._searching, look.doubtful or self._seeker.has_hint
        self._searching = not self._evidence.confirmed or (look.moves and wanted)
        if not self._searching:
            return look, None
        guess, places = recognise(afresh)
        if image is not None and (rival := self._rival(image, places, look.level)):
            self._measured = False
            look = _Look(rival, self._evidence.level(rival), speaks=True, moves=look.moves, carried=False)
        return look, guess

    def _learn(self, measured: np.ndarray, motion: Motion | None, period_s: float) -> None:
        """From the step between two measurements."""
        self._predictor.learn(measured, period_s)
        if self._evidence.confirmed:
            self._mount.check(measured, motion)

    def _accept(self, sample: Sample, image: Canvas, found: Measurement) -> None:
        viewer, rate = self._viewer, self._predictor.rate
        self._camera, self._lag = found.camera, rate * viewer.geometry.fit.lag_s
        self._keyframe = int(viewer.nearest(self._room, found.camera, 1)[0])
        self._uncertainty.settle(found, self._keyframe, rate, noise_level(sample) / viewer.panorama.pool**2)
        self._lens.check(image, self._room, found, urgent=not self._known)

    def _rival(self, image: Canvas, places: np.ndarray, level: float) -> Measurement | None:
        """A clearly better pose near one of the seeker's keyframes. It begins a new track."""
        viewer, evidence = self._viewer, self._evidence
        room, rival = viewer.search(image, self._seeker.keyframes(places, self._room, self._camera))
        if evidence.level(rival) < KEEP:  # measuring it again would not make it good enough
            return None
        rival = viewer.measure(image, viewer.nearest(room, rival.camera), rival.camera, viewer.rough)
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
        var_yaw += self._mount.doubt_rad**2
        self._place = route.nearest_on_stretch(
            places, int(viewer.geometry.keyframes.place[self._keyframe]), x, y
        )
        confidence = self._evidence.confidence if status == "known" else 0.0
        room = self._site.trips[places.trip[self._place]].room
        return Fix(t, x, y, yaw, status, confidence, room, self._place, var_x, cov_xy, var_y, var_yaw)
