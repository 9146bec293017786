"""Events in ROS messages. They are read in place: as objects, events would be 200 times slower."""

from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Sensor
from spikeplace.core.screen import Tally
from spikeplace.io.bags import open_bag
from spikeplace.io.events.encodings import ENCODINGS
from spikeplace.io.messages import Message
from spikeplace.io.streams import Hints, NotEventsError, RawEvents, Stream, choose

ARRAY_TYPES = tuple(
    f"{package}/EventArray" for package in ("dvs_msgs", "prophesee_event_msgs", "dv_ros_msgs", "dv_ros2_msgs")
)
PACKET_TYPES = ("event_camera_msgs/EventPacket", "event_array_msgs/EventArray")
ROS1_EVENT = np.dtype([("x", "<u2"), ("y", "<u2"), ("s", "<u4"), ("ns", "<u4"), ("p", "u1")])
# CDR pads each event but the first to 16 bytes, with its x two bytes before a multiple of 16.
CDR_EVENT = np.dtype(
    {
        "names": ["x", "y", "s", "ns", "p"],
        "formats": ["<u2", "<u2", "<u4", "<u4", "u1"],
        "offsets": [0, 2, 6, 10, 14],
        "itemsize": 16,
    }
)


def open_events(path: Path, hints: Hints) -> Stream:
    bag = open_bag(path)
    topics = sorted(topic for topic, kind in bag.types.items() if kind in ARRAY_TYPES + PACKET_TYPES)
    if not topics:
        raise NotEventsError(
            "has no topic of dvs_msgs/EventArray or event_camera_msgs/EventPacket: record one"
        )
    topic = topics[choose(topics, hints.camera, "event topics", "--camera")]
    decode = decode_arrays if bag.types[topic] in ARRAY_TYPES else decode_packets

    def messages() -> Iterator[Message]:
        return (Message(data, bag.ros1) for data in bag.messages(topic))

    height, width = next(messages()).numbers("I", 2)
    return Stream(
        lambda: decode(messages(), f"{path}: {topic}"),
        Sensor.parse((width, height)) if width and height else None,
    )


def decode_arrays(messages: Iterator[Message], name: str) -> Iterator[RawEvents]:
    for message in messages:
        _, _, count = message.numbers("I", 3)
        if message.ros1:
            yield _stamped(np.frombuffer(message.data, ROS1_EVENT, count, message.at))
        elif count:
            data = bytearray(message.data[message.at - 2 :]) + b"\0"
            data[:4] = data[2:6]  # the first event, laid out like the others
            yield _stamped(np.frombuffer(data, CDR_EVENT, count))


@numba.njit(cache=True, nogil=True)
def _stamped(given: np.ndarray) -> np.ndarray:
    events = np.empty(len(given), EVENT)
    for i in range(len(given)):
        event, source = events[i], given[i]
        event.t = np.int64(source.s) * 1_000_000 + np.int64(source.ns) // 1000
        event.x, event.y, event.p = source.x, source.y, source.p
    return events


def decode_packets(messages: Iterator[Message], name: str) -> Iterator[RawEvents]:
    decoders = {encoding: make() for encoding, make in ENCODINGS.items()}
    missing, last_number = Tally(name, "messages that the driver sent are missing"), None
    for message in messages:
        message.numbers("I", 2)  # the sensor's size
        number, base_ns = message.numbers("Q", 2)
        encoding = bytes(message.sequence()).rstrip(b"\0").decode(errors="replace")
        (big_endian,) = message.numbers("B")
        if big_endian or encoding not in ENCODINGS:
            raise SpikeplaceError(
                f"its events are encoded as {encoding[:20]!r}: record little-endian {', '.join(ENCODINGS)}"
            )
        if last_number is not None and number > last_number + 1:
            missing.add(number - last_number - 1)
        last_number = number
        yield decoders[encoding](message.sequence(), base_ns, message.stamp_us)
