"""`evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import spikeplace
from spikeplace.cli import options as o


@o.reads()
def evaluate(
    site: o.MapFile,
    recording: o.Rec,
    output: o.Folder,
    poses: Annotated[
        Path | None, Option(metavar="FILE", help="The true poses. Without them, it reports losses and jumps.")
    ] = None,
    compare: Annotated[
        list[Path] | None,
        Option(metavar="MAP", help="Another map of the same route, to score in the same report."),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(
            metavar="METRES",
            help="The largest error that counts as right: 0.5, or more where places are far apart.",
        ),
    ] = None,
    room: Annotated[
        str | None, Option(metavar="NAME", help="Which of the map's rooms the poses are of.")
    ] = None,
    matcher: o.Matcher = None,
    sequence: o.SequenceLength = None,
    odometry: Annotated[
        Path | None, Option(metavar="FILE", help="A pose file of wheel odometry, in any frame.")
    ] = None,
    **reading: Any,
) -> None:
    """Score a map on another trip. The report also shows chance, and methods that need no training."""
    from spikeplace.reports import consistency
    from spikeplace.reports.scores import as_text, headline, limits

    figures = spikeplace.evaluate(
        site,
        recording,
        poses,
        output,
        compare=compare or (),
        tolerance=tolerance,
        matcher=matcher,
        sequence=sequence,
        odometry=odometry,
        room=room,
        **reading,
    )
    table = headline(figures) if poses else consistency.headline(figures)
    parts = as_text(table), limits(figures), f"Report: {output / 'report.html'}"
    print(*filter(None, parts), sep="\n\n")
