"""Event cameras that are plugged in, through neuromorphic-drivers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.core.events import Recording, Sensor, as_events
from spikeplace.runtime.binning.windows import NO_EVENTS

log = logging.getLogger(__name__)

POLL_S = 0.05
FALL_RATE, RISE_RATE = 1e-2, 2e-4  # of the clocks' offset; a crystal drifts by under 1e-4
MAX_OFFSET_ERROR_US = 1_000_000


class HostClock:
    """Follows what must be added to a camera's times to get the computer's.

    Delays only ever raise the measured offset, so the estimate falls readily and rises slowly.
    """

    def __init__(self) -> None:
        self._offset_us, self._camera_us = -np.inf, 0

    def offset_us(self, camera_us: int, host_s: float) -> int:
        passed_us, self._camera_us = max(camera_us - self._camera_us, 0), camera_us
        measured_us = host_s * 1e6 - camera_us
        error_us = measured_us - self._offset_us
        if abs(error_us) > MAX_OFFSET_ERROR_US:  # the first packet, or one of the clocks was set
            self._offset_us = measured_us
        else:
            self._offset_us += min(max(error_us, -FALL_RATE * passed_us), RISE_RATE * passed_us)
        return round(self._offset_us)


@contextmanager
def open_camera(serial: str | None = None) -> Iterator[Recording]:
    """The first camera, or the one with this serial number, as an endless recording in Unix time.

    While the camera is silent, an empty packet comes every POLL_S.
    """
    drivers = import_extra("neuromorphic_drivers", "camera", "a live camera")
    name = f"camera {serial}" if serial else "camera"
    try:
        device = drivers.open(serial=serial, iterator_timeout=POLL_S)
    except RuntimeError as error:
        raise SpikeplaceError(
            f"{name}: cannot be opened ({error}); plug it in, list the cameras with `ndls`,"
            " and allow access with `neuromorphic-drivers-install-udev-rules`"
        ) from error
    with device:
        sensor = Sensor(device.properties().width, device.properties().height)
        yield Recording(
            Path(name), sensor, lambda: _packets(device, name, sensor), sensor_source="the camera"
        )


def _packets(device: Any, name: str, sensor: Sensor) -> Iterator[np.ndarray]:
    clock, warned = HostClock(), False
    try:
        device.clear_backlog(until=0)  # what came while the localizer was starting is stale
        for status, packet in device:
            given = packet.polarity_events if status.ring and packet else None
            if given is None or not len(given):
                yield NO_EVENTS
                continue
            if packet.polarity_events_overflow_indices is not None and not warned:
                warned = True
                log.warning("%s: its driver is losing events; lower the camera's event rate", name)
            events = as_events(given, sensor)
            # A packet joins up to 64 USB transfers, and `system_time` is when the first of them came.
            events["t"] += clock.offset_us(int(events["t"][0]), status.ring.system_time)
            yield events
    except RuntimeError as error:
        raise SpikeplaceError(f"{name}: has stopped ({error}); check its cable, and start again") from error
