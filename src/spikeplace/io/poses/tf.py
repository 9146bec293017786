"""A robot's poses from ROS's tree of transforms, such as the chain map > odom > base_link."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import MAX_GAP_PERIODS
from spikeplace.io.bags import Bag
from spikeplace.io.messages import Message
from spikeplace.io.streams import choose, salvaged

log = logging.getLogger(__name__)

TYPES = ("tf2_msgs/TFMessage", "tf/tfMessage")
STATIC = "tf_static"
BASES = ("base_link", "base_footprint")
MAX_OLD_S = 1.0  # how long before its first message and after its last a transform still holds


class Link(NamedTuple):
    parent: str
    table: np.ndarray  # [n, 8]: rising times, the child's position and its quaternion; one row if fixed


def read_table(path: Path, bag: Bag, topics: list[str], body: str | None, odometry: bool) -> np.ndarray:
    """Rows [n, 8] of a frame's pose in the root of its tree. Odometry ends at the first moving link above."""
    links = _links(path, bag, topics)
    chains = {frame: _chain(links, frame) for frame in sorted(links)}
    frames = [frame for frame, chain in chains.items() if any(len(link.table) > 1 for link in chain)]
    if not frames:
        raise SpikeplaceError("no frame of its /tf moves: record the robot's pose, or give a pose file")
    frame = frames[choose(frames, body.lstrip("/"), "frames", "--body")] if body else _robot(links, frames)
    chain = chains[frame]
    if odometry:
        chain = chain[: 1 + next(n for n, link in enumerate(chain) if len(link.table) > 1)]
    log.info("%s: using the transform from %s to %s", path, chain[-1].parent, frame)
    return _composed(chain)


def _links(path: Path, bag: Bag, topics: list[str]) -> dict[str, Link]:
    """By child. A frame that has had several parents keeps the one with the most messages."""
    rows = defaultdict(list)
    for topic in topics:
        for child, parent, row in salvaged(path, _transforms(bag, topic)):
            rows[child, parent].append((0.0, *row[1:]) if topic.endswith(STATIC) else row)
    links = {}
    for (child, parent), listed in sorted(rows.items(), key=lambda item: len(item[1])):
        table = np.array(listed)[::-1]  # so that the last of a repeated time is kept
        table = table[(abs(table) < 1e12).all(axis=1) & (np.linalg.norm(table[:, 4:], axis=1) > 1e-6)]
        if len(table):
            fixed = (table[:, 1:] == table[0, 1:]).all()
            links[child] = Link(parent, table[:1] if fixed else table[np.unique(table[:, 0], True)[1]])
    return links


def _transforms(bag: Bag, topic: str) -> Iterator[tuple[str, str, tuple[float, ...]]]:
    for data in bag.messages(topic):
        message = Message(data, bag.ros1, stamped=False)
        for _ in range(*message.numbers("I")):
            parent, child = _name(message.header()), _name(message.sequence())
            yield child, parent, (message.stamp_us / 1e6, *message.numbers("d", 7))


def _name(text: bytes) -> str:
    return bytes(text).rstrip(b"\0").decode(errors="replace").lstrip("/")


def _chain(links: dict[str, Link], frame: str) -> list[Link]:
    """The links from a frame up to the root."""
    chain: dict[str, Link] = {}
    while frame in links and frame not in chain:
        chain[frame] = links[frame]
        frame = links[frame].parent
    return list(chain.values())


def _robot(links: dict[str, Link], frames: list[str]) -> str:
    """The frame with a base's name, or else the last one that moves against its parent."""
    for base in BASES:
        if named := [frame for frame in frames if frame.rpartition("/")[2] == base]:
            return named[choose(named, None, "robots in /tf", "--body")]
    moving = [frame for frame in frames if len(links[frame].table) > 1]
    above = {link.parent for frame in moving for link in _chain(links, frame)}
    last = [frame for frame in moving if frame not in above] or moving
    return last[choose(last, None, "moving frames in /tf", "--body")]


def _composed(chain: list[Link]) -> np.ndarray:
    """At the times of the link that has most. The others are interpolated, as tf2 does."""
    from scipy.spatial.transform import Rotation, Slerp

    t = max((link.table for link in chain), key=len)[:, 0]
    position, rotation = np.zeros((len(t), 3)), Rotation.identity(len(t))
    for _, table in chain:
        times, shift, turn = table[:, 0], table[:, 1:4], Rotation.from_quat(table[:, 4:])
        if len(table) > 1:
            inside = t.clip(times[0], times[-1])
            shift = np.column_stack([np.interp(inside, times, axis) for axis in shift.T])
            shift[abs(t - inside) > max(MAX_OLD_S, MAX_GAP_PERIODS * np.median(np.diff(times)))] = np.nan
            turn = Slerp(times, turn)(inside)
        position, rotation = turn.apply(position) + shift, turn * rotation
    return np.column_stack([t, position, rotation.as_quat()])
