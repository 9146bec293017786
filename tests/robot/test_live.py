import math
import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice, repeat

import numpy as np
import pytest

import spikeplace
from spikeplace.robot import live
from spikeplace.robot.live import Live, arriving, replayed
from spikeplace.runtime.binning.windows import NO_EVENTS, windows

PERIOD_US = 100_000
LATE_KERNELS = """
import gc, sys
import numba, numpy, spikeplace

def loaded():
    kernels = [k for k in gc.get_objects() if isinstance(k, numba.core.dispatcher.Dispatcher)]
    return {f"{kernel.__name__}{types}" for kernel in kernels for types in kernel.signatures}

follower = spikeplace.Follower(sys.argv[1], lens=(sys.argv[3:] or [None])[0])
before = loaded()
assert follower.push(numpy.load(sys.argv[2]))[-1].status == "known" and before
print(*sorted(loaded() - before), sep="\\n", end="")
"""


class Clock:
    """Stands in for the `time` module. It moves only when told to."""

    def __init__(self):
        self.now = 1000.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(live, "time", clock := Clock())
    return clock


@pytest.fixture(scope="module")
def recording(trips):
    return spikeplace.read(trips["second"].events)


@pytest.fixture(scope="module")
def samples(recording):
    return [window.data for window in islice(windows(recording, PERIOD_US), 90)]


def streaming(recording, packets):
    return replace(recording, packets=lambda: iter(packets))


@pytest.mark.parametrize("matcher", ["filter", "sequence"])
@pytest.mark.parametrize("replay", [False, True])
def test_a_stream_that_is_kept_up_with_gives_the_offline_fixes(
    site, recording, samples, clock, matcher, replay
):
    stream, localizer = streaming(recording, samples), spikeplace.Localizer(site, matcher=matcher)
    readings = list(Live(localizer, stream, replay=replay, max_wait_s=math.inf))
    assert [repr(r.fix) for r in readings] == [repr(fix) for fix in site.localize(stream, matcher=matcher)]
    assert [r.events_per_s for r in readings[:5]] == [
        10 * len(s) for s in samples[2 * (matcher != "filter") :][:5]
    ]
    assert readings[-1].dropped == 0


def test_a_replay_takes_as_long_as_the_recording(recording, samples, clock):
    given = [(clock.now, a) for a in replayed(streaming(recording, samples), PERIOD_US) if a]
    np.testing.assert_allclose([now for now, _ in given], 1000.125 + 0.1 * np.arange(len(samples)))


def test_a_silence_gives_empty_windows_but_late_events_are_waited_for(recording, samples, clock):
    def packets():
        for packet in [*samples[:5], *[NO_EVENTS] * 4, *samples[5:8], *[NO_EVENTS] * 20]:
            clock.sleep(0.1)
            yield packet

    sizes = [len(a.window.data) for a in arriving(replace(recording, packets=packets), PERIOD_US) if a]
    assert sizes[:8] == [len(sample) for sample in samples[:8]]
    assert sizes[8:] == [0] * 14


def test_events_that_a_stalled_source_sends_too_late_are_counted_at_once(
    site, recording, samples, clock, caplog
):
    def packets():
        for packet in [*samples[:10], *[NO_EVENTS] * 15]:
            clock.sleep(0.1)
            yield packet
        yield from samples[10:40]
        assert "the source stalled" in caplog.text

    stream = replace(recording, packets=packets)
    readings = list(Live(spikeplace.Localizer(site), stream, max_wait_s=math.inf))
    used = round(sum(reading.events_per_s for reading in readings) / 10)
    assert 0 < readings[-1].lost_events == sum(map(len, samples[:40])) - used


@pytest.mark.parametrize("matcher", ["filter", "sequence"])
def test_a_slow_consumer_drops_old_samples_says_so_and_keeps_its_place(
    site, recording, samples, clock, caplog, matcher
):
    taken = []

    def packets():
        yield from samples[:60]
        while len(taken) < 50:
            time.sleep(0.001)
        yield from samples[60:80]
        clock.sleep(1.0)
        yield from samples[80:]
        taken.append("all sent")

    readings = []
    for reading in Live(spikeplace.Localizer(site, matcher=matcher), replace(recording, packets=packets)):
        readings.append(reading)
        taken.append(reading)
        while len(readings) == 50 and taken[-1] != "all sent":
            time.sleep(0.001)

    offline = {fix.t: fix for fix in site.localize(streaming(recording, samples), matcher=matcher)}
    last = readings[-1]
    assert last.dropped >= 25 and len(readings) + last.dropped == len(samples)
    assert "falling behind" in caplog.text
    assert last.fix.t == max(offline) and last.fix.status == "known"
    assert math.dist((last.fix.x, last.fix.y), (offline[last.fix.t].x, offline[last.fix.t].y)) < 0.2


def test_latency_is_the_age_of_the_position(site, recording, samples, clock):
    for matcher, late_s in {"filter": 0.075, "sequence": 0.275}.items():
        readings = list(Live(spikeplace.Localizer(site, matcher=matcher), streaming(recording, samples[:9])))
        assert readings[3].latency_s == pytest.approx(late_s)


def test_a_failure_comes_after_the_fixes_before_it(site, recording, samples, clock):
    def packets():
        yield from samples[:10]
        raise spikeplace.SpikeplaceError("unplugged")

    readings = []
    with pytest.raises(spikeplace.SpikeplaceError, match="unplugged"):
        readings.extend(Live(spikeplace.Localizer(site, sequence=5), replace(recording, packets=packets)))
    assert len(readings) == 9


def test_stopping_ends_a_stream_that_never_says_anything(site, recording):
    def packets():
        for count, packet in enumerate(repeat(NO_EVENTS)):
            if count == 10:
                run.stop()
            yield packet

    run = Live(spikeplace.Localizer(site), replace(recording, packets=packets))
    assert list(run) == []


def test_odometry_reaches_the_filter(site, trips, recording, samples, clock):
    stream, poses = streaming(recording, samples), spikeplace.read_poses(trips["second"].poses)
    run = Live(spikeplace.Localizer(site), stream)
    for t, (x, y), yaw in zip(poses.t, poses.xy, poses.yaw, strict=True):
        run.push_odometry(t, x, y, yaw)
    got = [reading.fix.x for reading in run]
    np.testing.assert_array_equal(got, [f.x for f in site.localize(stream, odometry=poses, clock_offset=0)])
    assert not np.array_equal(got, [f.x for f in site.localize(stream)], equal_nan=True)


def test_odometry_on_another_clock_is_pointed_out(site, recording, samples, clock, caplog):
    for t, warned in ((0.1, False), (1.8e9, True)):
        run = Live(spikeplace.Localizer(site), streaming(recording, samples[:3]))
        run.push_odometry(t, 0.0, 0.0)
        list(run)
        assert ("sync the clocks" in caplog.text) == warned


@pytest.mark.parametrize("second_camera", [False, True])
def test_no_kernel_is_left_to_compile_once_the_robot_moves(map_file, clip, trips, second_camera):
    arguments = map_file, clip, *[trips["second"].lens] * second_camera
    assert subprocess.check_output([sys.executable, "-c", LATE_KERNELS, *arguments], text=True) == ""
