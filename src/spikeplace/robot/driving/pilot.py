"""Deciding whether to search, follow or stop, and keeping every command within the limits.

searching -> following   a measured pose, from which a route leads to the goal
searching -> lost        it has looked all round in vain, or there is no such route
following -> lost        it has driven too far unseen, or is far off the route, or its input stopped
following -> arrived     for good
lost      -> following   a measured pose again
lost      -> searching   its input is back; or the camera shows a scene, but then only once at each spot
"""

import logging
import math
import time
from typing import Literal, NamedTuple

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.samples import Fix
from spikeplace.core.site import NamedPlace, SiteData
from spikeplace.robot.driving.course import Course
from spikeplace.robot.driving.plan import Planner
from spikeplace.robot.driving.reckoning import Reckoning
from spikeplace.robot.driving.steering import Limits, turn_towards
from spikeplace.runtime.line.build import measured_lines
from spikeplace.runtime.line.line import travel_rad
from spikeplace.runtime.localizer import Sight

log = logging.getLogger(__name__)

State = Literal["searching", "following", "arrived", "lost"]

STALL_S = 0.5  # by the computer's clock: with no input for so long, the robot is told to stop at once
MAX_PERIOD_S = 0.5  # the most time that counts between two commands
LOOKS = (0.6, -1.2, math.tau - 0.6)  # the headings through which it searches, from the one that it had
LOOK_RAD_S = 0.6
BLIND_SAMPLES = 4  # it drives through a loss of at least so many, however fast it is
MAX_DEAF_S = 1.0  # without a sample from the camera


class Command(NamedTuple):
    speed: float  # m/s
    turn: float  # rad/s to the left
    state: State


class Pilot:
    """Takes fixes on `site`, and odometry. All times are on the camera's clock."""

    def __init__(
        self, site: SiteData, name: object, to: str | None, speed: float | None, **limits: float
    ) -> None:
        """`name` is the map's, for messages."""
        lines = measured_lines(site)
        if not lines or not site.geometry:
            cause = f"recognises places only ({site.places_only})" if not site.geometry else "has no route"
            raise SpikeplaceError(
                f"{name}: {cause}, so no robot can steer by it; map events with --odometry or --poses"
            )
        self._goal: NamedPlace | None = next((place for place in site.names if place.name == to), None)
        if to is not None and (self._goal is None or self._goal.room not in lines):
            names = ", ".join(repr(p.name) for p in site.names if p.room in lines) or "none"
            raise SpikeplaceError(
                f"{name}: has no place {to!r} to drive to (it has {names}); name one with `spikeplace edit`"
            )
        self.limits = Limits(site.geometry.fit.speed_m_s if speed is None else speed, **limits)
        self._blind_m = max(self.limits.blind, BLIND_SAMPLES * site.period_s * self.limits.speed)
        self._planners = {room: Planner(line) for room, line in lines.items()}
        self._reckoning = Reckoning(max(self.limits.speed, site.geometry.fit.speed_m_s), travel_rad(site))
        self._last = Command(0.0, 0.0, "searching")
        self._course: Course | None = None
        self._room, self._fresh = "", False  # of the newest measured pose; it has not been acted on yet
        self._camera_s = self._wheels_s = self._commanded_s = -math.inf
        self._sampled_s = math.nan  # of the newest sample with any event
        self._heard = math.inf  # by the computer's clock
        self._looks, self._may_look = list(LOOKS), True
        self._shown = self._starved = False  # the newest sample has a scene; it is lost for want of input
        self._looked = self._followed_m = 0.0
        self._said = ""

    def push_odometry(self, t: float, x: float, y: float, yaw: float | None = None) -> None:
        self._reckoning.push_odometry(t, x, y, yaw)
        if t != self._wheels_s:
            self._wheels_s = t
            self._advance()

    def push_time(self, t: float) -> None:
        """The camera's clock has reached `t`. A time that only repeats is no sign of life."""
        if t != self._camera_s:
            self._camera_s = t
            self._advance()

    def push_fix(self, fix: Fix, sight: Sight) -> None:
        self._sampled_s, self._shown = (
            fix.t if sight.sample.events else self._sampled_s,
            sight.sample.has_signal,
        )
        measured = fix.status == "known" and sight.camera is not None
        if measured and self._reckoning.settle(fix.t, complex(fix.x, fix.y), fix.yaw):
            self._room, self._fresh = fix.room, True

    def command(self) -> Command:
        now, last, limits = max(self._camera_s, self._wheels_s), self._last, self.limits
        period_s = min(now - self._commanded_s, MAX_PERIOD_S) if now > self._commanded_s > -math.inf else 0.0
        self._commanded_s = now
        if last.state != "arrived" and time.monotonic() - self._heard > STALL_S:
            self._last, self._starved = self._lose("its input has stopped"), True
            return self._last
        speed, turn, state = self._wanted(now, period_s)
        self._last = Command(
            _towards(last.speed, speed, limits.acceleration * period_s),
            _towards(last.turn, _towards(0.0, turn, limits.turn), limits.turn_acceleration * period_s),
            state,
        )
        return self._last

    def _advance(self) -> None:
        self._heard = time.monotonic()
        self._reckoning.advance(max(self._camera_s, self._wheels_s), self._last.speed, self._last.turn)

    def _wanted(self, now: float, period_s: float) -> Command:
        state, fresh, self._fresh = self._last.state, self._fresh, False
        if state == "arrived":
            return Command(0.0, 0.0, state)
        if self._reckoning.wheels_stopped or now - self._sampled_s > MAX_DEAF_S:
            self._starved = True
            stopped = "odometry" if self._reckoning.wheels_stopped else "camera"
            return self._lose(f"its {stopped} has stopped, or the two are not on one clock")
        if state == "following" or (fresh and self._unseen() is None):
            self._starved = False
            return self._follow(period_s)
        if state == "lost" and (self._starved or (self._may_look and self._shown)) and not self._last.speed:
            state, self._looks, self._looked = "searching", list(LOOKS), 0.0
            self._may_look = self._starved = False
        return self._look(period_s) if state == "searching" else Command(0.0, 0.0, "lost")

    def _look(self, period_s: float) -> Command:
        """A camera at rest sees nothing."""
        self._looked += self._last.turn * period_s
        if abs(self._looks[0] - self._looked) < 0.15:
            self._looks.pop(0)
        if not self._looks:
            self._may_look &= not self._shown  # a lens that was covered all along may yet be opened
            return self._lose("it knows nothing that it sees")
        turn = turn_towards(self._looks[0] - self._looked, self.limits)
        return Command(0.0, _towards(0.0, turn, LOOK_RAD_S), "searching")

    def _follow(self, period_s: float) -> Command:
        if cause := self._unseen():
            return self._lose(cause)
        position, heading = self._reckoning.pose()
        planner = self._planners.get(self._room)
        if planner is None or (self._goal and self._goal.room != self._room):
            return self._lose(f"no taught route leads there from the room {self._room!r}")
        if not (self._course and self._course.holds(planner, position)):
            goal = self._goal and complex(self._goal.x, self._goal.y)
            self._course = Course(planner, self.limits, goal, position, heading)
        if cause := self._course.obstacle:
            self._may_look = False
            return self._lose(cause)
        self._followed_m += self._last.speed * period_s
        if self._followed_m > self._blind_m:
            self._may_look, self._followed_m, self._said = True, 0.0, ""
        if wanted := self._course.steer(position, heading, self._last.speed):
            return Command(*wanted, "following")
        return Command(0.0, 0.0, "following" if self._last.speed or self._last.turn else "arrived")

    def _unseen(self) -> str | None:
        """Why the pose is too old to drive by. A turn on the spot may face away from all that was mapped."""
        driven_m, passed_s = self._reckoning.unseen()
        if (
            driven_m > self._blind_m
            or passed_s > self._blind_m / self.limits.speed + math.tau / self.limits.turn
        ):
            return "it does not see where it is"
        return None

    def _lose(self, cause: str) -> Command:
        if cause != self._said:
            log.warning("the robot stops: %s", cause)
        self._course, self._said = None, cause
        return Command(0.0, 0.0, "lost")


def _towards(value: float, target: float, most: float) -> float:
    return target if abs(target - value) <= most else value + math.copysign(most, target - value)
