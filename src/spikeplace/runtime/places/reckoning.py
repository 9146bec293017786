"""Carrying the last known fix on by odometry alone, while the robot parks or turns on the spot."""

import cmath
import math
from dataclasses import replace

from spikeplace.core.samples import Fix
from spikeplace.runtime.odometry import Motion

WHEEL_ERROR = 0.05  # of a distance or a turn
UNSEEN_TURN_RAD_S = 1.0  # odometry without yaw cannot tell whether the robot turns on the spot


class Reckoning:
    """Begins at a known fix, and vouches for the robot's pose until it has driven `limit_m`."""

    def __init__(self, start: Fix, limit_m: float) -> None:
        self._start, self._limit_m = start, limit_m
        self._t, self._moved = start.t, 0j  # in the frame of the start
        self._turn_rad = 0.0
        self._unsure_m = self._unsure_rad = 0.0  # what was, or may have been, driven in unknown directions

    def follow(self, t: float, motion: Motion) -> Fix | None:
        """The fix at `t`, after this motion."""
        if math.isnan(motion.turn_rad):
            self._unsure_m += motion.distance_m
            self._unsure_rad += UNSEEN_TURN_RAD_S * (t - self._t)
        else:
            self._moved += complex(motion.forward_m, motion.left_m) * cmath.exp(1j * self._turn_rad)
            self._turn_rad += motion.turn_rad
        self._t, start, driven_m = t, self._start, abs(self._moved) + self._unsure_m
        if driven_m > self._limit_m:
            return None
        moved = self._moved * cmath.exp(1j * start.yaw)
        spread_m = self._unsure_m + WHEEL_ERROR * abs(moved)
        spread_rad = min(self._unsure_rad + WHEEL_ERROR * abs(self._turn_rad), math.pi)
        return replace(
            start,
            t=t,
            x=start.x + moved.real,
            y=start.y + moved.imag,
            yaw=math.remainder(start.yaw + self._turn_rad, math.tau),
            var_x=start.var_x + spread_m**2,
            var_y=start.var_y + spread_m**2,
            var_yaw=start.var_yaw + spread_rad**2,
        )
