"""`pretrain`."""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spikeplace.cli import options as o
from spikeplace.core import outputs
from spikeplace.core.files import check_output, remove_own

log = logging.getLogger(__name__)


def pretrain(
    panoramas: Annotated[
        Path, Argument(metavar="DIR", help="A folder of equirectangular pictures, to paint the worlds.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The .safetensors file to write.")],
    rooms: Annotated[
        int | None,
        Option(min=2, metavar="N", help="How many rooms to simulate. Time and memory grow with it."),
    ] = None,
    seed: o.Seed = 0,
) -> None:
    """Make the weights that the package ships. After a kill, the same command resumes."""
    from spikeplace.training.pretraining import recipe

    checkpoint = output.with_name(f"{output.name}.checkpoint")
    check_output(output, outputs.WEIGHTS)
    check_output(checkpoint, outputs.CHECKPOINT)
    weights = recipe.pretrain(panoramas, rooms or recipe.GROUPS, seed, checkpoint)
    if os.environ.get("RANK", "0") == "0":  # torchrun's other processes hold the same weights
        recipe.save(weights, output)
        remove_own(checkpoint, outputs.CHECKPOINT)
        log.info("wrote %s", output)
