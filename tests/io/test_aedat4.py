"""Our reader beside the `aedat` library, on files as each writer makes them, and on damaged ones."""

import struct

import aedat
import cramjam
import flatbuffers
import lz4.frame
import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT
from spikeplace.io.events.aedat4 import LUMA, PADDED_EVENT
from spikeplace.io.events.recordings import read

COMPRESSORS = {
    0: bytes,
    1: lambda data: lz4.frame.compress(data, store_size=False),
    2: lambda data: lz4.frame.compress(data, 9, content_checksum=True),
    3: lambda data: bytes(cramjam.zstd.compress(data)),
    4: lambda data: bytes(cramjam.zstd.compress(data, 9)),
}


def table(identifier, numbers, field, content, count):
    """`numbers` has the type and the value of each of the other fields."""
    builder = flatbuffers.Builder()
    builder.StartVector(1, len(content), 8)
    for byte in content[::-1]:
        builder.PrependUint8(byte)
    builder.vectorNumElems = count
    vector = builder.EndVector()
    builder.StartObject(field + 1)
    for slot, (kind, value) in numbers.items():
        getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
    builder.PrependUOffsetTRelativeSlot(field, vector, 0)
    builder.FinishSizePrefixed(builder.EndObject(), identifier)
    return bytes(builder.Output())


def event_packet(events):
    return table(b"EVTS", {}, 0, events.astype(PADDED_EVENT).tobytes(), len(events))


def frame_packet(t_us, pixel_format, pixels):
    numbers = {0: ("Int64", t_us), 5: ("Int8", pixel_format), 6: ("Int16", 6), 7: ("Int16", 4)}
    return table(b"FRME", numbers, 10, pixels.tobytes(), pixels.nbytes)


def write_unclosed(path, kinds, packets, compression=1):
    """Each packet is its stream's number and its FlatBuffer."""
    size = '<node name="info"><attr key="sizeX">346</attr><attr key="sizeY">260</attr></node>'
    nodes = [
        f'<node name="{n}"><attr key="typeIdentifier">{k}</attr>{size}</node>' for n, k in enumerate(kinds)
    ]
    xml = f'<dv><node name="outInfo">{"".join(nodes)}</node></dv>'.encode()
    header = table(b"IOHE", {0: ("Int32", compression)}, 2, xml + b"\0", len(xml))
    bodies = [(stream, COMPRESSORS[compression](packet)) for stream, packet in packets]
    path.write_bytes(
        b"#!AER-DAT4.0\r\n" + header + b"".join(struct.pack("<II", n, len(b)) + b for n, b in bodies)
    )
    return path


def by_library(path, kind, stream):
    return [packet[kind] for packet in aedat.Decoder(path) if packet["stream_id"] == stream]


def assert_same_pictures(frames, theirs):
    assert len(frames) == len(theirs) > 1
    for frame, their in zip(frames, theirs, strict=True):
        pixels = their["pixels"]
        assert frame.start_us + frame.period_us // 2 == their["t"]
        assert frame.pixels.dtype == pixels.dtype
        assert np.array_equal(frame.pixels, (pixels[..., :3] @ LUMA).round() if pixels.ndim == 3 else pixels)


@pytest.mark.parametrize(
    ("name", "camera", "stream"),
    [("davis346", None, 0), ("davis346-short", None, 0), ("two-cameras", 0, 0), ("two-cameras", 1, 4)],
)
def test_real_files_equal_the_library_s(data, name, camera, stream, read_all):
    path = data / "event-files" / f"{name}.aedat4"
    events = np.concatenate(by_library(path, "events", stream)).view(EVENT)
    assert np.array_equal(read_all(path, camera=camera), events)
    frames = list(read(path, camera=camera, pictures=True))
    assert_same_pictures(frames, by_library(path, "frame", stream + 1))


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_every_compression_with_empty_and_many_packets(compression, events, tmp_path, read_all, caplog):
    packets = [(0, event_packet(part)) for part in np.split(events[:600], [0, *range(0, 600, 2)])]
    path = write_unclosed(tmp_path / "a.aedat4", ["EVTS"], packets, compression)
    assert np.array_equal(np.concatenate(by_library(path, "events", 0)).view(EVENT), events[:600])
    assert np.array_equal(read_all(path), events[:600])
    assert not caplog.messages


@pytest.mark.parametrize("pixel_format", [0, 2, 16, 18, 24, 26])
def test_every_pixel_format(pixel_format, tmp_path):
    dtype = np.uint16 if pixel_format % 8 else np.uint8
    images = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(3, 4, 6, pixel_format // 8 + 1))
    packets = [(0, frame_packet(n * 40_000, pixel_format, i.astype(dtype))) for n, i in enumerate(images, 1)]
    path = write_unclosed(tmp_path / "a.aedat4", ["FRME"], packets)
    assert_same_pictures(list(read(path, pictures=True)), by_library(path, "frame", 0))
    with pytest.raises(SpikeplaceError, match="no events stream"):
        read(path)


def test_streams_of_other_kinds_are_passed_over(events, tmp_path, read_all):
    packets = [(0, table(b"POSE", {}, 0, b"", 0)), (1, event_packet(events[:9]))] * 2
    path = write_unclosed(tmp_path / "a.aedat4", ["POSE", "EVTS"], packets)
    assert np.array_equal(read_all(path), np.tile(events[:9], 2))


@pytest.mark.parametrize("at", [0, 1000, -9])
def test_a_spoiled_packet_costs_only_its_own_events(at, events, write, read_all, caplog):
    """faery writes checksums, so one wrong bit shows."""
    path = write("a.aedat4", events)
    content = bytearray(path.read_bytes())
    end = 18 + int.from_bytes(content[14:18], "little")
    for _ in range(4):
        begin, end = end + 8, end + 8 + int.from_bytes(content[end + 4 : end + 8], "little")
    content[range(begin, end)[at]] ^= 1
    path.write_bytes(content)
    assert np.array_equal(read_all(path), np.delete(events, range(900, 1200)))
    assert "skipped 1 packets" in caplog.text


def test_a_packet_cannot_claim_the_next_one_s_bytes(events, tmp_path, read_all, caplog):
    greedy = table(b"EVTS", {}, 0, events[:2].astype(PADDED_EVENT).tobytes(), 4)
    path = write_unclosed(tmp_path / "a.aedat4", ["EVTS"], [(0, greedy), (0, event_packet(events[:9]))])
    assert np.array_equal(read_all(path), events[:9])
    assert "skipped 1 packets" in caplog.text
