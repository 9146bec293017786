"""`edit`."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

import spikeplace
from spikeplace.cli import options as o
from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.files import updating

log = logging.getLogger(__name__)


def edit(
    site: o.MapFile,
    output: Annotated[Path, Option("-o", "--output", metavar="MAP", help="May be the map itself.")],
    name: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=WHERE",
            help="dock=X,Y, or dock=42s into trip 1, or dock=2:42s into trip 2. dock= removes the name.",
        ),
    ] = None,
    drop_trip: Annotated[
        list[int] | None, Option(metavar="N", help="Remove a trip, by the number that `info` gives it.")
    ] = None,
) -> None:
    """Name places on a map, or drop a trip from it."""
    if not name and not drop_trip:
        raise SpikeplaceError(f"{site}: nothing to change; give --name or --drop-trip")
    names = {}
    for given in name or ():
        key, equals, where = given.partition("=")
        if not equals or key in names:
            raise SpikeplaceError(f"--name {given}: give each name once, as {key}=X,Y or {key}=42s")
        names[key] = where
    o.check_output(output, outputs.MAP)
    with updating(output) if o.is_same(output, site) else nullcontext():
        loaded = spikeplace.Site.load(site)
        try:
            edited = loaded.edit(names, drop_trip=drop_trip or ())
        except SpikeplaceError as error:
            raise SpikeplaceError(f"{site}: {error}") from None
        edited.save(output)
    for place in edited.names:
        log.info("%s is at %.3f, %.3f%s", place.name, place.x, place.y, place.room and f" in {place.room}")
    log.info("wrote %s: %d places, trips: %d", output, len(edited.places.t), len(edited.trips))
