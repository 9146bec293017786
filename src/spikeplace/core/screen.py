"""Leaving out the few events of a stream that lie outside its sensor, and saying what is lost."""

import logging

import numpy as np

from spikeplace.core.events import Columns, OutsideError, Sensor, as_columns, as_events

log = logging.getLogger(__name__)

MAX_SHARE_OUTSIDE = 0.001  # less than one row or column of a DAVIS
FEW_EVENTS, FEW_SHARE = 16, 0.1


class Tally:
    """Counts a loss in a stream that may never end. It warns at once, and whenever the count has doubled."""

    def __init__(self, name: str, what: str) -> None:
        self.count, self._said, self._name, self._what = 0, 0, name, what

    def add(self, count: int) -> None:
        self.count += count
        if count and self.count >= 2 * self._said:
            self._said = self.count
            log.warning("%s: %s: %s so far", self._name, self._what, f"{self.count:,}")


class Screen:
    """`as_events` for the packets of one stream.

    A faulty transfer puts a few events outside the sensor, and they are left out. A wrong size puts many
    there, which is an error, unless the size is `certain` because the camera itself gave it.
    """

    def __init__(self, sensor: Sensor, name: str, certain: bool = False) -> None:
        self._sensor, self._certain, self._inside = sensor, certain, 0
        self.outside = Tally(name, f"events left out because they lie outside the {sensor} sensor")

    def __call__(self, packet: np.ndarray | Columns) -> np.ndarray:
        try:
            events = as_events(packet, self._sensor)
        except OutsideError:
            columns = as_columns(packet)
            t, x, y, p = columns[:4]
            inside = (x >= 0) & (x < self._sensor.width) & (y >= 0) & (y < self._sensor.height)
            events = as_events(
                columns._replace(t=t[inside], x=x[inside], y=y[inside], p=p[inside]), self._sensor
            )
            good, bad = self._inside + len(events), len(t) - len(events)
            allowed = MAX_SHARE_OUTSIDE * good + min(FEW_EVENTS, FEW_SHARE * good)
            if self.outside.count + bad > allowed and not self._certain:
                raise
            self.outside.add(bad)
        self._inside += len(events)
        return events
