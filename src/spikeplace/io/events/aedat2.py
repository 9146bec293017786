"""AEDAT 2.0, from jAER: a text header, then big-endian pairs of address and time."""

import re
from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Sensor
from spikeplace.io.streams import Hints, Stream, records

MAX_HEADER_BYTES = 1 << 22
CHIPS = {
    b"240": Sensor(240, 180),
    b"346": Sensor(346, 260),
    b"640": Sensor(640, 480),
    b"208": Sensor(208, 192),
}
NOT_AN_EVENT = 1 << 31 | 1 << 10  # frame and IMU samples, and external input


def open_events(path: Path, hints: Hints) -> Stream:
    with path.open("rb") as file:
        head = file.read(MAX_HEADER_BYTES)
    # The first address may begin with "#" too, but is not followed by a line of text.
    header = re.match(rb"#!AER-DAT2\.0\r?\n(?:#[^\0-\x08\n]*\n)*+", head)
    if not header:
        raise SpikeplaceError("is AEDAT, but not version 2.0 or 4: convert it to AEDAT4 with iniVation's DV")
    chip = re.search(rb"AEChip: *\S*davis(\d{3})", header[0], re.IGNORECASE)
    by_v2e = b"v2e" in header[0]
    if chip and chip[1] in CHIPS:
        sensor = CHIPS[chip[1]]
    elif b"AEChip" in header[0] and not by_v2e:
        raise SpikeplaceError(
            "its header names no DAVIS, and other chips lay out addresses differently: convert it to AEDAT4"
        )
    elif hints.sensor is None or not (by_v2e or hints.sensor in CHIPS.values()):
        raise SpikeplaceError(
            "its header names no chip: give the DAVIS's or v2e's size with --sensor, such as 346x260"
        )
    else:
        sensor = hints.sensor
    dvs640 = not chip and by_v2e and sensor == (640, 480)  # the one size that v2e writes as no DAVIS

    def packets() -> Iterator[np.ndarray]:
        for words in records(path, header.end(), np.dtype(">u8")):
            yield _decode(words.astype(np.uint64).view(np.int64), *sensor, dvs640)

    return Stream(packets, sensor, f"the sensor's name, DAVIS{chip[1].decode()}") if chip else Stream(packets)


@numba.njit(cache=True, nogil=True)
def _decode(words: np.ndarray, width: int, height: int, dvs640: bool) -> np.ndarray:
    """Addresses count from the picture's lower right. Those outside it are not mirrored, and stay outside."""
    events = np.empty(len(words), EVENT)
    count = 0
    for word in words:
        address = word >> 32
        if dvs640 or not address & NOT_AN_EVENT:
            if dvs640:
                x, y, p = address >> 1 & 0x3FF, address >> 11 & 0x3FF, address & 1
            else:
                x, y, p = address >> 12 & 0x3FF, address >> 22 & 0x1FF, address >> 11 & 1
            event = events[count]
            event.t, event.p = word & 0xFFFFFFFF, p
            event.x = width - 1 - x if x < width else x
            event.y = height - 1 - y if y < height else y
            count += 1
    return events[:count]
