"""The rule that tells good timestamps from faulty ones, event by event.

An event within HORIZON_US of the latest time is good. Any other is a jump, which is judged by the next
events, its witnesses. If their times follow the jump, the clock has moved. If they go on from the time
before it, the jump was one faulty event, a stray.
"""

import numba
import numpy as np

from spikeplace.core.events import MAX_TIME_US

HORIZON_US = 25_000
"""How late an event may come and still land in its window. It is also the added latency."""
MAX_SILENCE_US = 300_000_000
"""A longer pause starts a new segment, in place of silent windows."""
MIN_RESTART_US = 1_500_000
"""A shorter step back is taken for late events, and a longer one for a restarted clock."""
WITNESSES = 32
WRAPS_US = (1 << 24, 1 << 32)
MAX_PAUSE_AT_WRAP_US = 1_000_000
NEVER = -(1 << 62)

# Slots of the state array: the latest time; what wraps add to the camera's time; the start of the oldest
# open window; when that window closes; the rows of `kept` in use; and the counts of late events, strays
# and wraps.
NOW, OFFSET, FLOOR, DUE, FILLED, LATE, STRAY, WRAPPED = range(8)
# Why `admit` stopped.
EXHAUSTED, WINDOW_DUE, NEW_SEGMENT = range(3)


@numba.njit(cache=True, nogil=True)
def admit(
    events: np.ndarray, i: int, kept: np.ndarray, state: np.ndarray, settled_us: int
) -> tuple[int, int]:
    """Append the good events from `i` on to `kept`, unwrapped. Returns where it stopped, and why.

    It stops before a jump with too few events after it, unless no more will come: up to `settled_us`.
    """
    now, offset, floor, due, filled = state[NOW], state[OFFSET], state[FLOOR], state[DUE], state[FILLED]
    reason = EXHAUSTED
    while i < len(events):
        if not offset:
            end, now = _plain_run(events, i, now, floor, due)
            _copy(events[i:end], kept[filled:])
            i, filled = end, filled + end - i
            if i == len(events):
                break
        t = events[i].t + offset
        if t > now + HORIZON_US or t < now - HORIZON_US:
            wrap = _wrap(t - now, offset)
            t += wrap
            if t > now + HORIZON_US or t < now - HORIZON_US:
                if now - MIN_RESTART_US < t < now:
                    state[LATE] += 1
                    i += 1
                    continue
                if i + WITNESSES >= len(events) and t > settled_us:
                    break
                new_clock = t < now or t > now + MAX_SILENCE_US
                if not _confirmed(events[i : i + WITNESSES + 1], offset + wrap, now, new_clock):
                    state[STRAY] += 1
                    i += 1
                    continue
                if new_clock:
                    reason = NEW_SEGMENT
                    break
            offset += wrap
            state[WRAPPED] += np.sign(wrap)
        if t < floor:
            state[LATE] += 1
        else:
            kept[np.uint64(filled)] = events[np.uint64(i)]
            kept[np.uint64(filled)].t = t
            filled += 1
        i += 1
        now = max(now, t)
        if now >= due:
            reason = WINDOW_DUE
            break
    state[NOW], state[OFFSET], state[FILLED] = now, offset, filled
    return i, reason


@numba.njit(cache=True, nogil=True)
def _plain_run(events: np.ndarray, i: int, now: int, floor: int, due: int) -> tuple[int, int]:
    """The fast path: skip good events that close no window. Returns where they end, and the latest time."""
    while i < len(events):
        t = events[np.uint64(i)].t
        if t >= now:  # a branch that is nearly always taken is faster than `max`
            if t > now + HORIZON_US or t >= due:
                break
            now = t
        elif t < floor or t < now - HORIZON_US:
            break
        i += 1
    return i, now


@numba.njit(cache=True, nogil=True)
def _copy(events: np.ndarray, kept: np.ndarray) -> None:
    source, target = events.view(np.uint8), kept.view(np.uint8)
    for byte in range(len(source)):
        target[byte] = source[byte]


@numba.njit(cache=True, nogil=True)
def _wrap(step_us: int, offset_us: int) -> int:
    """What to add to a time that has stepped over a counter's wrap, either way; otherwise 0."""
    for wrap_us in WRAPS_US:
        if -HORIZON_US <= step_us + wrap_us <= MAX_PAUSE_AT_WRAP_US:
            return wrap_us
        if offset_us >= wrap_us and -MAX_PAUSE_AT_WRAP_US <= step_us - wrap_us <= HORIZON_US:
            return -wrap_us
    return 0


@numba.njit(cache=True, nogil=True)
def _confirmed(events: np.ndarray, offset_us: int, now: int, new_clock: bool) -> bool:
    """Whether events[0] is a true jump: counted in order, the events that follow it always lead the rest."""
    if not -MAX_TIME_US < events[0].t < MAX_TIME_US or (len(events) == 1 and new_clock and now != NEVER):
        return False
    jump = events[0].t + offset_us
    lead = 1
    for event in events[1:]:
        t = event.t + offset_us
        if jump - HORIZON_US <= t <= jump + MAX_SILENCE_US and (jump > now or t - jump < now - t):
            lead += 1
        elif new_clock or now - HORIZON_US <= t < jump:
            lead -= 1
            if lead == 0:
                return False
    return True


@numba.njit(cache=True, nogil=True)
def split_before(events: np.ndarray, end_us: int) -> int:
    """Move the events before `end_us` to the front, in their order, and count them."""
    count = 0
    while count < len(events) and events[count].t < end_us:
        count += 1
    spare = np.empty(1, events.dtype)
    for i in range(count + 1, len(events)):
        if events[i].t < end_us:
            spare[0] = events[i]
            events[i] = events[count]
            events[count] = spare[0]
            count += 1
    return count
