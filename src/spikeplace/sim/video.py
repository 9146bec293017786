"""Ordinary footage, as the events that a camera in its place would have fired."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.core.events import Sensor
from spikeplace.core.files import PathLike, as_path
from spikeplace.io.simulated import TripFiles
from spikeplace.sim.camera import GAMMA, NORMAL, Camera
from spikeplace.sim.conditions import DAVIS346, Conditions
from spikeplace.sim.route import MAX_DURATION_S, STEP_US
from spikeplace.sim.trip import replacing_trip, write_events

MAX_BACK_US = 1_000_000  # a frame less far out of order is left out
DARK_GREY = 20  # added before the logarithm, or the codec's noise in the shadows would fire the most
FOOTAGE = NORMAL._replace(contrast=0.4, lag_s=0)  # the exposure has blurred the frames already
LOG_INTENSITY = (GAMMA * np.log((np.arange(256) + DARK_GREY) / NORMAL.grey)).astype(np.float32)

Timed = tuple[int, np.ndarray]  # microseconds from the first frame, and a picture


def convert_video(
    video: PathLike,
    output_dir: PathLike,
    sensor: str | tuple[int, int] | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> TripFiles:
    """Write a video's events as a trip without poses. Time 0 is its first frame.

    The picture is turned upright, and then cropped and scaled to `sensor`. Without one it is only
    scaled down, where it is larger than a DAVIS346's.
    """
    video, trip = as_path(video, "a video"), TripFiles(as_path(output_dir, "a folder to write"))
    checked = Conditions(seed=seed, sensor=DAVIS346 if sensor is None else Sensor.parse(sensor))
    size = None if sensor is None else Sensor(*checked.sensor)
    greys = _decode(video, size, progress)
    first = list(itertools.islice(greys, 2))
    if len(first) < 2:
        raise SpikeplaceError(f"{video}: has fewer than two frames; give a video")
    pictures = _every_step(_log_intensities(itertools.chain(first, greys)))
    camera = Camera(np.random.default_rng(seed), next(pictures), FOOTAGE)
    settings = {"video": video.name, "sensor": first[0][1].shape[::-1], "seed": checked.seed}
    with replacing_trip(trip, settings) as new:
        write_events(new.events, map(camera.events, pictures))
    return trip


def _decode(video: Path, size: Sensor | None, progress: Callable[[float], None] | None) -> Iterator[Timed]:
    """Upright grey frames of one size, at rising times."""
    av = import_extra("av", "video", "Reading a video")
    if not video.is_file():
        raise SpikeplaceError(f"{video}: is not a file; give a video")
    try:
        # A playlist could otherwise send FFmpeg to the network.
        with av.open(f"file:{video}", options={"protocol_whitelist": "file"}) as file:
            if not (stream := file.streams.best("video")):
                raise SpikeplaceError(f"{video}: has no pictures; give a video")
            start_s, last_us, duration_us = None, -1, file.duration or 0
            for index, frame in enumerate(file.decode(stream)):
                time_s = index / stream.guessed_rate if frame.time is None else frame.time
                start_s = time_s if start_s is None else start_s
                now_us = round((time_s - start_s) * 1e6)
                if max(now_us, duration_us) > MAX_DURATION_S * 1e6:
                    raise SpikeplaceError(f"{video}: lasts over {MAX_DURATION_S} s; cut it into parts")
                if now_us < last_us - MAX_BACK_US:
                    raise SpikeplaceError(
                        f"{video}: its time jumps back after {last_us / 1e6:.1f} s; export it as one clip"
                    )
                if now_us > last_us:
                    grey = _upright(frame, float(stream.sample_aspect_ratio or 1), size)
                    size, last_us = Sensor(*grey.size), now_us
                    yield now_us, np.asarray(grey)
                if progress and duration_us:
                    progress(min(now_us / duration_us, 1))
    except av.FFmpegError as error:
        raise SpikeplaceError(
            f"{video}: cannot be read as a video ({error.strerror}); copy or export it again"
        ) from error


def _upright(frame: Any, pixel_aspect: float, size: Sensor | None) -> Image.Image:
    """A phone stores its pictures as the sensor lay, with a note of how far to turn them."""
    grey = Image.fromarray(frame.to_ndarray(format="gray"))
    grey = grey.resize((round(grey.width * pixel_aspect), grey.height)).rotate(frame.rotation, expand=True)
    scale = min(DAVIS346.width / max(grey.size), 1)
    size = size or Sensor(*(max(round(side * scale), 1) for side in grey.size))
    return ImageOps.fit(grey, size, Image.Resampling.BILINEAR)


def _log_intensities(greys: Iterable[Timed]) -> Iterator[Timed]:
    """Without the changes of the whole picture that automatic exposure makes: an event camera has none."""
    exposure, last = np.float32(0), None
    for now_us, grey in greys:
        picture = LOG_INTENSITY[grey]
        if last is not None:
            exposure += np.median(picture - last)
        last = picture
        yield now_us, picture - exposure


def _every_step(frames: Iterable[Timed]) -> Iterator[np.ndarray]:
    """A picture at every step from time 0, blended from the frames before and after it."""
    now_us = 0
    for (before_us, before), (after_us, after) in itertools.pairwise(frames):
        while now_us <= after_us:
            yield before + (after - before) * ((now_us - before_us) / (after_us - before_us))
            now_us += STEP_US
