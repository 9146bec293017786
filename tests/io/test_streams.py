import errno
import struct
from pathlib import Path

import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor
from spikeplace.io.streams import salvaged
from spikeplace.runtime.binning.windows import Windower


def failing(error):
    yield 1
    raise error


@pytest.mark.parametrize(
    "error", [ValueError(), EOFError(), struct.error(), RuntimeError(), OSError("bad chunk")]
)
def test_damage_leaves_the_good_part(error, caplog):
    assert list(salvaged(Path("a"), failing(error))) == [1]
    assert "good part" in caplog.text


@pytest.mark.parametrize("kind", [MemoryError, TypeError, AttributeError, KeyError, RecursionError])
def test_other_failures_are_not_blamed_on_the_file(kind):
    with pytest.raises(kind):
        list(salvaged(Path("a"), failing(kind())))


def test_a_failing_disk_is_an_error_and_no_shorter_recording():
    with pytest.raises(SpikeplaceError, match=r"^a: cannot be read \(Input/output error\)"):
        list(salvaged(Path("a"), failing(OSError(errno.EIO, "any"))))


@pytest.mark.parametrize("name", ["evt3.raw", "a.dat", "a.bag"])
def test_a_few_events_outside_the_sensor_are_left_out(name, events, write, read_all, caplog):
    events["x"][[500, 900]] = 1000
    assert np.array_equal(read_all(write(name, events)), np.delete(events, [500, 900]))
    assert "outside the 346x260 sensor: 2 so far" in caplog.text


def test_pushed_packets_may_hold_a_few_but_not_a_wrong_size(events):
    windower = Windower(100_000, Sensor(346, 260))
    events["y"][5] = 300
    assert sum(len(window.data) for window in [*windower.push(events), *windower.finish()]) == len(events) - 1
    with pytest.raises(SpikeplaceError, match="width is 340"):
        Windower(100_000, Sensor(340, 400)).push(events)
