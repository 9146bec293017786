"""The report of the paper's experiments, from whichever stages are finished."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from spikeplace.core.cells import AACHEN_BOUNDS, Cells
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.trial import PAPER_TOLERANCE_M
from spikeplace.paper import comparison
from spikeplace.paper.comparison import Stages
from spikeplace.paper.measure import Drawn
from spikeplace.paper.rooms import LEARNT
from spikeplace.reports import plots
from spikeplace.reports.drawing import cell_colours, style
from spikeplace.reports.page import Page, Picture, Section, Table, write_page

CELLS = Cells(AACHEN_BOUNDS)
COLOURS = cell_colours(CELLS)
GUIDED = ("gvae16", "gvae8", "gvae4")


def write_report(folder: Path, results: Figures, drawn: Mapping[str, Drawn]) -> None:
    stages, missing, warnings = results["stages"], results["missing"], []
    if results["quick"]:
        warnings.append("A miniature, with shrunken networks and one epoch: its figures mean nothing.")
    if missing:
        warnings.append(f"Incomplete: {', '.join(missing)} missing. The last table says why.")
    data = "The published Aachen-Indoor-VPR recordings."
    if results["simulated"]:
        data = (
            f"Simulated events in building {results['world']}, along the {results['routes']} routes."
            " These figures do not reproduce the paper's, which are of real recordings."
        )
    with style():
        sections = [
            Section("Table 1", tables=[comparison.table_1(stages, results["simulated"])]),
            Section("The data", pictures=_data(drawn.get("samples", {}))),
            Section("The latent space", pictures=_embeddings(stages, drawn)),
            Section(
                "What the latents hold", tables=[comparison.probes(stages)], pictures=_errors(stages, drawn)
            ),
            Section("Unseen rooms", tables=[comparison.rooms(stages)], pictures=_rooms(stages, drawn)),
            Section("Dim light, never trained on", tables=[_dim(stages)]),
            _curve(
                "Do longer sequences help?", "sequence", comparison.by_sequence(stages), "compact, on trip 1."
            ),
            _curve(
                "Do more cells help?",
                "cells",
                comparison.by_cells(stages),
                "compact, guided by cells alone and not by position, matching sequences of five on trip 1.",
            ),
            Section("The narrow 12 mm lens", tables=[_narrow(stages)]),
            Section("Missing", tables=[Table(["stage", "why"], list(missing.items()))]),
        ]
        sections = [section._replace(tables=[t for t in section.tables if t.rows]) for section in sections]
        shown = [section for section in sections if section.tables or section.pictures]
        facts = {
            "Trips": "trip 0 trains, trip 1 tests, and trip 2 is dim",
            "gVAE16-v": "alternate samples of trips 0 and 2 train and test it, so each test sample has a"
            " training sample 100 ms away",
            "Scored": "samples taken in motion",
            "Made by": f"spikeplace {results['spikeplace']}; results.json has every figure and setting",
        }
        write_page(folder, Page("The paper's experiments", data, warnings, _verdict(stages), shown, facts))


def _verdict(stages: Stages) -> str:
    shares = [
        f"{stage['label']} {comparison.over_seeds(comparison.runs(stages, name, 'trip1'), 'within_0.5m')}"
        for name in (*GUIDED, "compact", "counts")
        if (stage := stages.get(name))
    ]
    return f"Trained on trip 0, within 0.5 m on trip 1: {', '.join(shares) or 'no result yet'}."


def _data(drawn: Drawn) -> list[Picture]:
    if not drawn:
        return []
    lights = {"normal": "trip0", "dim": "trip2"}
    titles = {"frame": "camera frame", "events": "events", "sample": "preprocessed"}
    rows = {
        light: [drawn.get(f"{trip}_{kind}", np.ones((1, 1, 3))) for kind in titles]
        for light, trip in lights.items()
        if f"{trip}_events" in drawn
    }
    return [
        Picture("figure-2", plots.arena(CELLS, drawn["route"], "m"), "Figure 2. The cells, and trip 0."),
        Picture(
            "figure-3",
            plots.picture_grid(rows, list(titles.values())),
            "Figure 3. One place in both lights, with ON events red and OFF events blue.",
        ),
    ]


def _embeddings(stages: Stages, drawn: Mapping[str, Drawn]) -> list[Picture]:
    wanted = [(5, "ugvae", "all"), (5, "gvae16-v", "excitation"), (5, "gvae16-v", "inhibition")]
    wanted += [(6, name, "excitation") for name in GUIDED]
    return [
        Picture(
            f"figure-{number}-{name}-{part}",
            plots.embedding(points, COLOURS[drawn[name]["tsne_cells"]]),
            f"Figure {number}. t-SNE of {stages[name]['label']}: {part} latents, coloured by cell.",
        )
        for number, name, part in wanted
        if (points := drawn.get(name, {}).get(f"tsne_{part}")) is not None
    ]


def _errors(stages: Stages, drawn: Mapping[str, Drawn]) -> list[Picture]:
    pictures = []
    if errors := {stages[n]["label"]: drawn[n]["errors"] for n in (*GUIDED, "gvae16-v") if n in drawn}:
        caption = "Figure 9. The errors of localizing. gVAE16-v shares its trips with its test."
        pictures.append(Picture("figure-9", plots.histogram(errors, PAPER_TOLERANCE_M, "m"), caption))
    if "means" in (four := drawn.get("gvae4", {})):
        figure = plots.activity(four["t"], four["means"][:, :4], COLOURS[four["cells"]])
        caption = "Figure 10. The place latents of gVAE4 along trip 1. Stripes are the true cells."
        pictures.append(Picture("figure-10", figure, caption))
    return pictures


def _rooms(stages: Stages, drawn: Mapping[str, Drawn]) -> list[Picture]:
    pictures = []
    for name, stage in stages.items():
        if "rooms" not in stage:
            continue
        room = drawn[name]["room"]
        for way, of in (("alone", room[room != LEARNT]), ("mixed", room)):
            points = drawn[name][f"rooms_{way}"]
            groups = {label: points[of == number] for number, label in enumerate(stage["rooms"]["rooms"])}
            colours = COLOURS[drawn[name]["room_cells"]][: np.count_nonzero(of == LEARNT)]
            where = "alone" if way == "alone" else "among the learnt places of trip 1"
            figure = plots.embedding(points[of == LEARNT], colours, groups)
            caption = f"Figure 8. t-SNE of {stage['label']}: the unseen rooms {where}."
            pictures.append(Picture(f"figure-8-{name}-{way}", figure, caption))
    return pictures


def _dim(stages: Stages) -> Table:
    tests = {
        f"{label}, {light}": (label.lower(), trip)
        for label in ("gVAE16", "compact", "counts")
        for light, trip in (("normal", "trip1"), ("dim", "trip2"))
    }
    return comparison.conditions(
        stages, tests, "Trained and mapped in normal light alone. * is the cell of the fix."
    )


def _narrow(stages: Stages) -> Table:
    tests = {
        "compact, 2.5 mm": ("compact", "trip1"),
        "compact, 12 mm": ("narrow", "narrow1"),
        "counts, 2.5 mm": ("counts", "trip1"),
        "counts, 12 mm": ("narrow-counts", "narrow1"),
    }
    return comparison.conditions(stages, tests, "Trained on trip 0 and tested on trip 1, with the same lens.")


def _curve(title: str, across: str, lines: dict[str, dict[int, Figures]], text: str) -> Section:
    shares = {
        f"{name}, within {radius} m": (list(line), [point[f"within_{radius}m"] for point in line.values()])
        for name, line in lines.items()
        for radius in (0.5, 0.25)
    }
    if not shares:
        return Section(title)
    caption = "The paper matches place latents alone; the whole code is what compact matches."
    picture = Picture(across, plots.curves(shares, across, "samples", ticks=True), caption)
    return Section(title, text, [comparison.curve(lines, across)], [picture])
