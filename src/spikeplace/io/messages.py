"""The fields of a serialised ROS message."""

import struct


class Message:
    """Reads the fields of a message in turn, from ROS 1's packed form or ROS 2's aligned CDR."""

    def __init__(self, data: bytes, ros1: bool, stamped: bool = True) -> None:
        if not isinstance(data, bytes | memoryview):  # a damaged SQLite row may hold any type
            raise ValueError("a message is not bytes")
        if not ros1 and data[:2] != b"\0\1":
            raise ValueError("a message is not little-endian CDR")
        self.data, self.ros1, self.at = data, ros1, 0 if ros1 else 4  # past CDR's preamble
        if stamped:
            self.header()

    def header(self) -> bytes:
        """Note its stamp, and give the name of its frame."""
        self.at += 4 * self.ros1  # the sequence number
        seconds, nanoseconds = self.numbers("I", 2)
        self.stamp_us = seconds * 1_000_000 + nanoseconds // 1000
        return self.sequence()

    def numbers(self, code: str, count: int = 1) -> tuple:
        size = struct.calcsize(code)
        begin = self.at if self.ros1 else self.at + (4 - self.at) % size
        self.at = begin + size * count
        return struct.unpack_from(f"<{count}{code}", self.data, begin)

    def sequence(self) -> bytes:
        (size,) = self.numbers("I")
        self.at += size
        if self.at > len(self.data):
            raise ValueError("a message is shorter than it says")
        return self.data[self.at - size : self.at]
