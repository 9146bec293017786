"""`simulate`."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from spikeplace.cli import options as o
from spikeplace.core.progress import progress

log = logging.getLogger(__name__)


@o.reads(o.POSES)
def simulate(
    output: o.Folder,
    route: Annotated[
        Path | None, Option("--route", "--poses", help="A pose file to drive, in place of a loop.")
    ] = None,
    world: Annotated[int, Option(min=0, help="Which building.")] = 0,
    seed: Annotated[int, Option(min=0, help="Which trip in it: the laps' wander, vibration and noise.")] = 0,
    room: Annotated[
        Literal["arena", "office", "passage", "hall"], Option(help="The kind of room.")
    ] = "arena",
    laps: Annotated[float, Option(help="Of the generated loop.")] = 3,
    speed: Annotated[float, Option(help="Relative to the route's own.")] = 1.0,
    reverse: Annotated[bool, Option("--reverse", help="Drive the other way round.")] = False,
    dim: Annotated[bool, Option("--dim", help="Dim light: slower pixels and more noise.")] = False,
    moved: Annotated[bool, Option("--moved", help="Move the furniture.")] = False,
    lens: Annotated[Literal["fisheye", "narrow"], Option(help="2.5 mm or 12 mm.")] = "fisheye",
    frames: Annotated[bool, Option("--frames", help="Also write grey frames.")] = False,
    **reading: Any,
) -> None:
    """Drive a simulated DAVIS346 through a generated building, and write its events and poses."""
    from spikeplace import sim
    from spikeplace.mapping.inputs import poses_as_written

    conditions = sim.Conditions(
        world=world,
        seed=seed,
        dim=dim,
        moved=moved,
        speed=speed,
        lens=lens,
        reverse=reverse,
        laps=laps,
        frames=frames,
        room=room,
    )
    poses = poses_as_written(route, **reading) if route else None
    with progress("simulating", 1) as report:
        trip = sim.simulate(output, conditions, poses, report)
    log.info("wrote %s and %s", trip.events, trip.poses)
