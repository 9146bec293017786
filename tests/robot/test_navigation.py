import math

import pytest

from spikeplace import Fix
from spikeplace.robot.navigation import map_to_odometry
from spikeplace.robot.node import Wheels

# The odometry's frame lies at (2, 3) and faces +y, and the robot drives along its x axis at 1 m/s.
FIXES = [Fix(t, 2, 3 + t, math.pi / 2, "known", 1) for t in (0.15, 0.25, 0.35)]
FRAME = pytest.approx((2, 3, math.pi / 2))


def wheels(*times, yaw=0.0):
    return [Wheels(t, t, 0.0, yaw, "odom", "base") for t in times]


def test_odometry_that_comes_later_than_the_fixes_still_gives_the_transform():
    assert map_to_odometry(FIXES, wheels(0, 0.4)) == (FIXES[2], FRAME)
    assert map_to_odometry(FIXES, wheels(0, 0.2)) == (FIXES[0], FRAME)
    assert map_to_odometry(FIXES, wheels(0, 0.1)) is map_to_odometry(FIXES, []) is None


def test_neither_a_guess_nor_a_reading_without_yaw_enters_the_transform():
    guess, readings = Fix(0.38, 9, 9, 0, "unknown", 0), [*wheels(0), *wheels(0.1, yaw=math.nan), *wheels(0.4)]
    assert map_to_odometry([*FIXES, guess], readings) == (FIXES[2], FRAME)
