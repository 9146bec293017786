"""Prophesee's RAW (EVT2, EVT2.1, EVT3) and DAT files.

faery lacks EVT2.1, and forces time to rise, so that one stray timestamp would spoil all that follow.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Sensor
from spikeplace.io.events import evt3
from spikeplace.io.events.masks import first
from spikeplace.io.streams import Hints, Stream, records

MAX_HEADER_BYTES = 1 << 16
NAMED_SENSORS = {
    "genx320": Sensor(320, 320),
    "gen3": Sensor(640, 480),
    "gen4": Sensor(1280, 720),
    "imx636": Sensor(1280, 720),
    "imx646": Sensor(1280, 720),
}
DAT_EVENTS = (b"\x00\x08", b"\x0c\x08")  # the kind of event, and its size in bytes
TIME_HIGH = 8
EVT2_WRAP_US = 1 << 34


def open_events(path: Path, hints: Hints) -> Stream:
    with path.open("rb") as file:
        head = file.read(MAX_HEADER_BYTES)
    lines = re.match(rb"(?:(?!% end\r?\n)% [^\0-\x08\n]*\n)*+(?:% end\r?\n)?", head)
    offset = lines.end() if lines else 0
    header = head[:offset].decode("ascii", "replace").lower()
    encoding = re.search(r"^% (?:evt |format evt)(\d)\.?(\d?)", header, re.MULTILINE)
    version = encoding[1] + encoding[2].strip("0") if encoding else None
    if version == "3":
        packets = partial(_evt3, path, offset)
    elif version in ("2", "21"):
        packets = partial(_evt2, path, offset, version == "21", bool(re.search("endianness.legacy", header)))
    elif version is None and head[offset : offset + 2] in DAT_EVENTS:
        packets = partial(_dat, path, offset + 2, bool(re.search(r"^% version 1\b", header, re.MULTILINE)))
    else:
        raise SpikeplaceError(
            "its header names no EVT2, EVT2.1, EVT3 or DAT camera events: convert it with Metavision"
        )
    return Stream(packets, *_sensor(header))


def _sensor(header: str) -> tuple[Sensor | None, str]:
    width, height = (re.search(rf"[ ;]{side}[ =](\d+)", header) for side in ("width", "height"))
    if width and height:
        return Sensor.parse(f"{width[1]}x{height[1]}"), "header"
    if geometry := re.search(r"% geometry (\d+x\d+)", header):
        return Sensor.parse(geometry[1]), "header"
    names = " ".join(re.findall(r"% (?:plugin|sensor)_name (.*)", header))
    name = next((name for name in NAMED_SENSORS if name in names), "")
    return NAMED_SENSORS.get(name), f"the sensor's name, {name}"


def _evt3(path: Path, offset: int) -> Iterator[np.ndarray]:
    return map(evt3.Decoder().decode, records(path, offset, np.dtype("<u2")))


def _evt2(path: Path, offset: int, vectors: bool, halves_swapped: bool) -> Iterator[np.ndarray]:
    """An EVT2.1 word is an EVT2 word and a mask of 32 pixels along the row."""
    high_us = -1
    for words in records(path, offset, np.dtype("<u8" if vectors else "<u4")):
        if vectors:
            low, high = words.view("<u4").reshape(-1, 2).T
            words, masks = (low, high) if halves_swapped else (high, low)
            events = np.empty(np.bitwise_count(masks).sum(), EVENT)
        else:
            masks, events = None, np.empty(len(words), EVENT)
        count, high_us = _decode_evt2(words, masks, high_us, events)
        yield events[:count]


@numba.njit(cache=True, nogil=True)
def _decode_evt2(
    words: np.ndarray, masks: np.ndarray | None, high_us: int, events: np.ndarray
) -> tuple[int, int]:
    count = 0
    for i in range(len(words)):
        word: Any = np.int64(words[i])
        kind = word >> 28
        if kind <= 1 and high_us >= 0:  # events before the first TIME_HIGH have no time
            x = word >> 11 & 0x7FF
            mask = 1 if masks is None else np.int64(masks[i])
            while mask:
                event = events[np.uint64(count)]
                event.t, event.p = high_us + (word >> 22 & 0x3F), kind
                event.x, event.y = x + first(mask), word & 0x7FF
                count, mask = count + 1, mask & mask - 1
        elif kind == TIME_HIGH:
            last_us = max(high_us, 0)
            high_us = last_us - last_us % EVT2_WRAP_US + ((word & 0xFFFFFFF) << 6)
            if last_us - high_us > EVT2_WRAP_US - 1_000_000:
                high_us += EVT2_WRAP_US
    return count, high_us


def _dat(path: Path, offset: int, version_1: bool) -> Iterator[np.ndarray]:
    x_bits, y_bits = (9, 8) if version_1 else (14, 14)
    return (_decode_dat(words, x_bits, y_bits) for words in records(path, offset, np.dtype("<i8")))


@numba.njit(cache=True, nogil=True)
def _decode_dat(words: np.ndarray, x_bits: int, y_bits: int) -> np.ndarray:
    """From the lowest bit up: 32 of time, then x, y and 4 of polarity."""
    events = np.empty(len(words), EVENT)
    for i in range(len(words)):
        event, address = events[i], words[i] >> 32
        event.t, event.x = words[i] & 0xFFFFFFFF, address & (1 << x_bits) - 1
        event.y, event.p = address >> x_bits & (1 << y_bits) - 1, address >> x_bits + y_bits & 0xF
    return events
