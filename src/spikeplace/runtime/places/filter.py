"""The default matcher: it feeds samples to the recognition model of `belief`, and knows when it is lost."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from spikeplace.core.samples import Fix, Sample
from spikeplace.core.site import SiteData
from spikeplace.runtime.kernels.dots import unit
from spikeplace.runtime.odometry import Motion
from spikeplace.runtime.places import route
from spikeplace.runtime.places.belief import LONG_SCAN, SPEEDS, Belief
from spikeplace.runtime.places.codes import Code
from spikeplace.runtime.places.estimate import Estimator, fix_at
from spikeplace.runtime.places.grain import HALVES, NOISE_GRAIN, QUARTERS, grain
from spikeplace.runtime.places.reckoning import Reckoning

# With odometry a speed stands for the scale of its distances, and for whether the robot backs up.
ODOMETRY_SCALES = np.sign(SPEEDS) * (1 + 0.1 * (np.abs(SPEEDS) - 1))
MAX_SKIPPED = 20  # places from one sample to the next
STILL_STEPS, STILL_RAD = 0.05, 0.002  # wheels that report less for a sample stand still

NOWHERE = Fix(math.nan, math.nan, math.nan, math.nan, "no_signal", 0.0)


class PlaceFilter:
    """Follows the robot along the mapped trips."""

    def __init__(self, site: SiteData) -> None:
        self._site, self._index, self._calibration = site, site.index, site.index.calibration
        self._steps, self._step = route.steps(site.places), route.usual_step(site.places)
        self._belief, self._estimator = Belief(site.places, self._calibration), Estimator(site)
        self.reset()

    def reset(self) -> None:
        """Go back to knowing nothing."""
        self._belief.reset()
        self._last, self._carried = NOWHERE, False
        self._reckoning: Reckoning | None = None
        self._resting_image: np.ndarray | None = None  # of the sample before, if the wheels rested
        self._view: np.ndarray | None = None  # the code of the last scene
        self._unseen = 0  # samples since then that nothing vouched for

    def update(self, sample: Sample, code: Code | None, motion: Motion | None = None) -> list[Fix]:
        """The sample's fix. `motion` is the robot's since the sample before, by odometry."""
        if sample.restarted:
            last = self._last
            self.reset()
            self._last = last
        sees = sample.has_signal and grain(sample.image, HALVES) >= self._calibration.grain
        drives = motion is None or motion.distance_m > STILL_STEPS * self._step
        rests = motion is not None and not drives and not abs(motion.turn_rad) > STILL_RAD
        # Where the whole view moves while the wheels rest, the robot is being carried.
        self._carried = sees and rests and (self._carried or self._sweeps(sample.image))
        self._resting_image = sample.image if rests else None
        motion = None if self._carried else motion

        # A camera that gives not even noise may be dead, and nothing vouches for that.
        held = self._reckoning.follow(sample.t, motion) if self._reckoning and motion and code else None
        if code and sees and (drives or held is None):
            fix = self._see(sample.t, code, motion)
            self._reckoning = Reckoning(fix, self._calibration.reach / 2) if fix.status == "known" else None
        else:
            if motion and drives:
                self._belief.coast(self._shifts(sample.t, motion))
            fix = held or self._guess(sample.t, code, motion is not None and drives)
        self._last = fix
        return [fix]

    def finish(self) -> list[Fix]:
        return []

    def candidates(self, count: int) -> np.ndarray:
        """Up to `count` of the likeliest places, best first, no two of which look alike for being near."""
        left = self._belief.places[np.argsort(-self._belief.there)]
        chosen: list[int] = []
        while len(left) and len(chosen) < count:
            chosen.append(left[0])
            left = left[~self._estimator.near(left[0], left)]
        return np.array(chosen, np.int64)

    def _sweeps(self, image: np.ndarray) -> bool:
        before = self._resting_image
        return before is not None and grain(np.sqrt(image) - np.sqrt(before), QUARTERS) > NOISE_GRAIN

    def _see(self, t: float, code: Code, motion: Motion | None) -> Fix:
        """Weigh a scene. Its likeness c to the last one tells two things.

            news = min(2 (1 - c as a cosine) / (1 - that of neighbouring mapped places), 1)
            odds of a cut = cut x (samples not seen + [c < floor] / jolts)

        A view that has hardly changed is not fresh evidence, and the robot has hardly moved. One that has
        nothing in common with the last suggests a cut: that the robot was carried off. That counts for less
        where the mapped trips were full of such jolts.
        """
        calibration, index = self._calibration, self._index
        view = code.columns[:, code.columns.shape[1] // 2]
        likeness = -1.0 if self._view is None else float((self._view @ code.columns).max())
        # Each shift keeps its own share of the view's length, so they are compared as unit vectors.
        change = 1.0 if self._view is None else max(1 - float((unit(code.columns.T) @ self._view).max()), 0.0)
        news = min(2 * change / max(1 - calibration.falloff[0], 1e-6), 1.0)
        odds = calibration.priors.cut * (self._unseen + (likeness < calibration.floor) / calibration.jolts)
        shifts = self._shifts(t, motion) * (1 if motion else news)
        similarities, rough = partial(code.similarities, index), partial(code.rough_similarities, index)
        self._belief.update(similarities, shifts, odds / (1 + odds), news, bool(motion), rough)
        self._view, self._unseen = unit(view), 0
        return self._estimator.fix(t, self._belief, code)

    def _guess(self, t: float, code: Code | None, coasted: bool) -> Fix:
        """With no scene. A stop and a covered lens look the same, so the place is not known."""
        self._reckoning, self._unseen, guess = None, self._unseen + 1, self._last
        if coasted and len(self._belief.places):
            guess = self._estimator.fix(t, self._belief, None)
        elif code and guess.place < 0:
            some = np.arange(0, len(self._steps), math.ceil(len(self._steps) / LONG_SCAN))
            best = int(some[code.similarities(self._index, some).argmax()])
            guess = fix_at(self._site, t, best, "no_signal", 0.0)
        return replace(guess, t=t, status="no_signal", confidence=0.0)

    def _shifts(self, t: float, motion: Motion | None) -> np.ndarray:
        """The places driven since the sample before, at each speed."""
        if motion:
            steps = motion.distance_m / self._steps[self._belief.places, None]
            return np.minimum(steps, MAX_SKIPPED) * ODOMETRY_SCALES
        periods = (t - self._last.t) / self._site.period_s
        return SPEEDS * (min(periods, MAX_SKIPPED) if periods > 0 else 1)
