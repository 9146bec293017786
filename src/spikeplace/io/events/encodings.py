"""The encodings of an `EventPacket`'s bytes, as ros-event-camera/event_camera_codecs defines them.

Every decoder gives events on the clock of the messages' stamps, which a bag's poses are on too.
"""

from collections.abc import Callable

import numba
import numpy as np

from spikeplace.core.events import EVENT, Columns
from spikeplace.core.host_clock import HostClock
from spikeplace.io.events import evt3
from spikeplace.io.streams import RawEvents

STAMP_SLACK_US = 10_000  # stamps jitter by this much, and the sensor's clock is the finer one
LIBCAER_WRAP_US = 1 << 31
TIME_HIGH, TIME_LOW, COLUMN, ROW, FIRST_ROW, EIGHT_ROWS = range(6)  # the words of libcaer_cmp

Decoder = Callable[[bytes, int, int], RawEvents]
"""Takes a message's bytes, its time base in ns and its stamp in us."""


class _Evt3:
    """The sensor's time wraps every 16.78 s, so only the stamps tell how long a gap has lasted."""

    def __init__(self) -> None:
        self._decoder, self._clock, self._offset_us = (
            evt3.Decoder(),
            HostClock(STAMP_SLACK_US, evt3.WRAP_US),
            0,
        )
        self._started = False

    def __call__(self, data: bytes, base_ns: int, stamp_us: int) -> np.ndarray:
        events = self._decoder.decode(_words(data, "<u2"), self._offset_us)
        if tick := self._decoder.first_tick():
            sensor_us, before = tick
            if not self._started and len(events) and 0 <= events["t"][0] - sensor_us < evt3.TICK_US:
                sensor_us = int(events["t"][0])  # finer than the tick
            self._started = True
            if change_us := self._clock.offset_us(sensor_us, stamp_us) - self._offset_us:
                events["t"][before:] += change_us
                self._offset_us += change_us
        return events


class _Mono:
    """From the lowest bit up: 32 of nanoseconds after the base, 16 of x, 15 of y, and the polarity."""

    def __init__(self) -> None:
        self._clock = HostClock(STAMP_SLACK_US)

    def __call__(self, data: bytes, base_ns: int, stamp_us: int) -> Columns:
        words, (base_us, rest_ns) = _words(data, "<i8"), divmod(base_ns, 1000)
        t = ((words & 0xFFFFFFFF) + rest_ns) // 1000
        offset_us = base_us + self._clock.offset_us(base_us, stamp_us)
        return Columns(t, words >> 32 & 0xFFFF, words >> 48 & 0x7FFF, words >> 63 & 1, offset_us)


def _libcaer(data: bytes, base_ns: int, stamp_us: int) -> Columns:
    """From the lowest bit up: a flag, the polarity, 15 bits of y, 15 of x, and us after the base."""
    words = _words(data, "<i8")
    t = words >> 32
    t[t < t[:1] - LIBCAER_WRAP_US // 2] += LIBCAER_WRAP_US  # the next message's base includes the wrap
    return Columns(t, words >> 17 & 0x7FFF, words >> 2 & 0x7FFF, words >> 1 & 1, base_ns // 1000)


def _libcaer_cmp(data: bytes, base_ns: int, stamp_us: int) -> np.ndarray:
    return _decode_libcaer_cmp(_words(data, "<u2"), base_ns // 1000)


ENCODINGS: dict[str, Callable[[], Decoder]] = {
    "evt3": _Evt3,
    "mono": _Mono,
    "libcaer": lambda: _libcaer,
    "libcaer_cmp": lambda: _libcaer_cmp,
}
"""Each makes the decoder of one stream."""


def _words(data: bytes, dtype: str) -> np.ndarray:
    return np.frombuffer(data, dtype, len(data) // np.dtype(dtype).itemsize)


@numba.njit(cache=True, nogil=True)
def _decode_libcaer_cmp(words: np.ndarray, base_us: int) -> np.ndarray:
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
