"""The unit of a table's times, where the file names none.

Dates show their unit by their size. Otherwise fractions are seconds and whole numbers microseconds, as long
as that gives an event rate that a camera can have. Another unit would make it a thousand times too low or
too high, and such a file is refused. A parked camera is slow too, so a short file is refused as too slow only
if its events form edges, which noise does not.
"""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor, as_columns
from spikeplace.io import tables
from spikeplace.io.streams import MIN_EPOCH_NS, RawEvents

log = logging.getLogger(__name__)

UNITS = ("s", "ms", "us", "ns")
DATES_S = (1.2e9, 2.2e9)  # 2008 to 2039
MIN_RATE, MAX_RATE = 0.3, 150  # events a second for each pixel, from a moving camera
MIN_PIXELS = 346 * 260  # for MAX_RATE: a small sensor can be read out faster for its size
MAX_SLOW_S = 1000  # a parked robot is slow too, so only this long a slow start is refused
MAX_SLOW_ROUND_S = 100  # the same, where all times are whole milliseconds, as thousands of a finer unit are
MAX_FAST_EVENTS = 1 << 22  # a flash is fast too
MIN_SCENE_RATE = 0.03  # slower events are noise, which forms no edges
MIN_EDGE_SHARE = 0.15  # of the pixels that fire, beyond chance
WATCHED_US = 500_000  # in milliseconds, eight minutes for a parked robot to set off
SHORT_US = (5_000, 100_000)  # a trip of so many milliseconds would be less than one sample
MIN_STEPS = 20  # fewer different times tell no rate
BLOCK_EVENTS = 1 << 13
ROW = 1 << 16  # an address is y * ROW + x
MAX_ROUNDING_US = 10_000


def tick_us_of(unit: str) -> float:
    return round(tables.scale(unit, tables.SECONDS) * 1e9) / 1000


def guess_tick_us(packets: Iterator[RawEvents]) -> float:
    """The microseconds in one unit of t. It reads until a block's rate is plausible, usually the first."""
    tick_us, slow_s, refusal = None, 0.0, None
    seen = fast = crawling = 0  # events; those that crawl show a scene, and yet are as rare as noise
    for t, addresses, pixels in _blocks(packets):
        seen += len(t)
        if tick_us is None:
            whole = np.array_equal(t, np.floor(t))
            if date_tick_us := _of_dates(t[len(t) // 2], whole):
                return date_tick_us
            tick_us = 1.0 if whole else 1e6
        steps_us = np.rint(np.diff(t) * tick_us)
        if len(steps_us := steps_us[steps_us > 0]) < MIN_STEPS:
            if tick_us == 1 and DATES_S[0] < t[0] < DATES_S[1] and len(t) > MIN_STEPS**2:
                raise SpikeplaceError(
                    "its times are dates in whole seconds, too coarse: save them in 64 bits"
                )
            continue
        span_us = steps_us.sum()
        busy_s = np.minimum(steps_us, 10 * np.quantile(steps_us, 0.9)).sum() / 1e6  # without silences
        if len(t) < MIN_RATE * pixels * busy_s:
            slow_s += busy_s
            refusal = _refusal(tick_us, f"only {len(t) / busy_s:,.3g}", "ns" if tick_us == 1 else "ms")
            if slow_s > (MAX_SLOW_ROUND_S if np.mean(steps_us % 1000 == 0) > 0.9 else MAX_SLOW_S):
                raise refusal
            if len(t) < MIN_SCENE_RATE * pixels * busy_s and _form_edges(addresses):
                crawling += len(t)
        elif _is_too_fast(len(t), span_us, pixels):
            fast += len(t)
            if not slow_s:
                refusal = _refusal(tick_us, f"{len(t) / span_us:,.0f} million", "ms")
            if fast > MAX_FAST_EVENTS:
                break
        else:
            return tick_us
    if refusal and (not slow_s or crawling > max(seen, BLOCK_EVENTS) / 2):
        raise refusal
    return tick_us or 1.0


def watched(path: Path, packets: Callable[[], Iterator[RawEvents]], sensor: Sensor) -> Iterator[RawEvents]:
    """Packets whose times were taken for microseconds, checked for signs of whole milliseconds.

    A parked robot's noise in milliseconds passes for a busy scene in microseconds, but its driving does not.
    """
    count, span_us, last_us, pixels = 0, 0.0, None, sensor.width * sensor.height
    for packet in packets():
        if span_us < WATCHED_US and len(t := as_columns(packet).t):
            span_us += abs(float(t[-1]) - (float(t[0]) if last_us is None else last_us))
            count, last_us = count + len(t), float(t[-1])
            if count > MAX_FAST_EVENTS and span_us > SHORT_US[0] and _is_too_fast(count, span_us, pixels):
                break
        yield packet
    if span_us > SHORT_US[0] and _is_too_fast(count, span_us, pixels):
        raise _refusal(1, f"{count / span_us:,.0f} million", "ms")
    if SHORT_US[0] < span_us < SHORT_US[1]:
        log.warning("%s: lasts only %.0f ms; if t is not in us, give --time-unit", path, span_us / 1000)


def in_microseconds(packet: RawEvents, tick_us: float) -> RawEvents:
    """Whole numbers are scaled exactly here, and floats as they are copied into events."""
    columns = as_columns(packet)
    if (t := columns.t).dtype.kind == "f":
        if t.itemsize < 8 and len(t) and float(np.spacing(abs(t[len(t) // 2]))) * tick_us > MAX_ROUNDING_US:
            raise SpikeplaceError(f"its times are {t.dtype}, too coarse at {t[0]:g}: save them in 64 bits")
        return columns._replace(tick_us=float(tick_us))
    if tick_us == 1:
        return packet
    t = t.astype(np.int64)
    return columns._replace(t=t * round(tick_us) if tick_us > 1 else t // round(1 / tick_us))


def _is_too_fast(events: int, span_us: float, pixels: float) -> bool:
    return events > MAX_RATE * max(pixels, MIN_PIXELS) * span_us / 1e6


def _form_edges(addresses: np.ndarray) -> bool:
    """Whether pixels that fire lie side by side more often than if they were scattered."""
    fired = np.unique(addresses)
    chance = len(fired) / ((np.ptp(fired % ROW) + 1) * (np.ptp(fired // ROW) + 1))
    return bool(max(np.isin(fired + step, fired).mean() for step in (1, ROW)) > chance + MIN_EDGE_SHARE)


def _blocks(packets: Iterator[RawEvents]) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Runs of sorted times, the addresses of their last events, and the pixels that all so far span."""
    waiting: list[np.ndarray] = []
    count = steps = 0
    width = height = 1.0
    addresses = np.empty(0)
    for columns in map(as_columns, packets):
        for begin in range(0, len(columns.t), BLOCK_EVENTS):
            if steps > MIN_STEPS or count > MAX_FAST_EVENTS:
                yield np.sort(np.concatenate(waiting)), addresses, width * height
                waiting, count, steps = [], 0, 0
            t, x, y = (column[begin : begin + BLOCK_EVENTS].astype(np.float64) for column in columns[:3])
            t = t[np.isfinite(t) & ((t != 0) | (x != 0))]  # without rows that were never filled
            steps += int(np.count_nonzero(np.diff(np.r_[waiting[-1][-1:] if waiting else [], t])))
            waiting.append(t)
            count, addresses = count + len(t), y * ROW + x
            width, height = max(width, x.max()), max(height, y.max())
    if count:
        yield np.sort(np.concatenate(waiting)), addresses, width * height


def _of_dates(t: float, whole: bool) -> float | None:
    earliest, latest = DATES_S
    if t > MIN_EPOCH_NS:
        return 1e-3
    if earliest < t / 1e6 < latest:
        return 1.0
    if earliest < t / 1e3 < latest:
        if whole:  # half an hour in nanoseconds looks the same
            raise SpikeplaceError(f"t = {t:.0f} may be a date in ms, or us or ns: say which with --time-unit")
        return 1e3
    return 1e6 if earliest < t < latest and not whole else None


def _refusal(tick_us: float, rate: str, likely: str) -> SpikeplaceError:
    return SpikeplaceError(
        f"its times name no unit, and in {'microseconds' if tick_us == 1 else 'seconds'} it would have "
        f"{rate} events a second: give --time-unit {'|'.join(UNITS)} (likely {likely})"
    )
