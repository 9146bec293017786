"""The rest of a robot, for test_ros.py: run in the ROS environment, it prints what the node publishes.

    ros_peer.py STATUSES [EVENTS.npy POSES.csv]

It ends after that many statuses. Given files, it first publishes them as odometry and as events, with two
initial poses that are of no use. With STATUSES of 0 it instead ends once a moving robot is told to stop.
"""

import json
import struct
import sys
import time

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped, Twist
from nav_msgs.msg import Odometry, Path
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header


def event_array(events):
    """The CDR of a dvs_msgs/EventArray. Events after the first are aligned to begin 2 bytes earlier."""
    wire = np.zeros(len(events), [("x", "<u2"), ("y", "<u4"), ("s", "<u4"), ("ns", "<u4"), ("p", "<u2")])
    wire["x"], wire["y"], wire["p"] = events["x"], events["y"], events["p"]
    wire["s"], wire["ns"] = events["t"] // 10**6, events["t"] % 10**6 * 1000
    head = struct.pack("<4s2II4s3I", b"\0\1\0\0", 0, 0, 4, b"dvs\0", 260, 346, len(events))
    return head + wire.tobytes()[:4] + wire.tobytes()[6:]


def stamp_us(message):
    return message.header.stamp.sec * 10**6 + message.header.stamp.nanosec // 1000


def take_pose(message):
    position, turn = message.pose.pose.position, message.pose.pose.orientation
    numbers = [position.x, position.y, 2 * np.arctan2(turn.z, turn.w), *message.pose.covariance]
    poses.append([stamp_us(message), message.header.frame_id, numbers])


def take_transform(message):
    shift, turn = message.transform.translation, message.transform.rotation
    frames = [message.header.frame_id, message.child_frame_id]
    others["tf"].append([stamp_us(message), *frames, shift.x, shift.y, 2 * np.arctan2(turn.z, turn.w)])


def take_route(message):
    others["route"] = [
        message.header.frame_id,
        [[p.pose.position.x, p.pose.position.y] for p in message.poses],
    ]


def spin_until(condition):
    while not condition():
        rclpy.spin_once(node, timeout_sec=0.005)


def spin_for(seconds):
    end = time.monotonic() + seconds
    spin_until(lambda: time.monotonic() > end)


def publish(events, wheels):
    # dvs_msgs is not on PyPI, so its bytes travel under the name of their first field's type.
    camera, odometry = (
        node.create_publisher(Header, "/events", 1000),
        node.create_publisher(Odometry, "/odom", 100),
    )
    hints = node.create_publisher(PoseWithCovarianceStamped, "/robot/initialpose", 1)
    spin_until(camera.get_subscription_count)
    spin_for(1)
    camera.publish(event_array(events[:1]))
    spin_until(odometry.get_subscription_count)
    spin_for(1)
    for frame in ("elsewhere", "map"):
        hint = PoseWithCovarianceStamped()
        hint.header.frame_id, hint.pose.pose.position.x = frame, 50.0
        hints.publish(hint)
        spin_for(0.2)
    begun = time.monotonic() - events["t"][0] / 1e6
    for part in np.array_split(events[1:], len(events) // 2000):
        now = part["t"][-1] / 1e6
        spin_until(lambda now=now: time.monotonic() > begun + now)
        while wheels and wheels[0][0] < now + 0.2:
            message, (t, x, y, yaw) = Odometry(), wheels.pop(0)
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(t * 1e9), 10**9)
            message.header.frame_id = "wheels"
            message.pose.pose.position.x, message.pose.pose.position.y = x, y
            turn = message.pose.pose.orientation
            turn.z, turn.w = np.sin(yaw / 2), np.cos(yaw / 2)
            odometry.publish(message)
        camera.publish(event_array(part))
        if sys.argv[1] == "0" and others["cmd_vel"] and others["cmd_vel"][-1][1] > 0.1:
            print("moving", flush=True)
            return spin_until(lambda: others["cmd_vel"][-1][1:] == [0, 0])
    return None


rclpy.init()
node, poses, statuses = rclpy.create_node("peer"), [], []
node.create_subscription(PoseWithCovarianceStamped, "/robot/spikeplace/pose", take_pose, 1000)
node.create_subscription(
    DiagnosticArray,
    "/robot/spikeplace/status",
    lambda m: statuses.append([stamp_us(m), m.status[0].message]),
    1000,
)
others = {"tf": [], "cmd_vel": []}
node.create_subscription(TransformStamped, "/tf", take_transform, 1000)  # see test_ros.py
node.create_subscription(
    Twist,
    "/robot/cmd_vel",
    lambda m: others["cmd_vel"].append([len(statuses), m.linear.x, m.angular.z]),
    1000,
)
print("listening", flush=True)
if sys.argv[2:]:
    publish(np.load(sys.argv[2]), np.loadtxt(sys.argv[3], delimiter=",", skiprows=1).tolist())
spin_until(lambda: len(statuses) >= int(sys.argv[1]))
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
node.create_subscription(Path, "/robot/spikeplace/route", take_route, latched)  # long after it was published
spin_for(1)
print(json.dumps([statuses, poses, others]))
