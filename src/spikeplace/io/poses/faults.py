"""Poses that a tracker wrote while it was lost, and jumps from one frame to another."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spikeplace.core.poses import Poses
from spikeplace.io.poses.travel import lengths

SPEED_ROWS = 7  # a speed counts once most of this many steps have it
SPEED_MARGIN = 1.5
# SLAM corrects itself by small amounts all the time. A jump is larger than this, or than a tenth of a
# small arena, and larger than the distance driven in JUMP_S.
JUMP_M, JUMP_SHARE, JUMP_S = 0.3, 0.1, 0.5
NOISE_RANK, NOISE_MARGIN = 4, 3.0  # jumps no more than three times the fourth largest are the source's noise
RETURN_SHARE = 0.3  # a second jump that undoes all but this share of the first ends an excursion
MAX_EXCURSION = 0.25  # of all rows
GLOBE_M = 1e5  # coordinates beyond this are fixed to the Earth, and cannot change their frame


class Jump(NamedTuple):
    row: int  # the first in the new frame
    distance_m: float


def sustained(values: np.ndarray, count: int) -> float:
    """The largest value that the middle one of `count` neighbours reaches. Single jumps do not show."""
    if len(values) <= count:
        return float(np.sort(values)[(len(values) - 1) // 2]) if len(values) else 0.0
    return float(np.median(np.lib.stride_tricks.sliding_window_view(values, count), axis=1).max())


def _least_jump_m(position: np.ndarray) -> float:
    return min(JUMP_M, JUMP_SHARE * np.ptp(position, axis=0).max())


class _Steps:
    """The steps of a path that change its position, and by how much each is too long for its time."""

    def __init__(self, t: np.ndarray, position: np.ndarray) -> None:
        vectors = np.diff(position, axis=0)
        self.rows = 1 + np.flatnonzero(vectors.any(axis=1))  # where each step arrives
        self.vectors = vectors[self.rows - 1]
        self.lengths = lengths(self.vectors)
        period_s = np.median(np.diff(t))  # stamps that come in a burst count this much each
        last_s = np.maximum(t[self.rows] - t[self.rows - 1], period_s)
        held_s = np.maximum(np.diff(t[self.rows], prepend=t[0]), period_s)
        speeds = self.lengths / held_s
        fast = sustained(speeds, SPEED_ROWS)
        # A position that is held between two steps at speed is stale: the robot drove on meanwhile.
        driving = np.pad(speeds >= 0.3 * fast, 1)
        froze = driving[:-2] & driving[2:]
        steps_s = np.where(froze, held_s, last_s)
        self.excess_m = self.lengths - SPEED_MARGIN * fast * steps_s
        self.sudden = self.lengths > 2 * SPEED_MARGIN * fast * period_s
        # Where steps often turn back, their length is noise and not speed.
        back = np.sum(self.vectors[1:] * self.vectors[:-1], axis=1)[driving[2:-1]] < 0
        usual = np.median(speeds[driving[1:-1]]) if len(back) and back.mean() < 0.25 else 0.0
        self.noise_m = np.sort(self.lengths - usual * steps_s)[-NOISE_RANK:].min(initial=np.inf)
        self.jump_m = max(_least_jump_m(position), JUMP_S * usual)
        self.stale = froze & (held_s > last_s + JUMP_S) & (self.lengths > self.jump_m)

    def large(self) -> np.ndarray:
        return np.flatnonzero(self.excess_m > self.jump_m)


def lost(t: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Which rows say nothing of where the robot was."""
    gone, position = np.zeros(len(t), bool), np.asfortranarray(position)  # quick to reduce by column
    for begin, end in _zeros(position) if len(t) > SPEED_ROWS else ():
        gone[begin:end] = True
    smooth = not gone.any() and lengths(np.diff(position, axis=0)).max(initial=0) <= _least_jump_m(position)
    for find in () if smooth or _is_index(position) else (_excursions, _idle_ends):
        if len(kept := np.flatnonzero(~gone)) > SPEED_ROWS:
            for begin, end in find(t[kept], np.asfortranarray(position[kept])):
                gone[kept[begin:end]] = True
    return gone if len(t) - gone.sum() >= 2 else np.zeros(len(t), bool)


def without_lost(poses: Poses) -> Poses:
    kept = ~lost(poses.t, poses.xy)
    if kept.all():
        return poses
    yaw = None if poses.yaw is None else poses.yaw[kept]
    return replace(poses, t=poses.t[kept], xy=poses.xy[kept], yaw=yaw, lost=poses.lost + int((~kept).sum()))


def jumps(poses: Poses) -> list[Jump]:
    """Where the position moves further than the robot and the source's own noise explain, and stays there."""
    if len(poses.t) <= SPEED_ROWS:
        return []
    steps = _Steps(poses.t, poses.xy)
    found = steps.excess_m > max(steps.jump_m, NOISE_MARGIN * steps.noise_m)
    found |= steps.sudden & ~poses.xy[steps.rows].any(axis=1)  # a reset to zero, however near or long after
    return list(map(Jump, steps.rows[found].tolist(), steps.lengths[found].tolist(), strict=True))


def frame_changes(poses: Poses) -> list[Jump]:
    """The jumps, unless the poses are of a kind that has only one frame."""
    index = _is_index(poses.xy) and (poses.yaw is None or not poses.yaw.any())
    return [] if index or abs(poses.xy).max(axis=1).min() > GLOBE_M else jumps(poses)


def _is_index(position: np.ndarray) -> bool:
    """Whether x only counts places or seconds along a route, so that it may wrap."""
    return not position[:, 1:].any()


def _zeros(position: np.ndarray) -> list[tuple[int, int]]:
    """Runs of zeros that the path does not go on from. Odometry does, at its start and after a reset."""
    zero, count = ~position.any(axis=1), len(position)
    if not zero.any() or (~zero).sum() < 2:
        return []
    steps_m = lengths(np.diff(position[~zero], axis=0))
    near_m = 2 * SPEED_MARGIN * sustained(steps_m[steps_m > 0], SPEED_ROWS)
    far = np.r_[lengths(position) > near_m, True]
    edges = np.flatnonzero(np.diff(np.r_[False, zero, False])).tolist()
    runs = list(zip(edges[::2], edges[1::2], strict=True))
    if _is_index(position):  # which may be at 0 just before it wraps backwards
        runs = [(begin, end) for begin, end in runs if begin and end < count and far[begin - 1]]
    return [(begin, end) for begin, end in runs if far[end] and (end < count or far[begin - 1])]


def _excursions(t: np.ndarray, position: np.ndarray) -> list[tuple[int, int]]:
    """Rows between a jump and the jump back, and repeats of a stale position."""
    steps = _Steps(t, position)
    runs = [(steps.rows[step - 1] + 1, steps.rows[step]) for step in np.flatnonzero(steps.stale)]
    returned = -1
    for out, back in pairwise(steps.large()):
        begin, end = steps.rows[[out, back]]
        undone = np.linalg.norm(steps.vectors[out] + steps.vectors[back]) < RETURN_SHARE * steps.lengths[out]
        if out != returned and undone and end - begin < MAX_EXCURSION * len(t):
            runs.append((begin, end))
            returned = back
    return runs


def _idle_ends(t: np.ndarray, position: np.ndarray) -> list[tuple[int, int]]:
    """A standstill before the first jump or after the last, as while a tracker starts up."""
    steps = _Steps(t, position)
    rows = steps.rows[steps.large()]
    ends = [(0, rows[0]), (rows[-1], len(t))] if len(rows) else []
    return [
        (begin, end) for begin, end in ends if np.ptp(position[begin:end], axis=0).max() < steps.jump_m / 3
    ]
