"""AEDAT 2.0, from jAER: a text header, then big-endian pairs of address and time."""

import re
from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Sensor
from spikeplace.io.streams import Stream, records

MAX_HEADER_BYTES = 1 << 22
CHIPS = {
    b"240": Sensor(240, 180),
    b"346": Sensor(346, 260),
    b"640": Sensor(640, 480),
    b"208": Sensor(208, 192),
}
NOT_AN_EVENT = 1 << 31 | 1 << 10  # frame and IMU samples, and external input


def open_events(path: Path, camera: str | int | None) -> Stream:
    with path.open("rb") as file:
        head = file.read(MAX_HEADER_BYTES)
    # The first address may begin with "#" too, but is not followed by a line of text.
    header = re.match(rb"#!AER-DAT2\.0\r?\n(?:#[^\0-\x08\n]*\n)*+", head)
    if not header:
        raise SpikeplaceError("is AEDAT, but not version 2.0 or 4: convert it to AEDAT4 with iniVation's DV")
    chip = re.search(rb"AEChip: *\S*davis(\d{3})", header[0], re.IGNORECASE)
    if not chip or chip[1] not in CHIPS:
        raise SpikeplaceError(
            "its header names no DAVIS, and other chips lay out addresses differently: convert it to AEDAT4"
        )
    sensor = CHIPS[chip[1]]

    def packets() -> Iterator[np.ndarray]:
        for words in records(path, header.end(), np.dtype(">u8")):
            yield _decode(words.astype(np.uint64).view(np.int64), *sensor)

    return Stream(packets, sensor, f"the sensor's name, DAVIS{chip[1].decode()}")


@numba.njit(cache=True, nogil=True)
def _decode(words: np.ndarray, width: int, height: int) -> np.ndarray:
    """Addresses count from the picture's lower right. Those outside it stay as they are, to be refused."""
    events = np.empty(len(words), EVENT)
    count = 0
    for word in words:
        address = word >> 32
        if not address & NOT_AN_EVENT:
            x, y = address >> 12 & 0x3FF, address >> 22 & 0x1FF
            event = events[count]
            event.t, event.p = word & 0xFFFFFFFF, address >> 11 & 1
            event.x = width - 1 - x if x < width else x
            event.y = height - 1 - y if y < height else y
            count += 1
    return events[:count]
