"""How the robot drives and how its camera shakes, one value every step."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses, wrapped
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.rooms import LOOP_STEP_M, ROOMS, Room

STEP_US = 10_000
STEP_S = STEP_US / 1e6
MAX_DURATION_S = 3600
CRUISE_M_S = 0.3
STANDSTILL_S = 1.0
WANDER_M = 0.16  # the farthest that a generated lap strays from the room's loop
TURN_ARM_M = 0.15  # turning on the spot shakes the robot as driving at this radius would

# Standard deviation in degrees at cruising speed, and the seconds over which each one is smooth.
WOBBLE = (3.5, 0.6)  # of the steering
SWAY = (1.0, 0.4)  # pitch and roll on an uneven floor
VIBRATION = (0.06, 0.015)  # of the camera's mount, about all three axes


class Path(NamedTuple):
    """A route with one value for every step."""

    xy: np.ndarray  # [n, 2]
    yaw: np.ndarray | None  # [n], where the route has its own
    source: str  # for messages
    spin: np.ndarray | float = 0.0  # [n] radians turned on the spot so far, on top of `yaw`

    def at(self, steps: np.ndarray) -> Path:
        """The same path with another timing: it is where this one is at these fractional steps."""
        own = np.arange(len(self.xy))
        xy = np.stack([np.interp(steps, own, axis) for axis in self.xy.T], axis=1)
        return Path(xy, None if self.yaw is None else np.interp(steps, own, np.unwrap(self.yaw)), self.source)

    def facing_forward(self) -> Path:
        """With the direction of travel as its yaw, unless it has one."""
        return self._replace(yaw=_direction_of_travel(self.xy)) if self.yaw is None else self


def plan(rng: np.random.Generator, conditions: Conditions, route: Poses | None) -> Path:
    """The given route or generated laps, at the conditions' speed and in their direction."""
    if route is None:
        route = _laps(rng, ROOMS[conditions.room], conditions.laps)
    duration_s = route.duration_s / conditions.speed
    check_duration(duration_s, route.source)
    t = np.arange(round(duration_s / STEP_S) + 1) * STEP_S
    route_t = route.t[-1] - t * conditions.speed if conditions.reverse else route.t[0] + t * conditions.speed
    xy = np.stack([np.interp(route_t, route.t, axis) for axis in route.xy.T], axis=1)
    yaw = None if route.yaw is None else route.yaw_at(route_t) + np.pi * conditions.reverse
    return Path(xy, yaw, route.source)


def check_duration(duration_s: float, source: str) -> None:
    if not 0.1 <= duration_s <= MAX_DURATION_S:
        raise SpikeplaceError(
            f"{source}: the trip would last {duration_s:.2f} s; "
            f"give a route and a speed that take from 0.1 to {MAX_DURATION_S} s"
        )


def drive(rng: np.random.Generator, path: Path, wobble: bool) -> tuple[Poses, np.ndarray]:
    """The robot's true poses from time 0, and its yaw, pitch and roll [n, 3] as the camera feels them."""
    t = np.arange(len(path.xy)) * STEP_S
    pace_m_s = speed_m_s(path.xy) + TURN_ARM_M * np.abs(np.gradient(path.spin + 0 * t, STEP_S))
    strength = shaking(gaussian_filter1d(pace_m_s, 0.1 / STEP_S))

    def shake(degrees: float, smooth_s: float) -> np.ndarray:
        return np.radians(degrees) * strength * smooth_noise(rng, len(t), smooth_s / STEP_S)

    yaw = np.asarray(path.yaw) + path.spin + (shake(*WOBBLE) if wobble else 0)
    attitude = np.stack([angle + shake(*VIBRATION) for angle in (yaw, shake(*SWAY), shake(*SWAY))], axis=1)
    return Poses(t, path.xy, wrapped(yaw)), attitude


def shaking(pace_m_s: np.ndarray | float) -> np.ndarray:
    """How hard the robot shakes: 1 at cruising speed."""
    return np.sqrt(np.minimum(pace_m_s / CRUISE_M_S, 4))


def _laps(rng: np.random.Generator, room: Room, laps: float) -> Poses:
    """Laps of the room's loop, no two alike, between two standstills."""
    loop = room.loop() @ [1, 1j]
    left = 1j * np.exp(1j * np.angle(np.roll(loop, -1) - loop))
    index = np.arange(round(laps * len(loop)) + 1) % len(loop)
    wander_m = WANDER_M * np.tanh(0.6 * smooth_noise(rng, len(index), 0.6 / LOOP_STEP_M))
    path = loop[index] + left[index] * wander_m
    pace_m_s = CRUISE_M_S * np.exp(0.1 * smooth_noise(rng, len(index) - 1, 0.2 / LOOP_STEP_M))
    arrival_s = STANDSTILL_S + np.r_[0, np.cumsum(np.abs(np.diff(path)) / pace_m_s)]
    t = np.arange(0, arrival_s[-1] + STANDSTILL_S, STEP_S)
    xy = np.stack([np.interp(t, arrival_s, axis) for axis in (path.real, path.imag)], axis=1)
    return Poses(t, gaussian_filter1d(xy, 0.1 / STEP_S, axis=0), source="generated route")


def speed_m_s(xy: np.ndarray) -> np.ndarray:
    """Exactly zero at a standstill, whatever the tracker's jitter."""
    smooth = gaussian_filter1d(xy, 0.1 / STEP_S, axis=0, mode="nearest")
    pace_m_s = np.linalg.norm(np.gradient(smooth, STEP_S, axis=0), axis=1)
    return np.where(pace_m_s > max(0.003, 0.05 * np.percentile(pace_m_s, 90)), pace_m_s, 0)


def _direction_of_travel(xy: np.ndarray) -> np.ndarray:
    """Smoothed over the moving steps alone, so that it holds through a stop."""
    moving = np.flatnonzero(speed_m_s(xy))
    if len(moving) < 2:
        return np.zeros(len(xy))
    velocity = gaussian_filter1d(np.gradient(xy, axis=0)[moving], 0.25 / STEP_S, axis=0)
    heading = np.interp(np.arange(len(xy)), moving, np.unwrap(np.angle(velocity @ [1, 1j])))
    return gaussian_filter1d(heading, 0.1 / STEP_S)


def smooth_noise(rng: np.random.Generator, count: int, sigma: float) -> np.ndarray:
    """Gaussian noise of unit variance that changes over about `sigma` values."""
    margin = int(4 * sigma) + 1
    smooth = gaussian_filter1d(rng.normal(size=count + 2 * margin), sigma)[margin:-margin]
    return smooth * np.sqrt(2 * np.sqrt(np.pi) * sigma)
