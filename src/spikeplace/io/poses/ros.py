"""Poses in a ROS bag."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.bags import open_bag
from spikeplace.io.messages import Message
from spikeplace.io.poses.tracks import Track, heading
from spikeplace.io.streams import choose, salvaged

log = logging.getLogger(__name__)

ODOMETRY, TRANSFORM = "nav_msgs/Odometry", "geometry_msgs/TransformStamped"
POSE_TYPES = (ODOMETRY, TRANSFORM, "geometry_msgs/PoseStamped", "geometry_msgs/PoseWithCovarianceStamped")
COMMAND_TOPICS = ("goal", "initialpose", "setpoint")


def read_track(path: Path, body: str | int | None, odometry: bool) -> Track:
    """The poses of one topic, at their headers' times. Odometry drifts, so unless wanted it comes last."""
    bag = open_bag(path)
    topics = sorted(topic for topic, kind in bag.types.items() if kind in POSE_TYPES)
    measured = [topic for topic in topics if not any(word in topic for word in COMMAND_TOPICS)]
    best = [topic for topic in measured if (bag.types[topic] == ODOMETRY) == odometry] or measured
    if not topics:
        raise SpikeplaceError(f"has no topic of {', '.join(POSE_TYPES)}: record one, or give a pose file")
    if body is None and len(best) == 1 and len(topics) > 1:
        body = best[0]
        log.warning("%s: using the poses of %s; --body picks another of %s", path, body, ", ".join(topics))
    topic = topics[choose(topics, body, "pose topics", "--body")]

    def rows() -> Iterator[tuple[float, ...]]:
        for data in bag.messages(topic):
            message = Message(data, bag.ros1)
            if bag.types[topic] in (ODOMETRY, TRANSFORM):
                message.sequence()  # the child frame's name
            yield message.stamp_us / 1e6, *message.numbers("d", 7)

    table = np.array(list(salvaged(path, rows()))).reshape(-1, 8)  # t, position, quaternion
    return Track(table[:, 0], table[:, 1:3], heading(table[:, 4:]), "m")
