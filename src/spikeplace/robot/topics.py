"""Events from a ROS 2 topic. Messages stay serialised, and are decoded as those of a bag are."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording, Sensor
from spikeplace.core.screen import Screen
from spikeplace.io.events.ros import ARRAY_TYPES, PACKET_TYPES, decode_arrays, decode_packets
from spikeplace.io.messages import Message
from spikeplace.io.streams import blaming
from spikeplace.robot.live import POLL_S
from spikeplace.robot.node import import_ros, ros_refusals
from spikeplace.runtime.binning.windows import NO_EVENTS

log = logging.getLogger(__name__)

DEPTH = 1000  # a driver may send a message every millisecond


@contextmanager
def open_topic(node: Any, topic: str, default: Sensor) -> Iterator[Recording]:
    """Wait for the topic's first message, and give the topic as an endless recording."""
    with ros_refusals(topic):
        topic = node.resolve_topic_name(topic)
    log.info("waiting for events on %s", topic)
    while not (publishers := node.get_publishers_info_by_topic(topic)):
        time.sleep(POLL_S)
    package, _, name = publishers[0].topic_type.split("/")
    if (kind := f"{package}/{name}") not in ARRAY_TYPES + PACKET_TYPES:
        raise SpikeplaceError(
            f"{topic}: carries {kind}; give a topic of {', '.join(ARRAY_TYPES + PACKET_TYPES)}"
        )
    message_class = getattr(import_ros(f"{package}.msg"), name)
    qos = import_ros("rclpy.qos").QoSProfile(depth=DEPTH, reliability=publishers[0].qos_profile.reliability)
    inbox: SimpleQueue[bytes | None] = SimpleQueue()
    node.create_subscription(message_class, topic, lambda data: inbox.put(data), qos, raw=True)
    try:
        yield as_recording(Path(topic), kind, iter(inbox.get, None), default)
    finally:
        inbox.put(None)


def as_recording(topic: Path, kind: str, serialised: Iterator[bytes], default: Sensor) -> Recording:
    """`serialised` may block for ever: it is read on a thread, and a silence gives empty packets."""
    first = next(serialised)
    with blaming(topic):
        height, width = Message(first, ros1=False).numbers("I", 2)
        sensor = Sensor.parse((width, height)) if width and height else default
    decoded: SimpleQueue[np.ndarray | Exception | None] = SimpleQueue()

    def decode() -> None:
        screen = Screen(sensor, str(topic), certain=bool(width and height))
        messages = (Message(data, ros1=False) for data in chain([first], serialised))
        try:
            with blaming(topic):
                for raw in (decode_arrays if kind in ARRAY_TYPES else decode_packets)(messages, str(topic)):
                    decoded.put(screen(raw))
        except Exception as error:
            decoded.put(error)
        decoded.put(None)

    def packets() -> Iterator[np.ndarray]:
        threading.Thread(target=decode, daemon=True).start()
        while True:
            try:
                packet = decoded.get(timeout=POLL_S)
            except Empty:
                packet = NO_EVENTS
            if packet is None:
                return
            if isinstance(packet, Exception):
                raise packet
            yield packet

    return Recording(topic, sensor, packets)
