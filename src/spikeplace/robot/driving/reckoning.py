"""Where the robot is now: a fix is 75 ms old or more, so the wheels' motion since then is added to it."""

import cmath
import math
from collections import deque
from typing import NamedTuple

from spikeplace.runtime.odometry import Odometer

MAX_AGE_S = 3.0  # of a fix that can still be used
SILENT_S = 0.3  # odometry that gives no motion for longer has stopped
MAX_CRAB = 0.1  # radians
CRAB_SAMPLES = 100


class _Mark(NamedTuple):
    """A pose in the frame of the wheels, which drive along its heading."""

    t: float
    position: complex
    heading: float
    driven_m: float
    commanded_m: float


class Reckoning:
    """Without odometry, or without its yaw, the robot is taken to do as it was told."""

    def __init__(self, speed_m_s: float, travel: float) -> None:
        self._odometer, self._speed_m_s, self._travel = Odometer(speed_m_s), speed_m_s, travel
        self._trail: deque[_Mark] = deque()
        # The mark of the last measured pose, and its position and heading on the map.
        self._anchor: tuple[_Mark, complex, float] | None = None
        self._crab = 0.0  # by how much the robot drives to the left of where it is taken to face
        self._has_wheels, self._silent_s = False, 0.0

    @property
    def wheels_stopped(self) -> bool:
        return self._silent_s > SILENT_S

    def push_odometry(self, t: float, x: float, y: float, yaw: float | None) -> None:
        self._odometer.add(t, x, y, yaw)
        self._has_wheels = True

    def advance(self, t: float, speed: float, turn: float) -> None:
        """Move on to time `t`. The speed and the turn rate are those last commanded."""
        trail = self._trail
        if trail and trail[-1].t - MAX_AGE_S < t <= trail[-1].t:
            return
        motion = self._odometer.motion(t)
        if not trail or t < trail[-1].t:  # the clock began anew
            self._trail, self._anchor = deque([_Mark(t, 0j, 0.0, 0.0, 0.0)]), None
            return
        last = trail[-1]
        period_s = t - last.t
        self._silent_s = self._silent_s + period_s if self._has_wheels and motion is None else 0.0
        if motion and not math.isnan(motion.turn_rad):
            step, turned = complex(motion.forward_m, motion.left_m), motion.turn_rad
        else:
            turned = turn * period_s
            step = cmath.rect(motion.distance_m if motion else speed * period_s, turned / 2)
        position = last.position + step * cmath.exp(1j * last.heading)
        driven_m, commanded_m = last.driven_m + abs(step), last.commanded_m + abs(speed) * period_s
        trail.append(_Mark(t, position, last.heading + turned, driven_m, commanded_m))
        while trail[1].t < t - MAX_AGE_S:
            trail.popleft()

    def settle(self, t: float, position: complex, yaw: float) -> bool:
        """Take a measured pose, unless its time is not within the last moments."""
        trail = self._trail
        after = next((index for index, mark in enumerate(trail) if mark.t >= t), 0)
        if not after:
            return False
        first, last = trail[after - 1], trail[after]
        share = (t - first.t) / (last.t - first.t)
        mark = _Mark._make(a + share * (b - a) for a, b in zip(first, last, strict=True))
        if self._anchor:
            self._learn_crab(self._anchor[1], self._on_map(mark)[0], position, t - self._anchor[0].t)
        self._anchor = mark, position, yaw + self._travel + self._crab
        return True

    def pose(self) -> tuple[complex, float]:
        """The position, and the direction of travel."""
        return self._on_map(self._trail[-1])

    def unseen(self) -> tuple[float, float]:
        """The metres and the seconds since the last measured pose.

        Odometry may freeze or read short, so the metres are at least those that were commanded.
        """
        if self._anchor is None:
            return math.inf, math.inf
        now, then = self._trail[-1], self._anchor[0]
        return max(now.driven_m - then.driven_m, now.commanded_m - then.commanded_m), now.t - then.t

    def _on_map(self, mark: _Mark) -> tuple[complex, float]:
        assert self._anchor
        then, position, heading = self._anchor
        turn = heading - then.heading
        return position + (mark.position - then.position) * cmath.exp(1j * turn), mark.heading + turn

    def _learn_crab(self, before: complex, expected: complex, measured: complex, period_s: float) -> None:
        """A camera that sits a degree askew would otherwise keep the robot a centimetre beside the line."""
        step, usual_m = expected - before, self._speed_m_s * period_s
        if abs(measured - expected) < 2 * usual_m:
            aside = ((measured - expected) * step.conjugate()).imag / usual_m**2
            self._crab = min(max(self._crab + aside / CRAB_SAMPLES, -MAX_CRAB), MAX_CRAB)
