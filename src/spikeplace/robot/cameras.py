"""Event cameras that are plugged in, through neuromorphic-drivers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.core.events import Recording, Sensor
from spikeplace.core.host_clock import HostClock
from spikeplace.core.screen import Screen
from spikeplace.robot.biases import configuration, read_tuning
from spikeplace.robot.live import POLL_S
from spikeplace.runtime.binning.windows import NO_EVENTS

log = logging.getLogger(__name__)


@contextmanager
def open_camera(serial: str | None = None, biases: Path | None = None) -> Iterator[Recording]:
    """The first camera, or the one with this serial number, as an endless recording in Unix time.

    While the camera is silent, an empty packet comes every POLL_S.
    """
    drivers = import_extra("neuromorphic_drivers", "camera", "a live camera")
    name = f"camera {serial}" if serial else "camera"
    tuning = biases and read_tuning(biases)
    try:
        device = drivers.open(serial=serial, iterator_timeout=POLL_S)
    except RuntimeError as error:
        raise SpikeplaceError(
            f"{name}: cannot be opened ({error}); plug it in, list the cameras with `ndls`,"
            " and allow access with `neuromorphic-drivers-install-udev-rules`"
        ) from error
    with device:
        if tuning:
            device.update_configuration(configuration(drivers, device, tuning))
        sensor = Sensor(device.properties().width, device.properties().height)
        yield Recording(
            Path(name), sensor, lambda: _packets(device, name, sensor), sensor_source="the camera"
        )


def _packets(device: Any, name: str, sensor: Sensor) -> Iterator[np.ndarray]:
    clock, screen, warned = HostClock(), Screen(sensor, name, certain=True), False
    try:
        device.clear_backlog(until=0)  # what came while the localizer was starting is stale
        for status, packet in device:
            given = packet.polarity_events if status.ring and packet else None
            if given is None or not len(events := screen(given)):
                yield NO_EVENTS
                continue
            if packet.polarity_events_overflow_indices is not None and not warned:
                warned = True
                log.warning("%s: its driver is losing events; lower the camera's event rate", name)
            # A packet joins up to 64 USB transfers, and `system_time` is when the first of them came.
            events["t"] += clock.offset_us(int(events["t"][0]), round(status.ring.system_time * 1e6))
            yield events
    except RuntimeError as error:
        raise SpikeplaceError(f"{name}: has stopped ({error}); check its cable, and start again") from error
