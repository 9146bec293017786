"""Which way is up and which is forward, whatever frame the poses are in."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spikeplace import SpikeplaceError, read_poses
from tests.drive import OPTICAL, TURNS, XY, XYZ, YAW, Q, T, assert_drive

OPENGL = OPTICAL * Rotation.from_rotvec([np.pi, 0, 0])
Y_UP = Rotation.from_rotvec([-np.pi / 2, 0, 0])


@pytest.mark.parametrize("camera", [OPTICAL, OPENGL])
@pytest.mark.parametrize("pitch_deg", [0, 12, 35])
def test_poses_in_the_first_cameras_frame(saved, camera, pitch_deg):
    cameras = TURNS * Rotation.from_euler("y", pitch_deg, degrees=True) * camera
    first = cameras[0].inv()
    poses = read_poses(saved(T, first.apply(XYZ - XYZ[0]), (first * cameras).as_quat(), delimiter=" "))
    assert_drive(poses)
    assert poses.on_floor


def test_a_straight_drive_of_a_tilted_camera_keeps_its_length(saved):
    poses = read_poses(saved(T, np.outer(T, [0, -0.3, 0.4]), np.tile([0, 0, 0, 1], (600, 1)), delimiter=" "))
    assert poses.path_length_m == pytest.approx(0.5 * T[-1])


@pytest.mark.parametrize("world", [Rotation.identity(), Y_UP])
def test_motive_with_either_axis_up(saved, world):
    header = "\n".join(
        [
            "Format Version,1.23,Length Units,Meters\n",
            ",Type" + ",Rigid Body" * 7,
            ",Name" + ",rover" * 7,
            "," + ",Rotation" * 4 + ",Position" * 3,
            "Frame,Time (Seconds),X,Y,Z,W,X,Y,Z",
        ]
    )
    poses = read_poses(saved(T * 20, T, (world * TURNS * OPTICAL).as_quat(), world.apply(XYZ), header=header))
    assert_drive(poses)
    assert poses.xy == pytest.approx(XY)


def test_up_settles_what_the_file_leaves_open(saved):
    path = saved(T, XY[:, ::-1], 0 * T, np.pi / 2 - YAW, header="t,x,y,z,yaw")
    assert_drive(read_poses(path, up="-z"))
    assert_drive(read_poses(saved(T, Y_UP.inv().apply(XYZ), header="t,x,y,z"), up="-y"), yaw=False)
    with pytest.raises(SpikeplaceError, match="--up north is not an axis"):
        read_poses(path, up="north")


def test_a_climbing_or_tilting_body_is_not_on_a_floor(saved):
    rocking = (TURNS * Rotation.from_rotvec(np.outer(0.3 * np.sin(3 * T), [1, 0, 0]))).as_quat()
    for height, turns in ((np.sin(T), Q), (0 * T, rocking)):
        poses = read_poses(saved(T, XY, height, turns))
        assert poses.xy == pytest.approx(XY)
        assert not poses.on_floor


def test_rotation_matrices_are_scipys():
    from spikeplace.io.poses.travel import bearings, matrices

    quaternions = np.random.default_rng(0).normal(size=(20, 4))
    assert matrices(quaternions) == pytest.approx(Rotation.from_quat(quaternions).as_matrix())
    assert np.isnan(matrices(np.zeros((1, 4)))).all()
    floor, axis = TURNS[99].as_matrix()[1:], np.array([0, 0.6, -0.8])
    along_x, along_y = floor @ Rotation.from_quat(quaternions).apply(axis).T
    assert bearings(quaternions, axis, floor) == pytest.approx(np.arctan2(along_y, along_x))
    assert np.isnan(bearings(np.zeros((1, 4)), axis, floor)).all()
