"""The figures of an evaluation in words and tables, for the page and for the terminal."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from spikeplace.evaluation.metrics import RECALL_AT, Figures
from spikeplace.reports.page import NONE, Table, number, percent

Row = tuple[str, str, Callable[..., str]]  # its label, its key, and how to write a value
_OF_A_POSE: list[Row] = [
    ("known, over 0.3 m or 10 deg off", "known_and_far_off", percent),
    ("truth in the 95% ellipse", "ellipse_coverage", percent),
    ("heading in its 95% interval", "heading_coverage", percent),
]


def methods(figures: Figures) -> dict[str, Figures]:
    """The evaluated map, then its baselines."""
    name = figures["protocol"]["preset"]["name"]
    return {"this map" if name in figures["baselines"] else name: figures} | figures["baselines"]


def verdict(figures: Figures) -> str:
    protocol = figures["protocol"]
    best, baseline = max(
        (scored["within_tolerance"], name.removesuffix("_single"))
        for name, scored in figures["baselines"].items()
        if name != "chance" and "preset" not in scored
    )
    unit, right, median = protocol["unit"], figures["within_tolerance"], figures["median_error_m"]
    typical = (
        "At least half have no position" if median is None else f"The median error is {number(median, unit)}"
    )
    return (
        f"{percent(right)} of the samples are placed within {protocol['tolerance']:g} {unit}, against"
        f" {percent(best)} for the training-free {baseline} at its best, and"
        f" {percent(figures['baselines']['chance']['within_tolerance'])} by chance. {typical};"
        f" {percent(1 - figures['share_known'])} are refused, and {percent(figures['confidently_wrong'])}"
        f" are confidently wrong.{_ellipse(figures['ellipse_coverage'])}"
    )


def _ellipse(coverage: float | None) -> str:
    if coverage is None:
        return ""
    judgement = ": it is too small" if coverage < 0.9 else ": it is cautious" if coverage > 0.99 else ""
    return f" The 95% ellipse holds the truth for {percent(coverage)} of the known fixes{judgement}."


def limits(figures: Figures) -> str:
    """What a reader must know of a map that measures no pose; or nothing."""
    if not (cause := figures["protocol"]["places_only"]):
        return ""
    return (
        f"This map recognises places only: {cause}. A fix says where along the taught route the robot is,"
        " and not how far beside it."
    )


def headline(figures: Figures) -> Table:
    unit, tolerance = figures["protocol"]["unit"], figures["protocol"]["tolerance"]
    radii = {0.5: "within_0.5m", 0.25: "within_0.25m", 0.1: "within_0.1m"} if unit == "m" else {}
    radii = {tolerance: "within_tolerance"} | radii
    length = partial(number, unit=unit.removesuffix("units of x"))
    rows: list[Row] = [(f"within {radius:g} {unit}", key, percent) for radius, key in radii.items()]
    rows += [
        (f"best match within {tolerance:g} {unit}, known or not", "best_match", _within_tolerance),
        ("median error", "median_error_m", length),
        ("95th percentile", "p95_error_m", length),
        ("known", "share_known", percent),
        ("confidently wrong", "confidently_wrong", percent),
        *(_OF_A_POSE if unit == "m" else _OF_A_POSE[1:2]),
        ("cell accuracy", "cell_accuracy", percent),
    ]
    caption = (
        f"A refused fix is a miss with an infinite error; {NONE} marks a percentile that falls on one."
        " The ellipse and the interval are those of known fixes."
        " The training-free baselines use the same matcher and landmarks, or where marked single one"
        " sample at a time. Those, like the paper and the row of the best match, refuse no scene."
    )
    return _table(rows, methods(figures), caption)


def _within_tolerance(figures: Figures | None) -> str:
    return percent(figures["within_tolerance"] if figures else None)


def details(figures: Figures) -> Table:
    rows: list[Row] = [(f"Recall@{k}", f"recall_at_{k}", percent) for k in RECALL_AT]
    rows += [
        ("recall at 100% precision", "recall_at_100_precision", percent),
        ("median heading error", "heading_error_deg", partial(number, unit="deg")),
        ("time to first fix", "time_to_first_fix_s", partial(number, unit="s")),
        ("matcher's delay", "delay_s", partial(number, unit="s")),
        ("latency", "latency_ms", partial(number, unit="ms")),
        ("bytes a place", "bytes_per_place", number),
        ("cell is that of the", "cells_from", lambda word: word or NONE),
        ("matcher", "matcher", lambda word: word or NONE),
    ]
    caption = (
        "Recall@K ranks the places for single samples, without the matcher. The heading is that"
        " of known fixes. Latency is the median time to bin, encode and match a sample on this computer."
    )
    return _table(rows, methods(figures), caption)


def latent_tables(latents: Figures) -> list[Table]:
    probes, explained, levels = latents["probes"], latents["reconstruction"], latents["separable_levels"]
    rows = [
        [part, *map(percent, probes["accuracy"][part].values()), percent(explained.get(part))]
        for part in probes["accuracy"]
    ]
    caption = (
        "The cell accuracy of fresh linear probes, from the latents' means, from samples of the encoder's own"
        f" distribution, and from means plus unit noise. Each is scored {probes['gap_s']:.2g} s or more from"
        f" all that it was fitted on. The commonest cell holds {percent(probes['commonest_cell'])}, and the"
        f" probes had met the cell of {percent(probes['ceiling'])} of the samples. The last column is the"
        " variance of the event frames that the decoder explains from that part alone; from all latents it"
        f" explains {percent(explained.get('all'))}."
    )
    if not probes["usable"]:
        caption = f"No probe is fitted: that needs a trip that passes its cells more than once. {caption}"
    tables = [Table(["latents", "means", "samples", "unit noise", "frames explained"], rows, caption)]
    if levels:
        caption = "Separable levels: the most cells in which a latent's central 80% of values do not overlap."
        head = ["place latent", *map(str, range(len(levels)))]
        tables.append(Table(head, [["levels", *map(str, levels)]], caption))
    return tables


def as_text(table: Table) -> str:
    rows = [
        [cell.replace("\N{NO-BREAK SPACE}", " ").replace(NONE, "-") for cell in row]
        for row in (table.head, *table.rows)
    ]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)]) for row in rows
    )


def _table(rows: list[Row], columns: Mapping[str, Figures], caption: str) -> Table:
    head = ["", *(re.sub("_single$", " single", name) for name in columns)]
    cells = [
        [label, *(write(figures.get(key)) for figures in columns.values())] for label, key, write in rows
    ]
    return Table(head, cells, caption)
