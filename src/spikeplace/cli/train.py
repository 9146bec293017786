"""`train` and `map`."""

import logging
import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import spikeplace
from spikeplace.cli import options as o
from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.files import remove_own, updating
from spikeplace.core.presets import PRESETS

if TYPE_CHECKING:
    from spikeplace.mapping.site import Site

log = logging.getLogger(__name__)

Output = Annotated[Path, Option("-o", "--output", metavar="MAP", help="The map to write.")]
Odometry = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Wheel odometry of each recording, in place of --poses. It may drift."),
]


@o.reads()
def train(
    recordings: o.Recs,
    output: Output,
    poses: o.PoseFiles = None,
    odometry: Odometry = None,
    preset: Annotated[
        str,
        Option(
            metavar="NAME",
            help=f"One of {', '.join(PRESETS)}. The first is for a robot, the rest for comparison.",
        ),
    ] = "compact",
    place_latents: Annotated[
        int | None,
        Option(metavar="N", help="For studying the VAE: 16 (the default), 8, 4, or 0 for no guides."),
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="How long to train; by default as the preset says.")
    ] = None,
    cells: Annotated[
        str | None,
        Option(metavar="CxR", help="For studying the VAE: the grid that its guides learn; 4x4 by default."),
    ] = None,
    bounds: Annotated[
        str | None,
        Option(metavar="X0,Y0,X1,Y1", help="The corners of that grid; by default it spans the poses."),
    ] = None,
    room: o.Rooms = None,
    seed: o.Seed = 0,
    **reading: Any,
) -> None:
    """Learn a model from some trips, and map them. After a kill, the same command resumes."""
    o.check_output(output, outputs.MAP, [*recordings, *(poses or []), *(odometry or [])])
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    site = spikeplace.train(
        recordings,
        poses,
        odometry=odometry,
        preset=preset,
        place_latents=place_latents,
        epochs=epochs,
        cells=o.numbers(cells, "--cells", "4x4", int),
        bounds=o.numbers(bounds, "--bounds", "x0,y0,x1,y1", float),
        room=room,
        seed=seed,
        checkpoint=checkpoint,
        **reading,
    )
    if os.environ.get("RANK", "0") == "0":  # torchrun's other processes hold the same map
        _save(site, output)
        remove_own(checkpoint, outputs.CHECKPOINT)


@o.reads()
def map_trips(
    site: Annotated[
        Path, Argument(metavar="MAP", help="A map, or `pretrained` for the encoder that we ship.")
    ],
    recordings: o.Recs,
    output: Output,
    poses: o.PoseFiles = None,
    odometry: Odometry = None,
    append: Annotated[
        bool, Option("--append", help="Refresh the map with these trips, and extend it.")
    ] = False,
    room: o.Rooms = None,
    **reading: Any,
) -> None:
    """Map trips without training. The encoder is the pretrained one, or another map's."""
    o.check_output(
        output, outputs.MAP, [*recordings, *(poses or []), *(odometry or []), None if append else site]
    )
    if site == Path("pretrained") and not site.is_file():
        if append:
            raise SpikeplaceError("pretrained: has no places to keep; leave out --append, or name a map")
        _save(spikeplace.Site.pretrained(recordings, poses, odometry=odometry, room=room, **reading), output)
        return
    with updating(output) if o.is_same(output, site) else nullcontext():
        _save(
            spikeplace.Site.load(site).map(
                recordings, poses, odometry=odometry, append=append, room=room, **reading
            ),
            output,
        )


def _save(site: Site, output: Path) -> None:
    site.save(output)
    log.info("wrote %s: %d places", output, len(site.places.t))
