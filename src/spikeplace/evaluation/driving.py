"""A follower at the wheel of a simulated robot."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from spikeplace.core.poses import Poses
from spikeplace.robot.follower import Follower
from spikeplace.sim import Conditions, Robot
from spikeplace.sim.route import STEP_S

ON_LINE_M = 0.05
COMMAND_EVERY = 5  # steps, which makes 20 commands a second


class Drive(NamedTuple):
    """A row for every command."""

    t: np.ndarray
    xy: np.ndarray  # [n, 2] the truth
    speed: np.ndarray
    turn: np.ndarray
    state: np.ndarray

    @property
    def along_m(self) -> np.ndarray:
        return np.r_[0, np.hypot(*np.diff(self.xy, axis=0).T).cumsum()]

    def distances_m(self, line: np.ndarray) -> np.ndarray:
        """To the nearest of some closely spaced points [m, 2]."""
        return KDTree(line).query(self.xy)[0]

    def on_line(self, line: np.ndarray) -> tuple[float, np.ndarray]:
        """When it first came near the line, and its distances from then on; all of them if it never did."""
        distances_m = self.distances_m(line)
        first = int((distances_m < ON_LINE_M).argmax())
        return self.t[first] if distances_m[first] < ON_LINE_M else math.inf, distances_m[first:]


def placed_beside(
    conditions: Conditions, taught: Poses, left_m: float = 0.3, turned_deg: float = 15
) -> Robot:
    """At rest beside the start of a taught trip and turned from it, on wheels that obey 0.15 s late."""
    x, y, yaw = taught.at(taught.t[:1])[0].tolist()
    x, y = x - left_m * math.sin(yaw), y + left_m * math.cos(yaw)
    return Robot(conditions, x, y, yaw + math.radians(turned_deg), lag_s=0.15)


def drive(
    follower: Follower, robot: Robot, seconds: float, until: Callable[[str, float], bool] | None = None
) -> Drive:
    """For so long, or `until` it holds of the state and the metres driven. A later call drives on."""
    rows, driven_m, command = [], 0.0, follower.command()
    for _ in range(round(seconds / (COMMAND_EVERY * STEP_S))):
        before, packets = robot.pose, []
        for _ in range(COMMAND_EVERY):
            events, odometry, pose = robot.step(command.speed, command.turn)
            packets.append(events)
        follower.push_odometry(*odometry)
        follower.push(np.concatenate(packets))
        command = follower.command()
        rows.append((pose.t, (pose.x, pose.y), *command))
        driven_m += np.hypot(pose.x - before.x, pose.y - before.y)
        if until and until(command.state, driven_m):
            break
    return Drive._make(map(np.array, zip(*rows, strict=True)))
