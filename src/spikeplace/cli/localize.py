"""`localize`."""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import spikeplace
from spikeplace.cli import options as o
from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError

if TYPE_CHECKING:
    from spikeplace.core.events import Recording
    from spikeplace.core.site import SiteData

CAMERA = "camera"
STARTUP_OBJECTS = 200_000  # more than a start makes, unless it compiles the kernels, which leaves garbage

MaxWait = Annotated[
    float | None,
    Option(metavar="SECONDS", help="How long a live sample may wait before it is dropped; 0.3 by default."),
]
Biases = Annotated[
    Path | None, Option(metavar="FILE", help="The live camera's biases and rate limit: .bias, JSON or YAML.")
]


@o.reads()
def localize(
    site: o.MapFile,
    source: Annotated[str, Argument(metavar="REC", help="An event file, count frames, or `camera`.")],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="CSV, or TUM if it ends in .tum.")
    ] = None,
    matcher: o.Matcher = None,
    sequence: o.SequenceLength = None,
    odometry: Annotated[
        Path | None, Option(metavar="FILE", help="A pose file of wheel odometry, in any frame.")
    ] = None,
    realtime: Annotated[bool, Option("--realtime", help="Replay a file as if it were a camera.")] = False,
    video: Annotated[
        Path | None, Option(metavar="FILE.mp4", help="Also film the events and the map.")
    ] = None,
    biases: Biases = None,
    max_wait: MaxWait = None,
    threads: Annotated[
        int | None,
        Option(min=1, metavar="N", help="For reading and encoding a file; by default one a core, up to 4."),
    ] = None,
    **reading: Any,
) -> None:
    """Give a position, or "unknown", for every sample. Without -o, rows stream to standard output."""
    from spikeplace.io.fixes import fixes_kind, write_fixes

    is_live = realtime or source == CAMERA
    if odometry and source == CAMERA:
        raise SpikeplaceError(
            f"{odometry}: a file cannot follow a live camera; use `spikeplace ros --odometry`"
        )
    if max_wait is not None and not is_live:
        raise SpikeplaceError("--max-wait belongs to a live run; add --realtime, or leave it out")
    if output:
        o.check_output(output, fixes_kind(output), [site, Path(source), odometry])
    if video:
        if is_live or video.suffix.lower() != ".mp4" or (output and output.resolve() == video.resolve()):
            raise SpikeplaceError(f"{video}: --video films a file, not a live run, and needs its own .mp4")
        o.check_output(video, outputs.VIDEO, [site, Path(source), odometry])
    check_biases(biases, source)
    if not is_live and not video:
        with _starting_up():
            fixes = load_to_localize(site).localize(
                source, matcher=matcher, sequence=sequence, odometry=odometry, threads=threads, **reading
            )
            first = list(islice(fixes, 1))
        write_fixes(chain(first, fixes), output)
        return

    from spikeplace.mapping.inputs import open_poses
    from spikeplace.robot.live import Live
    from spikeplace.robot.terminal import watch

    loaded = load_to_localize(site)
    with open_source(source, loaded, reading, biases) as stream:
        wheels = open_poses(odometry, stream, odometry=True, **reading) if odometry else None
        localizer = spikeplace.Localizer(
            loaded,
            matcher=matcher,
            sequence=sequence,
            sensor=stream.sensor,
            odometry=wheels,
            lens=reading["lens"],
        )
        if video:
            from spikeplace.reports.video import filmed

            with closing(filmed(localizer, stream, video)) as fixes:
                write_fixes(fixes, output)
            return
        with watch(Live(localizer, stream, replay=source != CAMERA, max_wait_s=max_wait)) as results:
            write_fixes((result.fix for result in results), output, live=True)


@contextmanager
def _starting_up() -> Iterator[None]:
    """Loading Numba makes many objects that last. Searching them for garbage takes a tenth of a short run."""
    usual = gc.get_threshold()
    gc.set_threshold(STARTUP_OBJECTS, 0)  # and any search takes in older objects too
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def load_to_localize(site: Path) -> spikeplace.Site:
    from spikeplace.io.mapfile import load_map

    return spikeplace.Site.load(load_map(site, to_localize=True))


def check_biases(biases: Path | None, source: str) -> None:
    if biases and source != CAMERA:
        raise SpikeplaceError(f"{biases}: --biases sets up the source `camera`; leave it out for {source}")


def open_source(
    source: str, site: SiteData, reading: dict[str, Any], biases: Path | None
) -> AbstractContextManager[Recording]:
    from spikeplace.mapping.inputs import open_recording
    from spikeplace.robot.cameras import open_camera

    if source == CAMERA:
        return open_camera(reading["camera"], biases)
    return nullcontext(open_recording(source, site, **reading))
