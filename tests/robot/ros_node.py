"""`spikeplace` for test_ros.py, on the clock of ros_peer.py and in step with it.

On the computer's own clock, a pause of half a second rightly counts as a camera that has fallen silent.
Here time passes only on /clock, and a line is printed for each message taken, which the peer waits for.
"""

import sys
import time
from types import SimpleNamespace

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node

from spikeplace.cli import main
from spikeplace.robot import live, topics
from spikeplace.robot.driving import pilot

create_publisher, create_subscription = Node.create_publisher, Node.create_subscription


def publisher(node, kind, topic, *more, **named):
    made = create_publisher(node, TransformStamped if topic == "/tf" else kind, topic, *more, **named)
    # The peer counts every message, so ROS must have found it before the first.
    while topic in ("~/pose", "~/status", "/tf", "cmd_vel") and not made.get_subscription_count():
        time.sleep(0.01)
    return made


def subscription(node, kind, topic, take, *more, **named):
    def take_and_tell(message):
        take(message)
        print(topic, flush=True)

    live.time = pilot.time = SimpleNamespace(monotonic=lambda: node.get_clock().now().nanoseconds / 1e9)
    return create_subscription(node, kind, topic, take_and_tell, *more, **named)


topics.ARRAY_TYPES += ("std_msgs/Header",)  # see ros_peer.py
# tf2_msgs is not on PyPI. Its message is a list of transforms, so the one in it is sent by itself.
sys.modules["tf2_msgs.msg"] = SimpleNamespace(TFMessage=lambda transforms: transforms[0])
Node.create_publisher, Node.create_subscription = publisher, subscription
main()
