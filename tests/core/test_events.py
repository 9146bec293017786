import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Sensor, as_events

DAVIS = Sensor(346, 260)


def packet(rows, t="<u8", xy="<u2", p="u1", name="p"):
    return np.array(rows, [("t", t), ("x", xy), ("y", xy), (name, p)])


@pytest.mark.parametrize(
    ("off", "on", "p", "name"),
    [
        (0, 1, "u1", "p"),
        (-1, 1, "i1", "p"),
        (False, True, "?", "on"),
        (-1, 1, "i8", "polarity"),
        (-1, 1, "f4", "p"),
    ],
)
@pytest.mark.parametrize(("t", "xy"), [("<u8", "<u2"), (">u4", "<i4")])
def test_every_spelling_gives_the_same_events(off, on, p, name, t, xy):
    events = as_events(packet([(5, 345, 0, off), (6, 0, 259, on)], t, xy, p, name), DAVIS)
    assert events.dtype == EVENT
    assert events.tolist() == [(5, 345, 0, 0), (6, 0, 259, 1)]


def test_a_matching_layout_is_not_copied_and_a_strided_one_is():
    given = packet([(t, 1, 2, True) for t in range(4)], p="?", name="on")
    assert np.shares_memory(as_events(given, DAVIS), given)
    assert as_events(given[::2], DAVIS).flags.c_contiguous


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (packet([(0, 0, 0, p) for p in range(4)]), "polarity runs from 0 to 3"),
        (packet([(0, 400, 0, 1), (0, 639, 0, 1)]), "x = 639.*width is 346"),
        (packet([(0, 0, 260, 1)]), "y = 260.*height is 260"),
        (packet([(0, -1, 0, 1)], xy="<i2"), "x = -1"),
        (packet([(0, 65536, 0, 1)], xy="<i4"), "x = 65536"),
        (packet([(0, np.nan, 0, 1)], xy="f8"), "x = nan"),
        (packet([(0, 1.5, 0, 1)], xy="f4"), "x = 1.5"),
        (packet([(0.5, 0, 0, 1)], t="f8"), "microseconds"),
        (packet([(0, 0, 0, 1)], name="sign"), "t, x, y, sign"),
        (np.zeros((3, 4)), "fields"),
    ],
)
def test_bad_events_are_refused(given, message):
    with pytest.raises(SpikeplaceError, match=message):
        as_events(given, DAVIS)


def test_sensor_sizes():
    assert Sensor.parse("346x260") == Sensor.parse(" 346 X 260") == Sensor.parse((346, 260)) == DAVIS
    for bad in ("346", "0x260", "-1x5", "99999x2", (1, 2, 3), (1.5, 2)):
        with pytest.raises(SpikeplaceError, match="WIDTHxHEIGHT"):
            Sensor.parse(bad)
