from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Frame, Recording, Sensor
from spikeplace.runtime.binning.timeline import HORIZON_US, MAX_SILENCE_US
from spikeplace.runtime.binning.windows import Windower, windows

SENSOR = Sensor(346, 260)
PERIOD_US = 10_000
STEADY = np.arange(5_000_000, 5_300_000, 50)


def at(times):
    events = np.zeros(len(times), EVENT)
    events["t"] = times
    return events


def plain(stream):
    return [(w.start_us, sorted(w.data["t"].tolist()), w.restarted) for w in stream]


def run(*packets, period_us=PERIOD_US):
    windower = Windower(period_us, SENSOR)
    done = [window for times in packets for window in windower.push(at(times))]
    return plain([*done, *windower.finish()]), windower.dropped


def expected(times, period_us=PERIOD_US):
    times = np.sort(times)
    starts = range(times[0] // period_us * period_us, times[-1] + 1, period_us)
    return [(s, times[(times >= s) & (times < s + period_us)].tolist(), False) for s in starts]


@pytest.mark.parametrize("period_us", [700, PERIOD_US, 100_000])
@pytest.mark.parametrize("times", [STEADY, STEADY - 5_100_001, [7], np.arange(0, 3_000_000, 70_000)])
def test_windows_hold_exactly_their_events(times, period_us):
    assert run(times, period_us=period_us) == (expected(times, period_us), {})


def test_no_events_give_no_windows():
    assert run([], []) == ([], {})


@pytest.mark.parametrize("error_us", [-1_000_000, -4_000_000, 200_000, 3_600_000_000, 2**62])
@pytest.mark.parametrize(("index", "burst"), [(3000, 1), (3000, 8), (len(STEADY) - 5, 1)])
def test_strays_are_dropped_and_counted(error_us, index, burst, caplog):
    found, dropped = run(np.insert(STEADY, index, [STEADY[index] + error_us] * burst))
    assert found == expected(STEADY)
    assert dropped.total() == burst
    assert len(caplog.messages) == 1


def test_strays_at_either_end_and_in_a_sparse_stream():
    hour_us = 3_600_000_000
    assert run([hour_us, *STEADY, hour_us]) == (expected(STEADY), {"stray": 2})
    assert run([0, *STEADY + hour_us]) == (expected(STEADY + hour_us), {"stray": 1})
    sparse = np.arange(0, 5_000_000, 100_000)
    assert run(np.insert(sparse, 10, 2_000_000)) == (expected(sparse), {"stray": 1})


@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2)])
def test_packets_out_of_order(order):
    packets = np.arange(0, 30_000, 10).reshape(3, -1)
    assert run(*packets[list(order)]) == run(*packets)


def test_a_packet_past_the_horizon_is_late():
    late = STEADY[:200] + 100_001
    assert run(STEADY, late) == (expected(STEADY), {"late": 200})


@pytest.mark.parametrize("bits", [24, 32])
def test_wraps_are_undone_even_among_reordered_packets(bits):
    times = np.arange(2**bits - 100_000, 2**bits + 100_000, 50)
    packets = (times % 2**bits).reshape(20, -1)
    assert run(*packets) == (expected(times), {})
    assert run(*packets[[*range(9), 10, 9, *range(11, 20)]]) == (expected(times), {})


def test_many_wraps():
    times = np.arange(0, 60_000_000, 20_000)
    assert run(times % 2**24, period_us=1_000_000) == (expected(times, 1_000_000), {})


@pytest.mark.parametrize(("before_us", "after_us"), [(900_000_000, 0), (0, 2 * MAX_SILENCE_US)])
def test_a_jump_of_the_clock_starts_a_segment(before_us, after_us):
    times = STEADY - STEADY[0]
    (start_us, first, _), *rest = expected(times + after_us)
    assert run(times + before_us, times + after_us) == (
        [*expected(times + before_us), (start_us, first, True), *rest],
        {},
    )


def test_a_silence_gives_empty_windows():
    times = np.r_[STEADY, STEADY + 20_000_000]
    assert run(times, period_us=100_000) == (expected(times, 100_000), {})


def test_windows_come_out_after_the_horizon():
    windower = Windower(PERIOD_US, SENSOR)
    assert not list(windower.push(at(np.arange(0, PERIOD_US + HORIZON_US, 10))))
    assert [window.start_us for window in windower.push(at([PERIOD_US + HORIZON_US]))] == [0]


def test_advance_closes_windows_without_events():
    windower = Windower(PERIOD_US, SENSOR)
    assert not list(windower.push(at([5, 6])))
    assert plain(windower.advance(25_000)) == [(0, [5, 6], False), (10_000, [], False)]
    assert not list(windower.advance(1000))
    assert not list(windower.push(at([19_999, 26_000])))
    assert plain(windower.advance(10**15)) == [(20_000, [26_000], False), (10**15 - PERIOD_US, [], True)]
    assert windower.dropped == {"late": 1}


def test_a_camera_that_is_silent_from_the_start():
    windower = Windower(PERIOD_US, SENSOR)
    assert not list(windower.advance(1_000_000))
    assert plain(windower.advance(1_020_000)) == [(1_000_000, [], False), (1_010_000, [], False)]


def test_the_packet_may_be_overwritten_before_the_windows_are_read():
    windower, buffer, results = Windower(PERIOD_US, SENSOR), at(STEADY[:20]), []
    for times in STEADY.reshape(-1, 20):
        buffer["t"] = times
        results.append(windower.push(buffer))
    buffer["t"] = 0
    assert plain(w for result in [*results, windower.finish()] for w in result) == expected(STEADY)


def test_a_frozen_clock_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr("spikeplace.runtime.binning.windows.MAX_WINDOW_EVENTS", 1000)
    with pytest.raises(SpikeplaceError, match="events fall in one window"):
        run(*[np.zeros(100_000)] * 10)


def test_frames_pass_through_and_errors_name_the_file():
    frame, outside = Frame(7, 30, np.ones((260, 346))), at([0])
    outside["x"] = 639
    stream = windows(Recording(Path("lap.npy"), SENSOR, lambda: iter([frame, outside])), PERIOD_US)
    assert next(stream)[:2] == (7, 30)
    with pytest.raises(SpikeplaceError, match=r"^lap\.npy: .*639"):
        next(stream)


@settings(max_examples=150)
@given(
    runs=st.lists(
        st.tuples(
            st.sampled_from([0, -20_000, 30_000, -30_000, 900_000, -(2**24), 2**24, -(10**9), 10**9]),
            st.integers(1, 70),
            st.sampled_from([0, 300, 26_000]),
            st.booleans(),
        ),
        max_size=8,
        min_size=1,
    ),
    cuts=st.lists(st.integers(0, 400), max_size=30),
)
def test_windows_do_not_depend_on_packets(runs, cuts):
    times, now = [], 0
    for jump_us, count, step_us, lasting in runs:
        times.extend(now + jump_us + step_us * np.arange(count))
        now = times[-1] if lasting else now
    found, dropped = run(times, period_us=40_000)
    assert run(*np.split(times, sorted(cuts)), period_us=40_000) == (found, dropped)
    assert sum(len(inside) for _, inside, _ in found) + dropped.total() == len(times)
    assert all(start_us <= t < start_us + 40_000 for start_us, inside, _ in found for t in inside)
