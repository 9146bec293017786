"""`spikeplace.evaluate`: the scores of a map on a trip, and their report."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.files import PathLike, as_path, check_output
from spikeplace.core.settings import MatcherName
from spikeplace.evaluation.consistency import check
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.probes import embed
from spikeplace.evaluation.scoring import Scores, SiteLike, score
from spikeplace.evaluation.trial import Trial, unit_of
from spikeplace.mapping.inputs import Options, PosesLike, RecordingLike
from spikeplace.reports import consistency, diagnosis, plots, scores
from spikeplace.reports.drawing import cell_colours, style
from spikeplace.reports.page import PAGE, Page, Picture, Section, write_json, write_page

if TYPE_CHECKING:
    from spikeplace.evaluation.latents import Latents

METRICS = "metrics.json"
MIN_DRAWN = 10  # samples that show a scene


def evaluate(
    site: SiteLike,
    recording: RecordingLike,
    poses: PosesLike | None = None,
    output: PathLike | None = None,
    *,
    compare: Sequence[SiteLike] = (),
    tolerance: float | None = None,
    matcher: MatcherName | None = None,
    sequence: int | None = None,
    odometry: PosesLike | None = None,
    room: str | None = None,
    **options: Unpack[Options],
) -> Figures:
    """The content of `metrics.json`. With `output`, that folder gets it, `report.html` and the figures.

    A fix is right within `tolerance` of the truth, and in `room`. The maps in `compare` use their own
    matcher unless one is given. The options for reading poses do not apply to `odometry`.
    Without `poses`, it reports what needs no truth, and those options do apply.
    """
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise SpikeplaceError(f"--tolerance {tolerance} is not a distance; give a number above 0")
    if poses is None and (compare or room is not None):
        raise SpikeplaceError("--compare and --room belong to --poses; add it, or leave them out")
    if output is not None:
        check_report(output := as_path(output, "a folder to write"))
    if poses is None:
        checked = check(
            site,
            recording,
            tolerance=tolerance,
            matcher=matcher,
            sequence=sequence,
            odometry=odometry,
            **options,
        )
        if output is not None:
            with style():
                _write(
                    output,
                    checked.figures,
                    consistency.verdict(checked.figures),
                    consistency.sections(checked),
                )
        return checked.figures
    scored = score(
        site,
        recording,
        poses,
        compare=compare,
        tolerance=tolerance,
        matcher=matcher,
        sequence=sequence,
        odometry=odometry,
        room=room,
        **options,
    )
    if output is not None:
        write_report(output, scored)
    return scored.figures


def check_report(folder: Path) -> None:
    check_output(folder / PAGE, outputs.REPORT)
    check_output(folder / METRICS, outputs.METRICS)


def write_report(folder: Path, scored: Scores) -> None:
    results, trial, counts, latents = scored
    with style():
        route = Picture("route", diagnosis.route(trial), "The true route, coloured by the error of each fix.")
        sections = [
            Section("", scores.limits(results), [scores.headline(results)], [route, *_landmarks(trial)]),
            _errors(results, trial, counts),
            _failures(trial),
            _places(trial, latents),
            *([_latents(trial, latents)] if latents else []),
        ]
        _write(folder, results, scores.verdict(results), sections)


def _write(folder: Path, results: Figures, verdict: str, sections: list[Section]) -> None:
    protocol = results["protocol"]
    data = "Simulated data" if protocol["simulated"] else "Recorded data"
    title = f"{protocol['map']} on {'/'.join(Path(protocol['recording']).parts[-2:])}"
    samples, places = protocol["samples_scored"], protocol["places"]
    subtitle = f"{data}: {samples:,} samples scored, against {places:,} mapped places."
    write_page(folder, Page(title, subtitle, results["warnings"], verdict, sections, _facts(protocol)))
    write_json(folder / METRICS, outputs.METRICS, results)


def _landmarks(trial: Trial) -> list[Picture]:
    if not trial.site.geometry:
        return []
    figure = plots.landmarks(trial.site.landmarks_in(trial.room), trial.site.places.xy[trial.in_room])
    caption = (
        "The landmarks whose range is well measured, from above, around the mapped route. Walls and"
        " furniture should show as thin outlines; smears point to poor poses or a wrong lens."
    )
    return [Picture("landmarks", figure, caption)]


def _errors(results: Figures, trial: Trial, counts: Trial) -> Section:
    methods = scores.methods(results)
    errors = {next(iter(methods)): trial.errors, "counts": counts.errors}
    curves = {
        name: (curve["recall"], curve["precision"])
        for name, method in methods.items()
        if (curve := method.get("precision_recall"))
    }
    pictures = [
        Picture(
            "errors",
            plots.histogram(errors, trial.tolerance, unit_of(trial.site)),
            "The dotted line is the tolerance; none is a refused fix, or one in another room.",
        ),
        Picture(
            "precision-recall",
            plots.curves(curves, "recall", "precision"),
            "Accepting ever less confident fixes. Recall is a share of all scored samples.",
        ),
    ]
    return Section("Errors", tables=[scores.details(results)], pictures=pictures)


def _failures(trial: Trial) -> Section:
    whose = "excitation guide" if trial.guided else "fix"
    pictures = [
        Picture(
            "failures",
            diagnosis.failures(trial),
            "The worst samples, the place that each was matched to, and the mapped place nearest to its true"
            " position, as the edges of their event counts.",
        ),
        Picture("confusion", diagnosis.confusion(trial), f"The cell of the {whose}, for each true cell."),
    ]
    rows, similarities = trial.noted(trial.replay.notes.similarities.items)
    if len(rows) >= MIN_DRAWN:
        caption = "Each sample against the map. A bright line is a stretch that both trips share."
        pictures.append(Picture("similarity", diagnosis.similarity(trial, rows, similarities), caption))
    return Section("Where it fails", pictures=pictures)


def _places(trial: Trial, latents: Latents | None) -> Section:
    arena = plots.arena(trial.cells, trial.truth, unit_of(trial.site))
    pictures = [Picture("cells", arena, "The cells. Their colours are those of the figures that follow.")]
    rows, codes = trial.noted(trial.replay.notes.codes.items)
    if len(rows) >= MIN_DRAWN:
        vectors = {"codes": codes}
        if latents:
            means = latents.means[latents.rows.searchsorted(rows)]
            vectors = {f"{name} latents": means[:, part] for name, part in latents.parts.items()}
        colours = cell_colours(trial.cells)[trial.true_cells[rows]]
        for name, values in vectors.items():
            caption = (
                f"t-SNE of {name if name.startswith('all') else f'the {name}'}, for {len(rows)} samples."
            )
            figure = plots.embedding(embed(values), colours)
            pictures.append(Picture(f"tsne-{name.split()[0]}", figure, caption))
    return Section("Places in the latent space", pictures=pictures)


def _latents(trial: Trial, latents: Latents) -> Section:
    pictures = []
    if place := latents.parts.get("excitation"):
        colours = cell_colours(trial.cells)[trial.true_cells[latents.rows]]
        figure = plots.activity(trial.elapsed_s[latents.rows], latents.means[:, place], colours)
        pictures.append(
            Picture("activity", figure, "The place latents along the trip. Stripes are the true cells.")
        )
    if latents.frames:
        caption = (
            "Event frames (ON red, OFF blue, both mauve), and their reconstructions from all latents and from"
            " each part with the other held at its mean."
        )
        pictures.append(Picture("reconstructions", plots.event_frames(latents.frames), caption))
    return Section("What the latents hold", tables=scores.latent_tables(latents.figures), pictures=pictures)


def _facts(protocol: Figures) -> dict[str, str]:
    return {
        "Map": f"{protocol['map']}, preset {protocol['preset']['name']}",
        "Mapped trips": ", ".join(protocol["mapped_trips"]),
        "Recording": protocol["recording"],
        "Scored": f"{protocol['samples_scored']:,} of {protocol['samples']:,}: {protocol['scored']}",
        **(_facts_of_poses(protocol) if protocol["poses"] else {}),
        "Odometry": "given to the filter" if protocol["odometry"] else "none",
        "Made by": f"spikeplace {protocol['spikeplace']}; metrics.json has every figure and setting",
    }


def _facts_of_poses(protocol: Figures) -> dict[str, str]:
    return {
        "Poses": protocol["poses"],
        **({"Room": protocol["room"]} if protocol["room"] else {}),
        "Cell accuracy": protocol["cell_accuracy"],
        "Clock": f"{protocol['clock_offset_s']:.3f} s added to the poses' times: {protocol['clock']}",
        "True heading": protocol["true_heading"],
        "Chance": "the exact expectation of answering with any mapped place",
    }
