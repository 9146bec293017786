"""`simulate`."""

import logging
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Context, Option

from spikeplace.cli import options as o
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.progress import progress

log = logging.getLogger(__name__)


def _in(panel: str) -> Callable[..., Any]:
    return partial(Option, rich_help_panel=panel)


Scene, Camera, Driving, Wheels = map(_in, ("The scene", "The camera", "The driving", "The odometry"))


@o.reads(o.POSES)
def simulate(
    context: Context,
    output: o.Folder,
    route: Annotated[
        Path | None,
        Option("--route", "--poses", metavar="FILE", help="A pose file to drive, in place of a loop."),
    ] = None,
    video: Annotated[
        Path | None, Option(metavar="FILE", help="Turn this footage into events, and simulate no robot.")
    ] = None,
    seed: Annotated[
        int, Option(min=0, metavar="N", help="Which trip: the laps' wander, vibration and noise.")
    ] = 0,
    frames: Annotated[bool, Option("--frames", help="Also write grey frames.")] = False,
    world: Annotated[int, Scene(min=0, metavar="N", help="Which building.")] = 0,
    room: Annotated[
        Literal["arena", "office", "passage", "hall", "eight"], Scene(help="The kind of room.")
    ] = "arena",
    dim: Annotated[bool, Scene("--dim", help="Dim light: slower pixels and more noise.")] = False,
    moved: Annotated[bool, Scene("--moved", help="Move the furniture.")] = False,
    flicker: Annotated[bool, Scene("--flicker", help="Lamps flicker at 100 Hz.")] = False,
    people: Annotated[int, Scene(help="How many people walk about.")] = 0,
    lens: Annotated[
        Literal["fisheye", "pinhole", "narrow"] | None,
        Camera(help="147, 65 or 30 degrees wide. A fisheye by default, or a pinhole up to --fov 100."),
    ] = None,
    fov: Annotated[float | None, Camera(metavar="DEGREES", help="The horizontal field of view.")] = None,
    sensor: Annotated[str | None, Camera(metavar="WxH", help="346x260 by default.")] = None,
    tilt_deg: Annotated[float, Camera("--tilt", metavar="DEGREES", help="Tilt the camera up.")] = 0,
    pan_deg: Annotated[float, Camera("--pan", metavar="DEGREES", help="Turn the camera left.")] = 0,
    roll_deg: Annotated[float, Camera("--roll", metavar="DEGREES", help="Lift its left side.")] = 0,
    forward_m: Annotated[float, Camera("--forward", metavar="METRES", help="Move it from the middle.")] = 0,
    left_m: Annotated[float, Camera("--left", metavar="METRES", help="Move it from the middle.")] = 0,
    laps: Annotated[float, Driving(help="How often to drive the generated loop.")] = 3,
    speed: Annotated[float, Driving(help="A factor on the route's own speed.")] = 1.0,
    reverse: Annotated[bool, Driving("--reverse", help="Drive the other way round.")] = False,
    weave_m: Annotated[float, Driving("--weave", metavar="METRES", help="Weave beside the route.")] = 0,
    turns: Annotated[float, Driving(metavar="SHARE", help="Time spent in full turns on the spot.")] = 0,
    backing: Annotated[float, Driving(metavar="SHARE", help="Time spent backing up.")] = 0,
    stops: Annotated[float, Driving(metavar="SHARE", help="Time spent in added stops.")] = 0,
    stop_s: Annotated[float, Driving("--stop-length", metavar="SECONDS", help="A stop's usual length.")] = 5,
    wheel_error: Annotated[float, Wheels(metavar="SHARE", help="How much too far the wheels count.")] = 0.015,
    drift_deg_s: Annotated[float, Wheels("--drift", help="Of the wheels' yaw, in degrees a second.")] = 0.15,
    **reading: Any,
) -> None:
    """Record a simulated trip. A robot with an event camera drives through a generated building."""
    from spikeplace import sim
    from spikeplace.mapping.inputs import poses_as_written

    given = {field.name: context.params[field.name] for field in fields(sim.Conditions)}
    conditions = sim.Conditions(**{name: value for name, value in given.items() if value is not None})
    if video:
        if route or conditions != sim.Conditions(sensor=conditions.sensor, seed=seed):
            raise SpikeplaceError(f"{video}: --video takes only --sensor and --seed; leave out the rest")
        with progress("converting", 1) as report:
            log.info("wrote %s", sim.convert_video(video, output, sensor, seed, report).events)
        return
    poses = poses_as_written(route, **reading) if route else None
    with progress("simulating", 1) as report:
        trip = sim.simulate(output, conditions, poses, report)
    log.info("wrote %s and %s", trip.events, trip.poses)
