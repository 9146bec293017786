import subprocess
import sys
import threading
from itertools import count

import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT
from spikeplace.runtime.binning.windows import Window
from spikeplace.runtime.threads import BATCH_EVENTS, BATCH_WINDOWS, in_threads


def window(number, events=0):
    return Window(number, 1, np.empty(events, EVENT), False)


def start(window):
    return window.start_us


@pytest.mark.parametrize("length", [0, 1, BATCH_WINDOWS, 20 * BATCH_WINDOWS + 1])
def test_results_come_in_order(length):
    assert list(in_threads(start, map(window, range(length)), 3)) == list(range(length))


@pytest.mark.parametrize("good", [0, BATCH_WINDOWS, BATCH_WINDOWS + 3])
def test_an_error_in_reading_comes_after_all_before_it(good):
    def windows():
        yield from map(window, range(good))
        raise SpikeplaceError("damaged")

    results = []
    with pytest.raises(SpikeplaceError, match="damaged"):
        results.extend(in_threads(start, windows(), 2))
    assert results == list(range(good))


@pytest.mark.parametrize(("events", "most"), [(0, 5 * BATCH_WINDOWS), (BATCH_EVENTS + 1, 5)])
def test_an_abandoned_run_has_read_little_and_closes_its_source(events, most):
    numbers, closed, before = count(), threading.Event(), set(threading.enumerate())

    def windows():
        try:
            yield from (window(number, events) for number in numbers)
        finally:
            closed.set()

    results = in_threads(start, windows(), 2)
    next(results)
    started = set(threading.enumerate()) - before
    del results
    assert closed.wait(30)
    assert next(numbers) <= most
    for thread in started:
        thread.join(30)
    assert started and not any(thread.is_alive() for thread in started)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process to some cores in this way")
def test_a_process_on_one_core_takes_one_thread_and_ends_amid_a_run():
    script = """
import itertools, os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from spikeplace.runtime.threads import Window, default_threads, in_threads
unfinished = in_threads(len, itertools.repeat(Window(0, 1, [], False)), 2)
print(default_threads(), next(unfinished))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("1 4\n", "")
