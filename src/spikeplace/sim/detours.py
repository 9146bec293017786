"""Ways of not simply following a route: weaving beside it, turning on the spot, backing up and stopping."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from spikeplace.sim.building import Building
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.route import STEP_S, Path, check_duration, smooth_noise, speed_m_s

SPACING_M = 0.04  # of the points at which the room beside the route is measured
ELBOW_M = 0.2  # kept between a weaving camera and everything else
WAVE_M = 5.0  # along the route, for one swing to each side; longer for wider swings
BEND_SHARE = 0.6  # of a bend's radius, the farthest that the robot cuts inside it
TURN_S = 8.0  # for a full turn
BACKING_S = 3.0
EASE_S = 0.15  # over which the robot changes from one manoeuvre to the next


def weave(rng: np.random.Generator, path: Path, conditions: Conditions, building: Building) -> Path:
    """Swing from side to side at the route's own speed, as far as `weave_m` and the building allow."""
    along_m = np.r_[0, np.cumsum(speed_m_s(path.xy)[1:] * STEP_S)]
    marks_m = np.arange(0, along_m[-1], SPACING_M)
    if not conditions.weave_m or len(marks_m) < 3:
        return path
    line = np.interp(marks_m, along_m, path.xy @ [1, 1j])
    heading = np.unwrap(np.angle(np.gradient(line)))
    smooth_heading = gaussian_filter1d(heading, 0.3 / SPACING_M, mode="nearest")
    left, bend = 1j * np.exp(1j * smooth_heading), np.gradient(smooth_heading, SPACING_M)
    elbow_m = ELBOW_M + np.hypot(conditions.forward_m, conditions.left_m)
    left_m, right_m = (
        _room_beside(line, side * left, side * bend, conditions.weave_m, elbow_m, building)
        for side in (1, -1)
    )
    phase = 2 * np.pi * marks_m / max(WAVE_M, 6 * conditions.weave_m) + rng.uniform(0, 2 * np.pi)
    wave = np.sin(phase + 0.4 * smooth_noise(rng, len(line), 1 / SPACING_M))
    aside_m = (conditions.weave_m * wave).clip(-right_m, left_m)
    aside = left * gaussian_filter1d(aside_m, 0.1 / SPACING_M, mode="nearest")

    # The size of this ratio is how much longer the way gets, and its angle is how far the heading turns.
    woven = 1 + np.gradient(aside) / (SPACING_M * np.exp(1j * heading))
    shift = np.interp(along_m, marks_m, aside)
    xy = path.xy + np.column_stack([shift.real, shift.imag])
    turn = np.interp(along_m, marks_m, gaussian_filter1d(np.angle(woven), 2))
    yaw = None if path.yaw is None else path.yaw + turn
    stretch = np.interp(along_m, marks_m, np.abs(woven).clip(0.2, 5))[1:]
    steps = np.r_[0, np.cumsum(np.where(np.diff(along_m) > 0, stretch, 1))]
    return Path(xy, yaw, path.source).at(np.interp(np.arange(steps[-1]), steps, np.arange(len(steps))))


def _room_beside(
    line: np.ndarray, side: np.ndarray, bend: np.ndarray, most_m: float, elbow_m: float, building: Building
) -> np.ndarray:
    """How far each point may move in the direction `side`. Smooth, and nowhere more than there is."""
    needed_m = np.minimum(building.clearance_m(line), elbow_m)
    room_m, free = np.zeros(len(line)), np.ones(len(line), bool)
    for aside_m in np.linspace(0, most_m, int(most_m / SPACING_M) + 2)[1:]:
        free &= (building.clearance_m(line + aside_m * side) >= needed_m) & (aside_m * bend < BEND_SHARE)
        room_m[free] = aside_m
    reach = round(0.4 / SPACING_M)
    return gaussian_filter1d(minimum_filter1d(room_m, 2 * reach + 1), reach / 2, radius=reach)


def interrupt(rng: np.random.Generator, path: Path, conditions: Conditions) -> Path:
    """Spread turns on the spot, stretches of backing up and stops along a path that has a yaw."""
    if conditions.progress == 1:
        return path
    total = len(path.xy) / conditions.progress  # all times are in steps
    check_duration(total * STEP_S, path.source)
    manoeuvres = []  # steps taken, steps along the path, and radians turned
    for share, usual_s, along, turn in (
        (conditions.turns, TURN_S, 0, 2 * np.pi),
        (conditions.backing, BACKING_S, -1, 0),
        (conditions.stops, conditions.stop_s, 0, 0),
    ):
        if share:
            count = max(1, round(share * total * STEP_S / usual_s))
            lengths = rng.uniform(0.75, 1.25, count)
            lengths = (lengths * share * total / lengths.sum()).clip(min=usual_s / 2 / STEP_S)
            manoeuvres += [(length, along * length, turn * rng.choice([-1, 1])) for length in lengths]
    moving = np.flatnonzero(speed_m_s(path.xy))
    shares = (np.arange(len(manoeuvres)) + rng.uniform(0.25, 0.75, len(manoeuvres))) / len(manoeuvres)
    starts = np.quantile(moving if len(moving) else [0, len(path.xy) - 1], shares)

    knots = [np.zeros(3)]  # the same three, added up
    for start, manoeuvre in zip(
        [*starts, len(path.xy) - 1], [*rng.permutation(manoeuvres), np.zeros(3)], strict=True
    ):
        knots.append(knots[-1] + (start - knots[-1][1]) * np.array([1, 1, 0]))
        knots.append(knots[-1] + manoeuvre)
    times, *values = np.transpose(knots)
    steps, spin = (
        gaussian_filter1d(np.interp(np.arange(times[-1]), times, value), EASE_S / STEP_S, mode="nearest")
        for value in values
    )
    return path.at(steps)._replace(spin=spin)
