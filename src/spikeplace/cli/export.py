"""`export`."""

import json
import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import spikeplace
from spikeplace.cli import options as o
from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError

log = logging.getLogger(__name__)

KINDS = {".nir": outputs.NIR, ".onnx": outputs.ONNX, ".map": outputs.MAP}


@o.reads(o.EVENTS)
def export(
    site: o.MapFile,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help="A .nir, a .onnx, or with --int8 a .map with the rounded weights.",
        ),
    ] = None,
    int8: Annotated[bool, Option("--int8", help="Round the weights to 8 bits.")] = False,
    layers: Annotated[
        int | None, Option(metavar="N", help="End a NIR graph at the spikes of this layer.")
    ] = None,
    measure: Annotated[
        Path | None, Option(metavar="REC", help="Count spikes and synaptic operations on a recording.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the report as JSON.")] = False,
    **reading: Any,
) -> None:
    """Write the spiking encoder as NIR or ONNX. It also reports what that would ask of a chip."""
    from spikeplace.export.chip_fit import as_text, chip_report
    from spikeplace.export.layers import layers_of, quantised, require_integrate
    from spikeplace.export.nir_graph import write_nir
    from spikeplace.export.onnx_graph import write_onnx
    from spikeplace.io.streams import blaming
    from spikeplace.mapping.inputs import open_recording

    kind = output.suffix.lower() if output else None
    if kind not in (None, *KINDS) or (kind == ".map" and not int8):
        raise SpikeplaceError(f"{output}: give a name that ends in .nir or .onnx, or with --int8 in .map")
    if layers is not None and kind != ".nir":
        raise SpikeplaceError("--layers belongs to a NIR graph; give -o a name that ends in .nir")
    if output:
        o.check_output(output, KINDS[output.suffix.lower()], [site, measure])
    loaded = spikeplace.Site.load(site)
    with blaming(site):
        layers_of(loaded, int8)
        for wanted, given in {"NIR": kind == ".nir", "--measure": measure}.items():
            if given:
                require_integrate(loaded, wanted)
    recording = open_recording(measure, loaded, **reading) if measure else None
    report = chip_report(loaded, recording, int8)
    if output:
        if kind == ".nir":
            write_nir(loaded, output, int8, layers)
        elif kind == ".onnx":
            write_onnx(quantised(loaded) if int8 else loaded, output)
        else:
            quantised(loaded).save(output)
        log.info("wrote %s", output)
    print(json.dumps(report, indent=2) if as_json else as_text(report))
