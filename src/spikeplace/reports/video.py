"""A video of a run, for a user without true poses: the events and the landmarks, beside the map."""

from collections import deque
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from spikeplace.core import outputs
from spikeplace.core.errors import import_extra
from spikeplace.core.events import Frame, Recording
from spikeplace.core.files import replacing
from spikeplace.core.samples import Fix
from spikeplace.reports.drawing import INK
from spikeplace.reports.plots import event_counts, event_picture
from spikeplace.reports.video_map import COLOURS, SIDE, MapPanel
from spikeplace.runtime.binning.windows import Window, windows
from spikeplace.runtime.geometry.tracked import tracked
from spikeplace.runtime.geometry.view import make_viewer
from spikeplace.runtime.localizer import Localizer

VIEW = (640, SIDE)
BAR = 48  # pixels
MATCHED, MISSED = "#00a34a", "#7b8594"


def filmed(localizer: Localizer, recording: Recording, path: Path) -> Generator[Fix]:
    """The recording's fixes. The video is in place after the last, with a frame for each at real speed."""
    av = import_extra("av", "video", "--video")
    site = localizer.site
    period_us = recording.frame_us or site.preset.binning.sample_us
    with replacing(path, outputs.VIDEO) as temporary, av.open(str(temporary), "w") as file:
        file.metadata["comment"] = outputs.PICTURE_MARK
        rate_hz, options = Fraction(10**6, period_us), {"preset": "superfast", "crf": "27"}
        stream = file.add_stream("h264", rate_hz, options, width=VIEW[0] + SIDE, height=SIDE + BAR)
        for fix, picture in pictures(localizer, recording):
            file.mux(stream.encode(av.VideoFrame.from_image(picture)))
            yield fix
        file.mux(stream.encode())


def pictures(localizer: Localizer, recording: Recording) -> Iterator[tuple[Fix, Image.Image]]:
    site, font = localizer.site, ImageFont.load_default(18)
    panel, start_s = MapPanel(site), None
    for fix, view in _views(localizer, recording):
        start_s = fix.t - site.period_s / 2 if start_s is None else start_s
        picture = Image.new("RGB", (VIEW[0] + SIDE, SIDE + BAR), "white")
        picture.paste(view, ((VIEW[0] - view.width) // 2, (SIDE - view.height) // 2))
        picture.paste(panel.draw(fix), (VIEW[0], 0))
        draw, middle = ImageDraw.Draw(picture), SIDE + BAR // 2
        draw.rectangle((0, SIDE, 110, SIDE + BAR), COLOURS[fix.status])
        draw.text((55, middle), fix.status, "white", font, "mm")
        draw.text((126, middle), _caption(fix, fix.t - start_s, site.metric), INK, font, "lm")
        yield fix, picture


def _views(localizer: Localizer, recording: Recording) -> Iterator[tuple[Fix, Image.Image]]:
    """A sequence's fix comes some samples late, so their pictures wait for it."""
    viewer = make_viewer(localizer.site, recording.sensor, recording.lens)
    waiting: deque[Image.Image] = deque()
    for window in windows(recording, localizer.site.preset.binning.sample_us):
        fixes, view = localizer.push_window(window), _events(window, recording)
        _, image, room, camera = localizer.sight
        if viewer and image is not None and camera is not None and fixes[0].status == "known":
            pixels, matched = tracked(viewer, image, room, camera)
            draw = ImageDraw.Draw(view)
            for (x, y), found in zip(
                (pixels + 0.5) * view.width / recording.sensor.width, matched, strict=True
            ):
                draw.ellipse(
                    (x - 4, y - 4, x + 4, y + 4), outline=MATCHED if found else MISSED, width=1 + int(found)
                )
        waiting.append(view)
        yield from ((fix, waiting.popleft()) for fix in fixes)
    yield from zip(localizer.finish(), waiting, strict=True)


def _events(window: Window, recording: Recording) -> Image.Image:
    if isinstance(window.data, Frame):
        counts = np.stack([window.data.pixels, window.data.pixels]).astype(float)
    else:
        counts = event_counts(window, recording.sensor)
    picture = Image.fromarray((255 * event_picture(counts)).astype(np.uint8))
    scale = min(VIEW[0] / picture.width, VIEW[1] / picture.height)
    return picture.resize([max(round(scale * side), 1) for side in picture.size], Image.Resampling.BOX)


def _caption(fix: Fix, seconds: float, metric: bool) -> str:
    parts = [f"{seconds:.1f} s"]
    if fix.status == "known":
        parts += [f"x {fix.x:.2f}"] + [f"y {fix.y:.2f}", f"yaw {np.degrees(fix.yaw):.0f}°"] * metric
        parts += [f"offset {fix.offset:+.2f} m"] * bool(np.isfinite(fix.offset))
        parts += [fix.room, fix.near and f"at {fix.near}"]
    return "     ".join(filter(None, parts))
