"""The rest of a robot, for test_ros.py: run in the ROS environment, it prints what the node publishes.

    ros_peer.py STATUSES [EVENTS.npy POSES.csv]

It ends after that many statuses. Without files, it subscribes only when a line comes on its input. Given
files, it publishes them as events and odometry, with /clock and two initial poses that are of no use, in step
with a ros_node.py whose output is its input. With STATUSES of 0 it stops the clock once the robot moves, and
ends when that is told to stand still.
"""

import itertools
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
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header

COMMAND_US, SAMPLE_US = 50_000, 100_000
HORIZON_US, SILENCE_US = 25_000, 500_000  # how long the node waits for late events, and for any at all
PACKET_EVENTS = 4000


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


def send(publisher, message):
    """Wait until the node has taken it, so that none is lost and all come in order."""
    spin_until(publisher.get_subscription_count)
    publisher.publish(message)
    assert sys.stdin.readline(), "the node has ended"


def odometry_message(t, x, y, yaw):
    message = Odometry()
    message.header.stamp, message.header.frame_id = Time(nanoseconds=round(t * 1e9)).to_msg(), "wheels"
    position, turn = message.pose.pose.position, message.pose.pose.orientation
    position.x, position.y, turn.z, turn.w = x, y, np.sin(yaw / 2), np.cos(yaw / 2)
    return message


def play(events, wheels):
    """Yields after each step of the clock, once the node has published all that is due by then."""
    clock = node.create_publisher(Clock, "/clock", 1)
    odometry = node.create_publisher(Odometry, "/odom", 1)
    hints = node.create_publisher(PoseWithCovarianceStamped, "/robot/initialpose", 1)
    # The node waits for this one, and so knows the others by then. dvs_msgs is not on PyPI, so its bytes
    # travel under the name of their first field's type.
    camera = node.create_publisher(Header, "/events", 1)
    send(camera, event_array(events[:1]))
    spin_until(odometry.get_subscription_count)
    for frame in ("elsewhere", "map"):
        hint = PoseWithCovarianceStamped()
        hint.header.frame_id, hint.pose.pose.position.x = frame, 50.0
        send(hints, hint)
    # The last event sent is the one that completes the last sample, so its status tells that all are read.
    sent, times_us = 1, events["t"].copy()
    complete_us = (times_us[-1] - HORIZON_US) // SAMPLE_US * SAMPLE_US + HORIZON_US
    events = events[: np.searchsorted(times_us, complete_us, "right") + 1]
    for step in itertools.count(1):
        now_us = step * COMMAND_US
        send(clock, Clock(clock=Time(nanoseconds=1000 * now_us).to_msg()))
        spin_until(lambda step=step: len(others["cmd_vel"]) >= step)
        while wheels and wheels[0][0] * 1e6 <= now_us:
            send(odometry, odometry_message(*wheels.pop(0)))
        while len(part := events[sent : np.searchsorted(times_us, now_us)][:PACKET_EVENTS]):
            send(camera, event_array(part))
            sent += len(part)
        due = (max(times_us[sent - 1], now_us - SILENCE_US) - HORIZON_US) // SAMPLE_US
        spin_until(lambda due=due: len(statuses) >= due)
        yield


rclpy.init()
node, poses, statuses = rclpy.create_node("peer"), [], []
if not sys.argv[2:]:
    print("ready", flush=True)
    input()
node.create_subscription(
    DiagnosticArray,
    "/robot/spikeplace/status",
    lambda m: statuses.append([stamp_us(m), m.status[0].message]),
    1000,
)
node.create_subscription(PoseWithCovarianceStamped, "/robot/spikeplace/pose", take_pose, 1000)
others = {"tf": [], "cmd_vel": []}
node.create_subscription(TransformStamped, "/tf", take_transform, 1000)  # see test_ros.py
node.create_subscription(
    Twist,
    "/robot/cmd_vel",
    lambda m: others["cmd_vel"].append([len(statuses), m.linear.x, m.angular.z]),
    1000,
)
wanted = int(sys.argv[1])
if sys.argv[2:]:
    steps = play(np.load(sys.argv[2]), np.loadtxt(sys.argv[3], delimiter=",", skiprows=1).tolist())
    if wanted:
        while len(statuses) < wanted:
            next(steps)
        # The route was published long before anyone listened.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(Path, "/robot/spikeplace/route", take_route, latched)
        spin_until(lambda: "route" in others)
    else:
        next(None for _ in steps if others["cmd_vel"][-1][1] > 0.1)
        print("moving", flush=True)
        spin_until(lambda: others["cmd_vel"][-1][1:] == [0, 0])
else:
    spin_until(lambda: len(statuses) >= wanted)
spin_until(lambda: len(poses) >= sum(status == "known" for _, status in statuses))
spin_for(1)  # for anything that should not come
print(json.dumps([statuses, poses, others]))
