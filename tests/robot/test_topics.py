"""Decoding a topic, on messages that real drivers sent."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import spikeplace
from spikeplace.core.events import Sensor
from spikeplace.io.bags import open_bag
from spikeplace.io.events.ros import PACKET_TYPES
from spikeplace.robot.topics import as_recording


def recorded(path):
    bag = open_bag(path)
    [(topic, kind)] = [item for item in bag.types.items() if item[1] in PACKET_TYPES]
    return kind, list(bag.messages(topic))


@pytest.mark.parametrize(("name", "sensor"), [("ros2-evt3", (640, 480)), ("ros2-libcaer-cmp", (346, 260))])
def test_a_topic_gives_the_events_of_its_bag(data, name, sensor):
    kind, messages = recorded(data / "event-files" / name)
    stream = as_recording(Path("/events"), kind, iter(messages), Sensor(1, 1))
    events = np.concatenate(list(stream))
    assert stream.sensor == sensor
    np.testing.assert_array_equal(events, np.concatenate(list(spikeplace.read(data / "event-files" / name))))


def test_a_cut_message_is_an_error_that_names_the_topic(data):
    kind, messages = recorded(data / "event-files" / "ros2-libcaer-cmp")
    with pytest.raises(spikeplace.SpikeplaceError, match=r"^/events: "):
        list(as_recording(Path("/events"), kind, iter([messages[0], messages[1][:70]]), Sensor(1, 1)))


def test_any_other_failure_in_decoding_is_raised_and_not_taken_for_a_silence(data):
    kind, messages = recorded(data / "event-files" / "ros2-libcaer-cmp")

    def failing():
        yield messages[0]
        raise MemoryError

    with pytest.raises(MemoryError):
        list(islice(as_recording(Path("/events"), kind, failing(), Sensor(1, 1)), 100))
