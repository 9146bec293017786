"""Odometry as one unbroken path with a heading, which a map can start from."""

import logging
from dataclasses import replace

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses, wrapped
from spikeplace.io.poses.faults import jumps
from spikeplace.mapping.geometry.steps import after, between, summed
from spikeplace.runtime.odometry import MAX_TURN_RAD_S

log = logging.getLogger(__name__)

MIN_PERIOD_S = 0.05  # readings that come in a burst count this long each
MAX_KINK = np.radians(100)  # between two legs of a path without yaw
LEG_S = 0.3  # at the usual speed


def mended(odometry: Poses) -> Poses:
    """With a yaw, and carried on across every reset."""
    odometry = odometry if odometry.yaw is not None else _with_heading(odometry)
    poses = odometry.at(odometry.t)
    steps = between(poses[:-1], poses[1:])
    reset = np.abs(steps[:, 2]) > MAX_TURN_RAD_S * np.diff(odometry.t).clip(min=MIN_PERIOD_S)
    reset[[jump.row - 1 for jump in jumps(odometry)]] = True
    if not reset.any():
        return odometry
    if reset.mean() > 0.05:
        raise SpikeplaceError(
            f"{odometry.source}: jumps in {reset.mean():.0%} of its rows; give its yaw in radians"
        )
    log.info("%s: carrying on across %d resets", odometry.source, reset.sum())
    steps[reset] = 0
    poses = after(poses[0], summed(steps))
    return replace(odometry, xy=poses[:, :2], yaw=wrapped(poses[:, 2]))


def _with_heading(odometry: Poses) -> Poses:
    """The direction of travel, which is the heading of a robot that only drives forward."""
    path = odometry.xy @ [1, 1j]
    steps_m = np.abs(np.diff(path))
    driven_m = np.r_[0, np.cumsum(steps_m)]
    if not driven_m[-1]:
        return replace(odometry, yaw=np.zeros(len(path)))
    leg_m = np.average(steps_m / np.diff(odometry.t), weights=steps_m) * max(LEG_S, odometry.period_s)
    marks_m = np.linspace(0, driven_m[-1], int(driven_m[-1] / leg_m) + 2)
    heading = np.unwrap(np.angle(np.diff(np.interp(marks_m, driven_m, path))))
    if (kinks := np.flatnonzero(np.abs(heading[2:] - heading[:-2]) > MAX_KINK)).size:
        since_s = np.interp(marks_m[kinks[0] + 1], driven_m, odometry.t) - odometry.t[0]
        raise SpikeplaceError(
            f"{odometry.source}: has no yaw, and {since_s:.1f} s after its start the robot either backs up or"
            " turns on the spot; give the odometry with its yaw, as columns t,x,y,yaw"
        )
    log.info("%s: has no yaw, so the robot is taken to face the way that it drives", odometry.source)
    return replace(odometry, yaw=wrapped(np.interp(driven_m, (marks_m[1:] + marks_m[:-1]) / 2, heading)))
