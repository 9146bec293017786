"""`reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from spikeplace.cli import options as o
from spikeplace.core.errors import SpikeplaceError


def reproduce(
    output: o.Folder,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="The Aachen-Indoor-VPR download, in place of simulated trips."),
    ] = None,
    routes: Annotated[
        Path | None,
        Option(metavar="DIR", help="The paper's routes, trip0.csv to trip2.csv, to simulate along."),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="A miniature, which only shows that it all runs.")] = False,
    world: Annotated[int, Option(min=0, metavar="N", help="Which simulated building.")] = 0,
    only: Annotated[
        list[str] | None,
        Option(metavar="STAGE", help="Run this stage alone, such as trips, gvae16 or report."),
    ] = None,
) -> None:
    """Run the paper's experiments into one report. The same command resumes, or shares the work."""
    from spikeplace.paper.stages import reproduce as run

    results = run(output, data=data, routes=routes, quick=quick, world=world, only=only or ())
    if results["missing"]:
        print(f"Missing: {', '.join(results['missing'])}")
    print(f"Report: {output / 'report.html'}")
    if results["failed"]:
        raise SpikeplaceError(f"{output}: {', '.join(results['failed'])} failed, as said above; run it again")
