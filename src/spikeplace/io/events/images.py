"""Folders of images: event counts, or a camera's pictures."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Frame, Recording, Sensor
from spikeplace.io.folders import stamps_in_names
from spikeplace.io.streams import blaming

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "WEBP")
MIN_STAMP_STEP_US = 1000  # names closer than this are serial numbers


def open_folder(
    folder: Path, files: list[Path], frame_us: int | None, default_frame_us: int | None, pictures: bool
) -> Recording:
    """Pictures with no period given are timed by their names, where those are times."""
    stamps_us = stamps_in_names(files) if pictures and frame_us is None else []
    if step_us := period_us(stamps_us):
        starts_us = [stamp_us - step_us // 2 for stamp_us in stamps_us]
        recording = open_frames(folder, lambda: map(_load, files), step_us, starts_us)
        t = np.array(stamps_us) / 1e6
    else:
        recording = open_frames(folder, lambda: map(_load, files), frame_us or default_frame_us)
        t = (np.arange(len(files)) + 0.5) * (recording.frame_us or 0) / 1e6
    names = (re.match(r"label_(\d\d?|[A-P])_timestamp_", file.name) for file in files)
    cells = [cell_of(name[1]) for name in names if name]
    return replace(recording, labels=lambda: (t, np.array(cells))) if len(cells) == len(files) else recording


def cell_of(label: str) -> int:
    """The Aachen data set labels its cells 0 to 15, or A to P."""
    return ord(label.upper()) - ord("A") if re.fullmatch("[A-Pa-p]", label) else int(float(label))


def open_frames(
    path: Path,
    pixels: Callable[[], Iterator[np.ndarray]],
    frame_us: int | None,
    starts_us: Sequence[int] = (),
) -> Recording:
    """Arrays [height, width] as checked frames, which follow each other from time 0 unless told otherwise."""
    if frame_us is None:
        raise SpikeplaceError("holds frames, which have no times: give their period with --frame-ms")
    if (first := next(pixels(), None)) is None:
        raise SpikeplaceError("holds no frames: give a recording with at least one")
    sensor = Sensor(*first.shape[::-1])

    def frames() -> Iterator[Frame]:
        for number, frame, start_us in zip(count(), pixels(), starts_us or count(0, frame_us)):
            if frame.shape != first.shape:
                size = Sensor(*frame.shape[::-1])
                raise SpikeplaceError(f"frame {number} is {size}, but the first is {sensor}: keep one size")
            if frame.dtype.kind in "if" and not (frame.min() >= 0 and np.isfinite(frame.max())):
                raise SpikeplaceError(
                    f"frame {number} has negative or missing values: give counts without polarity"
                )
            yield Frame(start_us, frame_us, frame)

    def packets() -> Iterator[Frame]:
        with blaming(path):
            yield from frames()

    return Recording(path, sensor, packets, frame_us, "the frames")


def period_us(stamps_us: list[int]) -> int | None:
    """The usual step between stamps, if they are times."""
    step_us = round(np.median(np.diff(stamps_us))) if len(stamps_us) > 1 else 0
    return step_us if step_us >= MIN_STAMP_STEP_US else None


def _load(path: Path) -> np.ndarray:
    """Grey values [height, width], as deep as the file has them."""
    from PIL import Image

    with blaming(path), Image.open(path, formats=FORMATS) as image:
        Sensor.parse(image.size)
        return np.asarray(image if image.mode in ("L", "I", "I;16", "F") else image.convert("L"))
