import numpy as np
import pytest
from scipy.spatial import KDTree

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses, wrapped
from spikeplace.sim import Conditions
from spikeplace.sim.journey import journey


def driven(route=None, **conditions):
    return journey(np.random.default_rng(0), Conditions(**{"laps": 1} | conditions), route)


def motion(poses):
    """Velocity in the robot's frame, as forward + 1j * left, and the turn rate."""
    velocity = np.diff(poses.xy @ [1, 1j]) * np.exp(-1j * poses.yaw[1:]) * 100
    return velocity, wrapped(np.diff(poses.yaw)) * 100


@pytest.fixture(scope="module")
def line():
    return driven(laps=2)


@pytest.mark.parametrize("given", [False, True])
def test_weaving_leaves_the_line_facing_forward_and_hits_nothing(line, given):
    building, poses, _ = driven(line.poses if given else None, laps=2, weave_m=0.8)
    aside_m = KDTree(line.poses.xy).query(poses.xy)[0]
    assert 0.7 < aside_m.max() <= 0.8 and np.median(aside_m) > 0.25
    assert building.clearance_m(poses.xy @ [1, 1j]).min() > 0.15
    assert len(building.scene.pieces) == len(line.building.scene.pieces) and building.scale == 1
    velocity = motion(poses)[0][200:-200]
    assert np.abs(velocity) == pytest.approx(0.3, abs=0.15)
    assert np.percentile(np.abs(np.angle(velocity)), 99) < np.radians(15)


@pytest.mark.parametrize("room", ["office", "passage", "eight"])
def test_weaving_keeps_clear_in_tight_rooms(room):
    building, poses, _ = driven(room=room, weave_m=2)
    assert building.clearance_m(poses.xy @ [1, 1j]).min() > 0.15


def test_turns_backing_and_stops_take_their_shares_and_the_route_is_still_driven(line):
    poses = driven(laps=2, turns=0.3, backing=0.1, stops=0.2).poses
    velocity, turn = motion(poses)
    still, turning = np.abs(velocity) < 0.1, np.abs(turn) > 0.3
    shares = [np.mean(still & turning), np.mean(velocity.real < -0.1), np.mean(still & ~turning)]
    assert shares == pytest.approx([0.3, 0.1, 0.2], abs=0.03)
    assert KDTree(line.poses.xy).query(poses.xy)[0].max() < 0.005
    assert poses.xy[-1] == pytest.approx(line.poses.xy[-1], abs=1e-3)
    assert abs(wrapped(poses.yaw[-1] - line.poses.yaw[-1])) < 0.01
    assert np.abs(turn).max() < 2


def test_a_robot_that_never_leaves_its_spot_can_still_turn():
    parked = Poses(np.array([0.0, 8.0]), np.full((2, 2), 0.5))
    poses = driven(parked, turns=0.5, weave_m=0.5).poses
    assert abs(motion(poses)[1].sum()) / 100 == pytest.approx(2 * np.pi)


def test_the_figure_of_eight_turns_both_ways_and_crosses_itself():
    poses = driven(room="eight").poses
    yaw, half = np.unwrap(poses.yaw), len(poses.t) // 2
    assert np.ptp(yaw) > 4 and abs(yaw[-1] - yaw[0]) < 0.5
    assert np.linalg.norm(poses.xy[half - 300 : half + 300] - poses.xy[0], axis=1).min() < 0.3


def test_a_camera_that_would_pass_through_things_is_refused():
    with pytest.raises(SpikeplaceError, match="camera would hit"):
        driven(left_m=1.0)
