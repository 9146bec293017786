"""Driving one leg.

With `left` the robot's offset, and `reach` the distance that it drives in SETTLE_S:

    aim  = the line's heading - atan(left / (2 reach))
    turn = speed x the bend ahead + 2 (aim - heading) / SETTLE_S

That is critically damped: an offset dies away over a few times `reach`, without overshoot.
"""

import math
from dataclasses import dataclass, fields
from numbers import Real

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.robot.driving.plan import Leg

SETTLE_S = 0.8
LAG_S = 0.15  # the wheels are taken to obey about this late
CREEP_S = 0.6  # it drives no faster than would reach the end in this time, or late wheels would overshoot
SPARE = 0.6  # the share of each limit that is planned with; the rest is for corrections
FACING = math.radians(50)  # turned further from its aim, the robot does not drive


@dataclass(frozen=True)
class Limits:
    speed: float  # m/s
    turn: float = 1.0  # rad/s
    acceleration: float = 0.5  # m/s a second, also in braking
    turn_acceleration: float = 3.0  # rad/s a second
    blind: float = 0.3  # metres driven on odometry alone, before it brakes

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                raise SpikeplaceError(f"{field.name}={value!r} is no limit; give a number above 0")


class Steering:
    def __init__(self, leg: Leg, limits: Limits, step_m: float) -> None:
        self._arcs, self._limits, self._step_m = leg.arcs, limits, step_m
        self.node, self.nodes = 0, len(leg.arcs.xy)
        steps = np.diff(leg.arcs.xy) * np.exp(-1j * leg.arcs.heading[:-1])
        self._along_m = np.r_[0, steps.real.clip(min=0).cumsum()]
        self._length_m = self._along_m[-1] + leg.beyond_m
        # The fastest speed at each node from which it can still slow down for every bend ahead.
        in_bends = (SPARE * limits.turn / np.abs(leg.arcs.bend).clip(min=1e-9)) ** 2
        braking = 2 * SPARE * limits.acceleration * self._along_m
        self._speeds = np.sqrt(np.minimum.accumulate((in_bends + braking)[::-1])[::-1] - braking)
        self.left_m, self.remaining_m = 0.0, float(self._length_m)

    def steer(self, position: complex, heading: float, speed: float) -> tuple[float, float]:
        """The speed and the turn rate that are wanted here, of a robot that drives at `speed`."""
        along_m, limits = self._along_m, self._limits
        while True:
            node = self.node
            ahead_m, self.left_m, taught = self._arcs.beside(node, position)
            if node + 1 == len(along_m) or ahead_m < (along_m[node + 1] - along_m[node]) / 2:
                break
            self.node += 1
        driven_m = float(along_m[node] + ahead_m)
        remaining_m = self.remaining_m = max(float(self._length_m) - driven_m, 0.0)

        reach_m = max(speed * SETTLE_S, self._step_m)
        error = math.remainder(taught - math.atan(self.left_m / (2 * reach_m)) - heading, math.tau)
        soon_m = driven_m + speed * LAG_S
        wanted = min(
            limits.speed,
            float(np.interp(soon_m, along_m, self._speeds)),
            math.sqrt(2 * SPARE * limits.acceleration * remaining_m),
            remaining_m / CREEP_S,
        )
        bend = float(np.interp(soon_m, along_m, self._arcs.bend))
        turn = speed * bend + turn_towards(error, limits)
        return wanted * min(max(1.25 * (1 - abs(error) / FACING), 0.0), 1.0), turn


def turn_towards(error: float, limits: Limits) -> float:
    """A turn rate that takes away an error of heading, and from which the robot can stop turning in time."""
    most = math.sqrt(2 * SPARE * limits.turn_acceleration * abs(error))
    return math.copysign(min(2 * abs(error) / SETTLE_S, most), error)
