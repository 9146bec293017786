"""AEDAT4, from iniVation's DV: the events or the frames of one camera."""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import aedat
import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Frame, Recording, Sensor
from spikeplace.io.events.images import period_us
from spikeplace.io.streams import DamageError, Hints, Stream, blaming, choose, salvaged

log = logging.getLogger(__name__)

MAX_HEADER_BYTES = 1 << 22
MAX_FAILURES_IN_A_ROW = 100
LUMA = (0.299, 0.587, 0.114)


class Output(NamedTuple):
    stream_id: int
    camera: str
    sensor: Sensor


def open_events(path: Path, hints: Hints) -> Stream:
    output = _output(path, "events", hints.camera)
    return Stream(lambda: (packet["events"] for packet in _packets(path, output)), output.sensor)


def open_pictures(path: Path, camera: str | int | None) -> Recording:
    """A DAVIS's own frames, in grey, each centred on its time."""
    output = _output(path, "frame", camera)
    frame_us = period_us(
        [packet["frame"]["t"] for packet in islice(salvaged(path, _packets(path, output)), 16)]
    )
    if frame_us is None:
        raise SpikeplaceError("has fewer than two camera frames: record with frames switched on")

    def frames() -> Iterator[Frame]:
        for packet in _packets(path, output):
            frame = packet["frame"]
            pixels = frame["pixels"]
            if pixels.ndim == 3:
                pixels = (pixels[..., :3] @ LUMA).round().astype(np.uint8)
            yield Frame(frame["t"] - frame_us // 2, frame_us, pixels)

    return Recording(path, output.sensor, lambda: salvaged(path, frames()), frame_us)


def _output(path: Path, kind: str, camera: str | int | None) -> Output:
    streams = sorted(aedat.Decoder(path).id_to_stream().items())
    with path.open("rb") as file:
        header = file.read(min(18 + int.from_bytes(file.read(18)[14:], "little"), MAX_HEADER_BYTES))
    description = ElementTree.fromstring(header[header.index(b"<dv") : header.index(b"</dv>") + 5])
    outputs = [
        Output(
            number,
            description.findtext(f"node/node[@name='{number}']/node/attr[@key='source']") or "unnamed",
            Sensor.parse((stream["width"], stream["height"])),
        )
        for number, stream in streams
        if stream["type"] == kind
    ]
    if not outputs:
        raise SpikeplaceError(f"has no {kind} stream: record with that output switched on")
    return outputs[choose([output.camera for output in outputs], camera, "cameras", "--camera")]


def _packets(path: Path, output: Output) -> Iterator[dict[str, Any]]:
    """One stream's packets. The decoder moves past one that it fails on, so a bad frame costs no events."""
    decoder = aedat.Decoder(path)
    failures: list[DamageError] = []
    skipped = 0
    while len(failures) < MAX_FAILURES_IN_A_ROW:
        try:
            with blaming(path):
                packet = next(decoder, None)
        except DamageError as error:
            failures.append(error)
            continue
        if packet is None:
            break
        skipped += len(failures)
        failures.clear()
        if packet["stream_id"] == output.stream_id:
            yield packet
    if skipped:
        log.warning("%s: skipped %d packets, of frames or events, that cannot be decoded", path, skipped)
    if failures:
        raise failures[0]
