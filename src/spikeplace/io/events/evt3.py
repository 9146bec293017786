"""Prophesee's EVT3 encoding, as files, bags and topics carry it.

Each 16-bit word has 4 bits of kind and 12 of value. Most words only set the time or the row for those
that follow, and their kinds come in no order that a processor can predict. So the decoder takes 64 words
at a time, makes a bit mask of each kind, visits only the words that give events, and looks back through
the masks for their row and time.
"""

from typing import Any

import numba
import numpy as np

from spikeplace.core.events import EVENT
from spikeplace.io.events.masks import BLOCK, first, last, ones, where

KIND = 0xF000
ROW, COLUMN, VECTOR_BASE, VECTOR_12, VECTOR_8, TIME_LOW, TIME_HIGH, FILLER = (
    kind << 12 for kind in (0, 2, 3, 4, 5, 6, 8, 15)
)
VECTORS = 0xE000  # the bits of the kind that VECTOR_12 and VECTOR_8 share
TICK_US = 1 << 12  # of TIME_HIGH
TICKS = 1 << 12  # until TIME_HIGH wraps
WRAP_US = TICKS * TICK_US
UNKNOWN = -(1 << 40)

# Slots of the state array.
HIGH, EARLIER_HIGH, LOW, Y, VECTOR_X, VECTOR_P, FIRST_HIGH, BEFORE_FIRST_HIGH = range(8)


class Decoder:
    """Decodes one stream, however it is cut. Events before its first time or first row are left out."""

    def __init__(self) -> None:
        self._state = np.array([UNKNOWN, UNKNOWN, 0, UNKNOWN, UNKNOWN, 0, UNKNOWN, 0])

    def decode(self, words: np.ndarray, offset_us: int = 0) -> np.ndarray:
        """The events of the next words, with `offset_us` added to the sensor's time."""
        blocks = _in_blocks(words) if len(words) % BLOCK or not words.flags.writeable else words
        events = np.empty(_most_events(blocks), EVENT)
        return events[: _decode(blocks, self._state, offset_us, events)]

    def first_tick(self) -> tuple[int, int] | None:
        """The first TIME_HIGH among the last words, in us of sensor time, and how many events precede it."""
        high, before = self._state[FIRST_HIGH:].tolist()
        return None if high == UNKNOWN else (high * TICK_US, before)


@numba.njit(cache=True, nogil=True)
def _in_blocks(words: np.ndarray) -> np.ndarray:
    blocks = np.full(len(words) + -len(words) % BLOCK, FILLER, np.uint16)
    for i in range(len(words)):
        blocks[i] = words[i]
    return blocks


@numba.njit(cache=True, nogil=True)
def _most_events(words: np.ndarray) -> int:
    most = 0
    for at in range(0, len(words), BLOCK):
        most += ones(where(words, at, KIND, COLUMN)) + 12 * ones(where(words, at, VECTORS, VECTOR_12))
    return most


@numba.njit(cache=True, nogil=True)
def _decode(words: np.ndarray, state: np.ndarray, offset_us: int, events: np.ndarray) -> int:
    """Fill `events` from whole blocks of words, and count them."""
    high, earlier, low = state[HIGH], state[EARLIER_HIGH], state[LOW]
    y, vector_x, vector_p = state[Y], state[VECTOR_X], state[VECTOR_P]
    state[FIRST_HIGH] = UNKNOWN
    count, high_us, high_word = 0, high * TICK_US + offset_us, 0
    for at in range(0, len(words), BLOCK):
        rows, lows = where(words, at, KIND, ROW), where(words, at, KIND, TIME_LOW)
        highs = where(words, at, KIND, TIME_HIGH)
        columns = where(words, at, KIND, COLUMN)
        vectors = where(words, at, VECTORS, VECTOR_12)
        others = vectors | where(words, at, KIND, VECTOR_BASE)
        others |= highs & ~where(words, at, 0xFFFF, high_word)  # a sensor repeats each many times
        if y < 0:
            columns &= -(rows & -rows)  # those after the first row
        while True:
            passed = others ^ others - 1  # the next of the others and all before it, or else the whole block
            if run := columns & passed if high != UNKNOWN else 0:
                count = _singles(words, at, run, rows, y, lows, low, high_us, events, count)
            y, low = (
                _latest(words, at, rows & passed, 0x7FF, y),
                _latest(words, at, lows & passed, 0xFFF, low),
            )
            if not others:
                break
            i, bit = at + first(others), others & -others
            word: Any = np.int64(words[np.uint64(i)])
            columns, others = columns & ~passed, others & ~passed
            if highs & bit:
                now = _unwrapped(word & 0xFFF, high, earlier)
                if now != high:
                    earlier, high, low, lows = high, now, 0, lows & ~passed
                if not high_word:
                    state[FIRST_HIGH], state[BEFORE_FIRST_HIGH] = high, count
                high_us, high_word = high * TICK_US + offset_us, word
                others = others & ~highs | highs & ~passed & ~where(words, at, 0xFFFF, word)
                continue
            if not vectors & bit:
                vector_x, vector_p, i, bit = word & 0x7FF, word >> 11 & 1, i + 1, bit << 1
            pixels = width = 0
            while vectors & bit and width < 48:  # a sensor sends 12, 12 and 8 pixels in a row: join them
                word = np.int64(words[np.uint64(i)])
                more = 12 if word & KIND == VECTOR_12 else 8
                pixels, width = pixels | (word & (1 << more) - 1) << width, width + more
                others, i, bit = others & ~bit, i + 1, bit << 1
            while pixels and high | y | vector_x >= 0:
                event, x = events[np.uint64(count)], vector_x + first(pixels)
                event.t, event.x, event.y, event.p = high_us + low, x, y, vector_p
                count, pixels = count + 1, pixels & pixels - 1
            vector_x = min(vector_x + width, 1 << 15)  # far outside any sensor, and within 16 bits
    state[HIGH], state[EARLIER_HIGH], state[LOW] = high, earlier, low
    state[Y], state[VECTOR_X], state[VECTOR_P] = y, vector_x, vector_p
    return count


@numba.njit(cache=True, nogil=True)
def _singles(
    words: np.ndarray,
    at: int,
    columns: int,
    rows: int,
    y: int,
    lows: int,
    low: int,
    high_us: int,
    events: np.ndarray,
    count: int,
) -> int:
    """Add the event of each COLUMN word in `columns`. `y` and `low` hold until the masks have newer ones."""
    while columns:
        word, passed = words[np.uint64(at + first(columns))], columns ^ columns - 1
        event = events[np.uint64(count)]
        event.t = high_us + _latest(words, at, lows & passed, 0xFFF, low)
        event.x, event.y, event.p = word & 0x7FF, _latest(words, at, rows & passed, 0x7FF, y), word >> 11 & 1
        count, columns = count + 1, columns & columns - 1
    return count


@numba.njit(cache=True, nogil=True)
def _latest(words: np.ndarray, at: int, mask: int, bits: int, otherwise: int) -> int:
    """Some bits of the last word that the mask names in the block at `at`."""
    return words[np.uint64(at + last(mask))] & bits if mask else otherwise


@numba.njit(cache=True, nogil=True)
def _unwrapped(value: int, high: int, earlier: int) -> int:
    """A TIME_HIGH's value as ticks since the start, given the last two different ones.

    A drop by half the range or more is a wrap, as in OpenEB, so the words at the wrap itself may be lost.
    """
    if high == UNKNOWN:
        return value
    if earlier != UNKNOWN and value != high % TICKS and (value - earlier) % TICKS <= 1:
        return earlier + (value - earlier) % TICKS  # `high` was one faulty word, and must not count as a wrap
    step = value - high % TICKS
    return high + step + TICKS * (step <= -TICKS // 2)
