"""The EVT3 decoder, and the other encodings of ROS packets."""

import struct
from pathlib import Path

import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Sensor
from spikeplace.io.bags import open_bag
from spikeplace.io.events.evt3 import Decoder
from spikeplace.io.messages import Message
from spikeplace.robot.topics import as_recording

EPOCH_US = 1_700_000_000_000_000


@pytest.fixture
def lap(events):
    """The events, spread over 50 s."""
    events["t"] = (events["t"] - events["t"][0]) * 100
    return events


def words_of(events):
    t, x, y, p = (events[name].astype(int) for name in "txyp")
    words = [8 << 12 | t >> 12 & 0xFFF, 6 << 12 | t & 0xFFF, y, 2 << 12 | p << 11 | x]
    return np.stack(words, axis=1).ravel().astype("<u2")


def one_by_one(words):
    """The specification, a word at a time."""
    high = y = x = None
    low = p = 0
    for word in words.tolist():
        kind, value = word >> 12, word & 0xFFF
        if kind == 8 and value != high:
            high, low = value, 0
        elif kind == 6:
            low = value
        elif kind == 0:
            y = value & 0x7FF
        elif kind == 3:
            x, p = value & 0x7FF, value >> 11
        elif kind == 2 and None not in (high, y):
            yield high << 12 | low, value & 0x7FF, y, value >> 11
        elif kind in (4, 5) and x is not None:
            width = 12 if kind == 4 else 8
            if None not in (high, y):
                yield from ((high << 12 | low, x + i, y, p) for i in range(width) if value >> i & 1)
            x += width


def message(encoding, payload, stamp_us, base_ns=0, number=0, size=(260, 346)):
    data = struct.pack("<III4xIIQQ", *divmod(stamp_us * 1000, 10**9), 1, *size, number, base_ns)
    data += struct.pack("<I", len(encoding) + 1) + encoding.encode() + b"\0\0"
    return b"\0\1\0\0" + data + bytes(-len(data) % 4) + struct.pack("<I", payload.nbytes) + payload.tobytes()


def from_topic(messages):
    kind = "event_camera_msgs/EventPacket"
    return np.concatenate(list(as_recording(Path("/events"), kind, iter(messages), Sensor(100, 100))))


def sent(events, stamp=lambda t: t):
    parts = np.split(events, np.flatnonzero(np.diff(events["t"] // 100_000)) + 1)
    return [message("evt3", words_of(part), EPOCH_US + stamp(int(part["t"][0]))) for part in parts]


@pytest.mark.parametrize("name", ["gen41-evt3.raw", "ros1-evt3.bag", "ros2-evt3"])
def test_it_equals_two_libraries_on_real_files(name, data, tmp_path, read_all):
    import evt3
    import faery

    raw = data / "event-files" / name
    ours = read_all(raw)
    if raw.suffix != ".raw":
        bag, content = open_bag(raw), b"% evt 3.0\n% format EVT3;height=480;width=640\n% end\n"
        for serialised in bag.messages("/event_camera/events"):
            fields = Message(serialised, bag.ros1)
            fields.numbers("I", 2), fields.numbers("Q", 2), fields.sequence(), fields.numbers("B")
            content += bytes(fields.sequence())
        (raw := tmp_path / "a.raw").write_bytes(content)
        ours["t"] -= ours["t"][0] - read_all(raw)["t"][0]
    theirs = evt3.decode_file(str(raw))
    assert all(np.array_equal(ours[field], getattr(theirs, field)) for field in "txyp")
    packets = faery.evt.Decoder(raw, (1280, 720), None)
    theirs = np.concatenate([packet["events"].view(EVENT) for packet in packets if "events" in packet])
    assert np.array_equal(ours[["x", "y", "p"]], theirs[["x", "y", "p"]])
    # The libraries disagree where the Gen4.1's time steps back by 11 us or less: faery keeps the later time.
    later_us = theirs["t"] - ours["t"]
    assert np.count_nonzero(later_us) == (1455 if name == "gen41-evt3.raw" else 0)
    assert 0 <= later_us.min() <= later_us.max() <= 11


@pytest.mark.parametrize("seed", range(8))
def test_any_words_however_they_are_cut(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(16, 3000, p=rng.dirichlet([2, 0.1, 2, 1, 2, 1, 1, 0.1, 0.5, *[0.1] * 7]))
    values = np.where(kinds == 8, np.cumsum(rng.random(3000) < 0.02), rng.integers(4096, size=3000))
    words, decoder = (kinds << 12 | values).astype("<u2"), Decoder()
    parts = np.split(words, np.sort(rng.integers(3000, size=seed * 5)))
    assert np.concatenate([decoder.decode(part) for part in parts]).tolist() == list(one_by_one(words))


@pytest.mark.parametrize(("from_s", "to_s"), [(16.77, 16.78), (16, 17), (30, 38), (2, 14)])
def test_a_file_that_lost_its_words_at_the_wrap(from_s, to_s, lap, write, read_all):
    kept = lap[(lap["t"] < from_s * 1e6) | (lap["t"] > to_s * 1e6)]
    assert np.array_equal(read_all(write("evt3.raw", kept)), kept)


@pytest.mark.parametrize(("high", "faulty"), [(100, 3000), (3000, 100), (4095, 7), (0, 4095)])
def test_one_faulty_time_word_is_no_wrap(high, faulty):
    words = [word for value in (high, faulty, high + 1 & 0xFFF) for word in (8 << 12 | value, 0, 2 << 12)]
    assert Decoder().decode(np.array(words, "<u2"))["t"][::2].tolist() == [high << 12, high + 1 << 12]


@pytest.mark.parametrize("gap_s", [0.3, 5, 9, 12, 16.777, 20, 34])
def test_the_stamps_tell_how_long_a_gap_was(gap_s, lap):
    kept, rng = lap[(lap["t"] < 10e6) | (lap["t"] > (10 + gap_s) * 1e6)], np.random.default_rng(0)
    found = from_topic(sent(kept, lambda t: t + int(rng.integers(5000)) * (t > 0)))
    found["t"] -= EPOCH_US
    assert np.array_equal(found, kept)


@pytest.mark.parametrize("drift", [-2e-3, 2e-3])
def test_the_offset_follows_stamps_that_drift(drift, lap):
    found = from_topic(sent(lap, lambda t: round(t * (1 + drift))))
    assert np.abs(found["t"] - EPOCH_US - lap["t"] * (1 + drift)).max() < 25_000  # of 100 ms in all
    assert (np.diff(found["t"]) >= 0).all()


def test_missing_messages_are_reported(events, caplog):
    from_topic([message("evt3", words_of(events[:1]), EPOCH_US, number=number) for number in (7, 8, 12)])
    assert "missing: 3 so far" in caplog.text


def test_mono_and_libcaer(events):
    t, x, y, p = (events[name].astype(np.int64) for name in "txyp")
    events["t"] += EPOCH_US
    mono = t * 1000 | x << 32 | y << 48 | p << 63
    assert np.array_equal(from_topic([message("mono", mono, EPOCH_US, base_ns=5 * 10**9)]), events)
    early_us = 2**31 - 2_200_000  # so that its time wraps within the message
    libcaer = 1 | p << 1 | y << 2 | x << 17 | (t + early_us) % 2**31 << 32
    assert np.array_equal(from_topic([message("libcaer", libcaer, 0, (EPOCH_US - early_us) * 1000)]), events)
    with pytest.raises(SpikeplaceError, match="'trigger': record little-endian evt3, mono"):
        from_topic([message("trigger", mono, 0)])


def test_events_outside_the_sensor_do_not_end_a_topic(lap, caplog):
    lap["x"][:100] = 2000
    assert np.array_equal(from_topic(sent(lap))[["x", "y"]], lap[["x", "y"]][100:])
    assert "outside the 346x260 sensor" in caplog.text
    with pytest.raises(SpikeplaceError, match="--sensor"):  # with no size of its own, the map's may be wrong
        from_topic([message("evt3", words_of(lap), 0, size=(0, 0))])
