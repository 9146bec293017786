"""Events in ROS messages. They are read in place: as objects, events would be 200 times slower."""

from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np

from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.core.events import EVENT, Columns, Sensor
from spikeplace.io.bags import open_bag
from spikeplace.io.messages import Message
from spikeplace.io.streams import NotEventsError, RawEvents, Stream, choose

ARRAY_TYPES = ("dvs_msgs/EventArray", "prophesee_event_msgs/EventArray", "dv_ros_msgs/EventArray")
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
TIME_HIGH, TIME_LOW, COLUMN, ROW, FIRST_ROW, EIGHT_ROWS = range(6)  # the words of libcaer_cmp


def open_events(path: Path, camera: str | int | None) -> Stream:
    bag = open_bag(path)
    topics = sorted(topic for topic, kind in bag.types.items() if kind in ARRAY_TYPES + PACKET_TYPES)
    if not topics:
        raise NotEventsError(
            "has no topic of dvs_msgs/EventArray or event_camera_msgs/EventPacket: record one"
        )
    topic = topics[choose(topics, camera, "event topics", "--camera")]
    decode = decode_arrays if bag.types[topic] in ARRAY_TYPES else decode_packets

    def messages() -> Iterator[Message]:
        return (Message(data, bag.ros1) for data in bag.messages(topic))

    height, width = next(messages()).numbers("I", 2)
    return Stream(lambda: decode(messages()), Sensor.parse((width, height)) if width and height else None)


def decode_arrays(messages: Iterator[Message]) -> Iterator[RawEvents]:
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


def decode_packets(messages: Iterator[Message]) -> Iterator[RawEvents]:
    evt3 = offset_us = None
    for message in messages:
        height, width = message.numbers("I", 2)
        _, base_ns = message.numbers("Q", 2)
        encoding = bytes(message.sequence()).rstrip(b"\0").decode(errors="replace")
        (big_endian,) = message.numbers("B")
        data = message.sequence()
        if big_endian or encoding not in ("evt3", "libcaer_cmp"):
            raise SpikeplaceError(
                f"its events are encoded as {encoding[:20]!r}: record little-endian evt3 or libcaer_cmp"
            )
        if encoding == "libcaer_cmp":
            yield _decode_libcaer(np.frombuffer(data, "<u2", len(data) // 2), base_ns // 1000)
            continue
        evt3 = evt3 or import_extra("evt3", "ros", "reading evt3 packets").Decoder(width, height)
        if len(events := evt3.feed(bytes(data))):
            if offset_us is None:  # from the sensor's clock to the bag's, which its poses are on
                offset_us = message.stamp_us - int(events.t[0])
            yield Columns(events.t, events.x, events.y, events.p, offset_us)


@numba.njit(cache=True, nogil=True)
def _decode_libcaer(words: np.ndarray, base_us: int) -> np.ndarray:
    """Each 16-bit word has 4 bits of kind and 12 of value. Times count from the packet's base."""
    events = np.empty(len(words) + 7 * np.count_nonzero(words >> 12 == EIGHT_ROWS), EVENT)
    count = high_us = low_us = x = first_row = first_polarity = 0
    for word in words:
        kind, value = word >> 12, word & 0xFFF
        mask = y = polarity = 0
        if kind == TIME_HIGH:
            high_us = value << 12
        elif kind == TIME_LOW:
            low_us = value
        elif kind == COLUMN:
            x = value & 0x7FF
        elif kind == FIRST_ROW:
            first_row, first_polarity = value & 0x7FF, value >> 11
        elif kind == ROW:
            mask, y, polarity = 1, value & 0x7FF, value >> 11
        elif kind == EIGHT_ROWS:
            mask, y, polarity = value & 0xFF, first_row, first_polarity
            first_row += 8
        while mask:
            if mask & 1:
                event = events[count]
                event.t, event.x, event.y, event.p = base_us + high_us + low_us, x, y, polarity
                count += 1
            mask >>= 1
            y += 1
    return events[:count]
