"""Poses in a ROS bag."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.bags import Bag, open_bag
from spikeplace.io.messages import Message
from spikeplace.io.poses import tf
from spikeplace.io.poses.raw import RawPoses
from spikeplace.io.streams import choose, salvaged

log = logging.getLogger(__name__)

ODOMETRY, TRANSFORM = "nav_msgs/Odometry", "geometry_msgs/TransformStamped"
POSE_TYPES = (ODOMETRY, TRANSFORM, "geometry_msgs/PoseStamped", "geometry_msgs/PoseWithCovarianceStamped")
GNSS = "sensor_msgs/NavSatFix"
COMMAND_TOPICS = ("goal", "initialpose", "setpoint")


def read_raw(path: Path, body: str | int | None, odometry: bool) -> RawPoses:
    """The poses of one topic or one frame of /tf, at their headers' times."""
    bag = open_bag(path)
    poses, trees, fixes = (
        sorted(topic for topic, kind in bag.types.items() if kind in kinds)
        for kinds in (POSE_TYPES, tf.TYPES, (GNSS,))
    )
    moving = [topic for topic in trees if not topic.endswith(tf.STATIC)]
    topics = poses + moving + fixes
    if not topics:
        raise SpikeplaceError(
            f"has no /tf, and no topic of {', '.join((*POSE_TYPES, GNSS))}: record one, or give a pose file"
        )
    measured = [topic for topic in poses if not any(word in topic for word in COMMAND_TOPICS)]
    # Odometry drifts, so unless it is wanted any other pose topic comes first.
    wanted = [topic for topic in measured if (bag.types[topic] == ODOMETRY) == odometry]
    best = wanted or (moving[:1] if odometry else []) or measured or moving[:1] or fixes
    if body is None and len(best) == 1 and len(topics) > 1:
        body = best[0]
        log.warning("%s: using the poses of %s; --body picks another of %s", path, body, ", ".join(topics))
    names_topic = body is None or str(body).isdigit() or any(str(body).lower() in t.lower() for t in topics)
    if moving and not names_topic:
        return _raw(tf.read_table(path, bag, trees, str(body), odometry))
    topic = topics[choose(topics, body, "pose topics", "--body")]
    if topic in moving:
        return _raw(tf.read_table(path, bag, trees, None, odometry))
    table = np.array(list(salvaged(path, _rows(bag, topic))))
    if topic in fixes:
        t, latitude, longitude = table.reshape(-1, 3).T
        return RawPoses(t, np.column_stack([latitude, longitude]), unit="latlon", time_unit="s")
    return _raw(table.reshape(-1, 8))


def _rows(bag: Bag, topic: str) -> Iterator[tuple[float, ...]]:
    for data in bag.messages(topic):
        message = Message(data, bag.ros1)
        if bag.types[topic] == GNSS:
            (status,), _service = message.numbers("b"), message.numbers("H")
            yield message.stamp_us / 1e6, *(message.numbers("d", 2) if status != -1 else (np.nan, np.nan))
            continue
        if bag.types[topic] in (ODOMETRY, TRANSFORM):
            message.sequence()  # the child frame's name
        yield message.stamp_us / 1e6, *message.numbers("d", 7)


def _raw(table: np.ndarray) -> RawPoses:
    """From rows of time, position and quaternion. ROS has z up, but visual SLAM may keep its own axes."""
    return RawPoses(table[:, 0], table[:, 1:4], table[:, 4:], unit="m", time_unit="s", ups=("z",))
