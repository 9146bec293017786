"""Poses from a bag's tree of transforms."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spikeplace import SpikeplaceError, read_poses
from tests.drive import OPTICAL, TURNS, XY, XYZ, Q, T, assert_drive


def tf_bag(path, ros1):
    """The drive as map > odom > base_link, with a camera and a wheel below."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    kind = "tf2_msgs/msg/TFMessage"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if kind not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", kind))
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr

    def make(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    def link(t, parent, child, position, quaternion):
        stamp = make("builtin_interfaces/Time", int(t), round(t % 1 * 1e9))
        pose = make("geometry_msgs/Vector3", *position), make("geometry_msgs/Quaternion", *quaternion)
        header = make("std_msgs/Header", *[0] * ros1, stamp, parent)
        return make("geometry_msgs/TransformStamped", header, child, make("geometry_msgs/Transform", *pose))

    drift = Rotation.from_rotvec(np.outer(1 + T / 50, [0, 0, 1]))
    shift = np.outer(T, [0.01, 0, 0])
    local, turns = drift.inv().apply(XYZ - shift), (drift.inv() * TURNS).as_quat()
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9) as writer:
        moving, fixed = (writer.add_connection(name, kind, typestore=store) for name in ("/tf", "/tf_static"))
        mount = link(0, "base_link", "camera", [0.5, 0, 0.2], OPTICAL.as_quat())
        writer.write(fixed, 0, serialize(store.types[kind]([mount]), kind))
        for n, t in enumerate(T):
            links = [
                link(t, "/odom", "base_link", local[n], turns[n]),
                link(t, "base_link", "wheel", XYZ[0], Q[n]),
            ]
            if n % 10 == 0 or t == T[-1]:
                links.append(link(t, "map", "odom", shift[n], drift[n].as_quat()))
            writer.write(moving, round(t * 1e9), serialize(store.types[kind](links), kind))
    return local[:, :2]


@pytest.mark.parametrize("ros1", [True, False])
def test_chains_of_transforms(tmp_path, ros1):
    path = tmp_path / ("a.bag" if ros1 else "bag")
    wheels = tf_bag(path, ros1)
    assert_drive(poses := read_poses(path))
    assert poses.xy == pytest.approx(XY)
    assert read_poses(path, odometry=True).xy == pytest.approx(wheels)
    assert read_poses(path, body="camera").xy == pytest.approx(XY + TURNS.apply([0.5, 0, 0])[:, :2])
    with pytest.raises(SpikeplaceError, match=r"--body arm.*base_link"):
        read_poses(path, body="arm")
