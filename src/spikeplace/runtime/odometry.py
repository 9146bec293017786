"""How the wheels say that the robot moved between two samples."""

import cmath
import logging
import math
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses

log = logging.getLogger(__name__)

MAX_GAP_S = 2.5  # between two readings: at 1 Hz, one may go missing
MAX_AHEAD_S = 0.25  # a live fix is often due before the next reading, which may be this late
BASELINE_S = 0.1  # the least time over which a speed is measured, since stamps jitter
MAX_SKEW_S = 2.0  # stamps further than this from the events' are on another clock
MAX_READINGS = 200_000
JUMP = 4.0  # a step this many times faster than the robot drives is a reset
MAX_TURN_RAD_S = 10.0
PERSISTENT = 3  # a fault that is seen this many times in a row is no accident


class Motion(NamedTuple):
    """The last three are in the robot's frame at the earlier time, and NaN without yaw."""

    distance_m: float
    forward_m: float
    left_m: float
    turn_rad: float


class _Pose(NamedTuple):
    t: float
    place: complex
    yaw: float
    frame: int  # rises at every reset


class Odometer:
    """Takes readings at 1 Hz or more, in any fixed frame. A time with none near it has no motion.

    `usual_m_s` is about how fast the robot drives, and tells a reset from a quick start.
    `recorded` stands in for calls of `add`.
    """

    def __init__(self, usual_m_s: float = math.inf, recorded: Poses | None = None) -> None:
        self._usual_m_s = usual_m_s
        self._readings: deque[_Pose] = deque(maxlen=MAX_READINGS)
        self._recorded = _rows(recorded) if recorded else iter(())
        self._speeds_m_s = deque([0.0, 0.0], maxlen=2)  # of the last two steps
        self._period_s = self._unused_s = 0.0
        self._asked_s = self._first_new_s = math.nan  # the last time asked for, and the first stamp since
        self._early = self._spinning = 0  # how many times in a row
        self._said: set[str] = set()

    def add(self, t: float, x: float, y: float, yaw: float | None = None) -> None:
        """Take a pose in metres and radians, at `t` seconds on the camera's clock."""
        if not math.isfinite(t + x + y):
            raise SpikeplaceError(f"the odometry reading t={t}, x={x}, y={y} is not finite")
        if math.isnan(self._first_new_s):
            self._first_new_s = t
        if len(self._readings) == MAX_READINGS:
            self._warn("odometry is %d readings ahead of the events, so the oldest are dropped", MAX_READINGS)
        self._take(t, x, y, yaw)

    def motion(self, t: float) -> Motion | None:
        """The motion since the time last asked for."""
        readings, before_s, self._asked_s = self._readings, self._asked_s, t
        while (not readings or readings[-1].t < t) and (row := next(self._recorded, None)):
            self._take(*row)
        if not readings:
            return None
        self._drop_if_early(t)
        while len(readings) > 2 and readings[1].t < min(
            before_s if before_s < t else t, readings[-1].t - BASELINE_S
        ):
            readings.popleft()
        start, end = self._pose(before_s) if before_s <= t else None, self._pose(t)
        self._unused_s = 0.0 if end or not before_s <= t else self._unused_s + t - before_s
        if end is None:
            self._explain(t)
        if start is None or end is None or start.frame != end.frame:
            return None
        step = end.place - start.place
        if math.isnan(start.yaw + end.yaw) or self._spinning >= PERSISTENT:
            return Motion(abs(step), math.nan, math.nan, math.nan)
        step *= cmath.exp(-1j * start.yaw)
        return Motion(abs(step), step.real, step.imag, math.remainder(end.yaw - start.yaw, math.tau))

    def _take(self, t: float, x: float, y: float, yaw: float | None) -> None:
        readings = self._readings
        if readings and 0 <= readings[-1].t - t < MAX_SKEW_S:  # repeated, or out of order
            return
        while readings and readings[-1].t >= t:  # the clock began anew, or one stamp was far ahead
            readings.pop()
        pose = _Pose(t, complex(x, y), yaw if yaw is not None and math.isfinite(yaw) else math.nan, 0)
        if readings:
            pose = pose._replace(frame=readings[-1].frame + self._is_reset(readings[-1], pose))
        readings.append(pose)

    def _is_reset(self, last: _Pose, pose: _Pose) -> bool:
        """Whether no robot could have made this step. Readings that come in a burst count a period each."""
        step_s = pose.t - last.t
        self._period_s += (0.2 if self._period_s else 1) * (min(step_s, MAX_GAP_S) - self._period_s)
        step_s = max(step_s, self._period_s)
        speed_m_s, turn = abs(pose.place - last.place) / step_s, abs(pose.yaw - last.yaw)
        too_fast = speed_m_s > JUMP * max(self._usual_m_s, min(self._speeds_m_s))
        self._speeds_m_s.append(speed_m_s)
        spins = min(turn, abs(turn - math.tau)) > MAX_TURN_RAD_S * max(step_s, BASELINE_S / 2)
        if self._spinning >= PERSISTENT:
            self._warn(
                "odometry turns by over %g a second, so its yaw is not used; give radians", MAX_TURN_RAD_S
            )
            spins = False
        else:
            self._spinning = self._spinning + 1 if spins else 0
        zeroed = pose.place == 0 != last.place
        return too_fast or spins or zeroed

    def _drop_if_early(self, t: float) -> None:
        """Readings that keep coming well before their time are on another clock, and would be used late."""
        ahead_s, self._first_new_s = self._first_new_s - t, math.nan
        if not math.isnan(ahead_s):
            self._early = self._early + 1 if ahead_s > MAX_SKEW_S else 0
        if self._early >= PERSISTENT:
            newest = self._readings[-1]
            self._readings.clear()
            self._readings.append(newest)

    def _pose(self, t: float) -> _Pose | None:
        """Between two readings, or a little past the last."""
        readings = self._readings
        last = readings[-1]
        if t > last.t:
            first = next((pose for pose in reversed(readings) if pose.t <= last.t - BASELINE_S), readings[0])
            if t > last.t + self._period_s + MAX_AHEAD_S:
                return None
        else:
            first, last = next((pair for pair in pairwise(readings) if pair[1].t >= t), (last, last))
        if t < first.t or not 0 < last.t - first.t <= MAX_GAP_S or first.frame != last.frame:
            return None
        return _along_arc(first, last, t)

    def _explain(self, t: float) -> None:
        """Say why there is no pose at this time, unless the cause may be a passing one."""
        first_s, last_s = self._readings[0].t, self._readings[-1].t
        apart_s = min(max(t, first_s), last_s) - t
        if self._period_s > 0.8 * MAX_GAP_S or (not apart_s and self._unused_s > MAX_SKEW_S):
            self._warn(
                "odometry is not used where it has gaps of over %g s; give it at 1 Hz or more", MAX_GAP_S
            )
        elif abs(apart_s) > MAX_SKEW_S or self._unused_s > MAX_SKEW_S:
            self._warn(
                "odometry is not used while its nearest stamp is %+.1f s from the events;"
                " check that it runs, and sync the clocks",
                apart_s,
            )

    def _warn(self, message: str, value: float) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message, value)


def _along_arc(first: _Pose, last: _Pose, t: float) -> _Pose:
    """The pose at `t` of a robot that keeps one speed and one turn rate, as seen between two readings."""
    share = (t - first.t) / (last.t - first.t)
    turn = math.remainder(last.yaw - first.yaw, math.tau)
    chords = (cmath.exp(1j * turn * share) - 1) / (cmath.exp(1j * turn) - 1) if abs(turn) > 1e-6 else share
    return _Pose(t, first.place + chords * (last.place - first.place), first.yaw + share * turn, first.frame)


def _rows(poses: Poses) -> Iterator[tuple[float, float, float, float | None]]:
    for row, t in enumerate(poses.t):
        x, y = poses.xy[row].tolist()
        yield float(t), x, y, None if poses.yaw is None else float(poses.yaw[row])
