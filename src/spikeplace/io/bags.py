"""The messages of ROS 1 and ROS 2 bags, as bytes.

rosbags reads a bag through its index. A bag that was never closed has none, and is walked from its start.
"""

import bz2
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from spikeplace.core.errors import import_extra
from spikeplace.io import db3
from spikeplace.io.folders import listed
from spikeplace.io.streams import DamageError, blaming, say_cut, zero_tail

MAX_RECORD_BYTES = 1 << 28
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"

Message = tuple[str, str, bytes]  # topic, type, data


class Bag(NamedTuple):
    types: dict[str, str]  # by topic, such as "nav_msgs/Odometry"
    messages: Callable[[str], Iterator[bytes]]  # of one topic
    ros1: bool


def open_bag(path: Path) -> Bag:
    ros1 = path.is_file() and _starts_with(path, b"#ROSBAG")
    reader = import_extra(f"rosbags.rosbag{1 if ros1 else 2}", "ros", "reading a ROS bag").Reader

    def indexed(topic: str) -> Iterator[bytes]:
        with reader(path) as bag:
            for _, _, data in bag.messages([c for c in bag.connections if c.topic == topic]):
                yield data

    files = listed(path, (".db3",)) if path.is_dir() else [path]
    if not any(_starts_with(file, b"SQLite") and db3.lacks_pages(file) for file in files):
        # In a cut MCAP file, rosbags takes any bytes for a record's length, and asks for that much memory.
        with suppress(DamageError, MemoryError), blaming(path), reader(path) as bag:
            return Bag({c.topic: _plain(c.msgtype) for c in bag.connections if c.msgcount}, indexed, ros1)
    if path.is_dir():  # a part is cut, or its metadata.yaml is missing or is one that rosbags refuses
        parts = [open_bag(file) for file in listed(path, (".mcap", ".db3")) if file.stat().st_size]
        types = {topic: kind for part in parts for topic, kind in part.types.items()}
        return Bag(
            types, lambda t: (data for part in parts if t in part.types for data in part.messages(t)), False
        )
    return _recovered(path, ros1)


def _recovered(path: Path, ros1: bool) -> Bag:
    mcap = _starts_with(path, b"\x89MCAP")

    def good_part(wanted: str) -> Iterator[Message]:
        with suppress(DamageError, KeyError), blaming(path):  # a damaged record lacks fields
            yield from _walk_ros1(path) if ros1 else _walk_mcap(path) if mcap else db3.walk(path, wanted)

    say_cut(path, "its index is missing")
    types = {topic: _plain(kind) for topic, kind, _ in good_part("")}
    return Bag(types, lambda wanted: (data for topic, _, data in good_part(wanted) if topic == wanted), ros1)


class _Written(io.BufferedReader):
    """A file that ends where its data does, before any zeros."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._end = path.stat().st_size - zero_tail(path)

    def read(self, size: int | None = -1) -> bytes:
        return super().read(max(0, min(size or 0, self._end - self.tell())))


def _walk_mcap(path: Path) -> Iterator[Message]:
    reader = import_extra("mcap.reader", "ros", "recovering a cut MCAP file").NonSeekingReader
    with _Written(path) as file:
        messages = reader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES)
        for schema, channel, message in messages.iter_messages(log_time_order=False):
            yield channel.topic, schema.name if schema else "", message.data


def _walk_ros1(path: Path) -> Iterator[Message]:
    connections: dict[bytes, tuple[str, str]] = {}
    with _Written(path) as file:
        file.readline(32)
        for header, data in _ros1_records(file):
            inner = (
                _ros1_records(io.BytesIO(_unpacked(header, data))) if header[b"op"] == ROS1_CHUNK else None
            )
            for fields, content in inner or [(header, data)]:
                if fields[b"op"] == ROS1_CONNECTION:
                    kind = _ros1_fields(content)[b"type"]
                    connections[fields[b"conn"]] = fields[b"topic"].decode(), kind.decode()
                elif fields[b"op"] == ROS1_MESSAGE:
                    yield *connections[fields[b"conn"]], content


def _ros1_records(file: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    """Each record is a header and data, with their lengths before them. Only a chunk is of use in part."""
    while header := _ros1_fields(_sized(file)[0]):
        data, whole = _sized(file)
        if whole or header[b"op"] == ROS1_CHUNK:
            yield header, data


def _ros1_fields(header: bytes) -> dict[bytes, bytes]:
    file = io.BytesIO(header)
    return dict(field.partition(b"=")[::2] for field in iter(lambda: _sized(file)[0], b""))


def _sized(file: BinaryIO) -> tuple[bytes, bool]:
    """The bytes after a length, and whether all are there."""
    size = int.from_bytes(file.read(4), "little")
    data = file.read(min(size, MAX_RECORD_BYTES))
    return data, 0 < size == len(data)


def _unpacked(header: dict[bytes, bytes], data: bytes) -> bytes:
    if header[b"compression"] == b"bz2":
        return bz2.BZ2Decompressor().decompress(data, MAX_RECORD_BYTES)
    if header[b"compression"] == b"lz4":
        decompressor = import_extra("lz4.frame", "ros", "reading a ROS bag").LZ4FrameDecompressor()
        return decompressor.decompress(data, min(int.from_bytes(header[b"size"], "little"), MAX_RECORD_BYTES))
    return data


def _starts_with(path: Path, signature: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(signature)) == signature


def _plain(kind: str) -> str:
    return kind.replace("/msg/", "/")
