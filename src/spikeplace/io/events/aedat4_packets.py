"""The container of AEDAT4: a header, packets of several streams, and an index that we do not need.

A packet is its stream's number, its size, and a compressed FlatBuffer that starts with its own size. Many
packets are decompressed in one call, during which other threads run. The `aedat` library would block them.
"""

import logging
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import cramjam

from spikeplace.io.events.flatbuffer import Table

log = logging.getLogger(__name__)

SIGNATURE = b"#!AER-DAT4.0\r\n"
MAX_HEADER_BYTES = 1 << 22
MAX_FAILURES_IN_A_ROW = 100
BATCH_BYTES, BATCH_PACKETS = 1 << 18, 256
UNREADABLE = b""  # stands for a packet that is cut short, or is no packet at all
DAMAGE = (cramjam.DecompressionError, struct.error, ValueError)
# How an LZ4 frame starts if it has a checksum for each block, and if it also ends in one for the whole.
LZ4_CHECKED_ONCE, LZ4_CHECKED_TWICE = bytes.fromhex("04224d185040c0"), bytes.fromhex("04224d185440ae")


class Codec(NamedTuple):
    signature: bytes  # of each packet
    decompress: Callable[[bytes], Any]


LZ4 = Codec(b"\x04\x22\x4d\x18", cramjam.lz4.decompress)
ZSTD = Codec(b"\x28\xb5\x2f\xfd", cramjam.zstd.decompress)
CODECS = (Codec(b"", bytearray), LZ4, LZ4, ZSTD, ZSTD)  # by their numbers in the header


class Container:
    """`streams` has the XML that describes each stream, by its number."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            signature, size = struct.unpack("<14sI", file.read(18))
            if signature != SIGNATURE or size > MAX_HEADER_BYTES:
                raise ValueError("it has no AEDAT 4.0 header")
            header = Table(memoryview(file.read(size)), 0, size, b"IOHE")
            self._begin = file.tell()
        if (compression := header.number(0, "I")) >= len(CODECS):
            raise ValueError(f"unknown compression {compression}")
        self._codec = CODECS[compression]
        self._index_at = header.number(1, "q", -1)  # -1 in a recording that was never closed
        nodes = ElementTree.fromstring(bytes(header.vector(2))).findall("node[@name='outInfo']/node")
        self.streams = {int(node.get("name", "")): node for node in nodes}

    def read[T](self, stream: int, kind: bytes, convert: Callable[[list[Table]], T]) -> Iterator[T]:
        """One stream's packets, converted several at a time. A damaged one costs only itself."""
        skipped = failures = 0
        for converted in (c for batch in self._batches(stream) for c in self._decode(batch, kind, convert)):
            if converted is not None:
                skipped, failures = skipped + failures, 0
                yield converted
            elif (failures := failures + 1) == MAX_FAILURES_IN_A_ROW:
                break
        if skipped:
            log.warning(
                "%s: skipped %d packets, of frames or events, that cannot be decoded", self._path, skipped
            )
        if failures:
            raise ValueError("a packet is unfinished or cannot be decoded")

    def _decode[T](
        self, batch: list[bytes], kind: bytes, convert: Callable[[list[Table]], T]
    ) -> Iterator[T | None]:
        """All at once, or else one by one, with None for each that fails."""
        try:
            buffer, end, tables = memoryview(self._codec.decompress(b"".join(batch))), 0, []
            for _ in batch:
                begin, end = end + 4, end + 4 + struct.unpack_from("<I", buffer, end)[0]
                tables.append(Table(buffer, begin, end, kind))
            converted = convert(tables)
        except DAMAGE:
            converted = None
        if converted is not None or len(batch) == 1:
            yield converted
        else:
            for packet in batch:
                yield from self._decode([packet], kind, convert)

    def _batches(self, stream: int) -> Iterator[list[bytes]]:
        batch, size = [], 0
        for packet in map(_checked_once, self._packets(stream)):
            batch.append(packet)
            size += len(packet)
            if size >= BATCH_BYTES or len(batch) == BATCH_PACKETS:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _packets(self, stream: int) -> Iterator[bytes]:
        """Those of other streams are passed over, once they are seen to start as a packet does."""
        at, file_bytes, signature = self._begin, self._path.stat().st_size, self._codec.signature
        with self._path.open("rb", BATCH_BYTES) as file:
            while at != (file_bytes if self._index_at < 0 else self._index_at):
                file.seek(at)
                number, size = struct.unpack("<II", file.read(8).ljust(8, b"\0"))
                if (at := at + 8 + size) > file_bytes:
                    yield UNREADABLE
                    return
                if number == stream:
                    yield file.read(size)
                elif not (size and number in self.streams and file.read(len(signature)) == signature):
                    yield UNREADABLE


def _checked_once(packet: bytes) -> bytes:
    """faery writes both checksums. The second adds nothing, and takes longer than decompressing."""
    return LZ4_CHECKED_ONCE + memoryview(packet)[7:-4] if packet.startswith(LZ4_CHECKED_TWICE) else packet
