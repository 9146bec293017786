"""Event Stream (.es) files of DVS or ATIS events."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.core.events import Sensor
from spikeplace.io.streams import Hints, RawEvents, Stream, say_cut, zero_tail


def open_events(path: Path, hints: Hints) -> Stream:
    es = import_extra("faery", "formats", "reading Event Stream files").es
    with es.Decoder(path, 0) as decoder:
        kind, size = decoder.event_type, decoder.dimensions
    if kind not in ("dvs", "atis"):
        raise SpikeplaceError(f"holds {kind} events: give a file of DVS or ATIS events")
    sensor = Sensor.parse(size)

    def packets() -> Iterator[RawEvents]:
        zeros = zero_tail(path)
        with es.Decoder(path, 0) as decoder:
            for events in decoder:
                if zeros:  # they decode as OFF events at (0, 0)
                    real = np.flatnonzero(events["x"] | events["y"])
                    events = events[: real.max(initial=-1) + 1]
                if kind == "atis":
                    events = events[~events["exposure"]]
                np.subtract(sensor.height - 1, events["y"], out=events["y"])  # rows count from the bottom
                yield events
        if zeros:
            say_cut(path, f"its last {zeros:,} bytes are zeros")

    return Stream(packets, sensor)
