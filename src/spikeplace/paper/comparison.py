"""The tables of the paper's experiments, from whichever stages are finished."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from spikeplace.evaluation.metrics import Figures
from spikeplace.paper.plan import GRID_SIDES, MIXED, SEQUENCES, repeats_of
from spikeplace.reports.page import NONE, Table, number, percent

Stages = Mapping[str, Figures]

PUBLISHED = {  # the paper's Table 1, on its real recordings: parameters, feature size, cells, within 0.5 m
    "ugvae": ("4.45M/5.65M", "64", NONE, NONE),
    "gvae16": ("4.45M/5.68M", "16", "89%", "90.0%"),
    "gvae16-v": ("4.45M/5.68M", "16", "89%", "88.1%"),
    "gvae8": ("4.45M/5.68M", "8", "89%", "80.1%"),
    "gvae4": ("4.45M/5.68M", "4", "83%", "77.5%"),
    "stdp": ("0.6M/0.6M", "400", "86%", NONE),
    "netvlad": ("88M/88M", "64", NONE, NONE),
}
ACCURACY = ("cells", "within 0.5 m", "within 0.25 m", "median error")


def runs(stages: Stages, name: str, test: str) -> list[Figures]:
    """A model's figures on one test, for each of its seeds that is finished."""
    tests = (stages[stage]["tests"] for stage in repeats_of(name) if stage in stages)
    return [figures[test] for figures in tests if test in figures]


def over_seeds(each: Sequence[Figures], key: str, text: Callable[[float], str] = percent) -> str:
    values = [figures[key] for figures in each]
    if len(values) == 1 or None in values:
        return text(values[0])
    return f"{text(fmean(values))} ({text(min(values))} to {text(max(values))})"


def table_1(stages: Stages, simulated: bool) -> Table:
    unpublished, rows = (NONE,) * 4, []
    for name in (*PUBLISHED, "spiking-netvlad", "compact", "counts"):
        stage = stages.get(name, {"tests": {}})
        for test in (test for test in stage["tests"] if test != "trip2"):
            label, paper = stage["label"], PUBLISHED.get(name, unpublished)
            if name == "gvae16-v" and test == MIXED:
                label += ", sharing trips with its test"
            elif name == "gvae16-v":
                label, paper = f"{label}, on trip 1", unpublished
            sizes = "/".join(f"{stage[f'parameters_{use}'] / 1e6:.2f}M" for use in ("test", "train"))
            own = _accuracy(*runs(stages, name, test))
            rows.append([label, *own, sizes, f"{stage['code_length']:,}", *paper[2:], *paper[:2]])
    if "counts" in stages:
        test = stages["counts"]["tests"]["trip1"]
        rows.append(["counts single", *_accuracy(test["variants"]["code-1"]), NONE, NONE, *unpublished])
        rows.append(["chance", *_accuracy(test["chance"]), NONE, NONE, *unpublished])
    size = ("parameters, test/train", "feature size")
    head = ["model", *ACCURACY, *size, *(f"published: {column}" for column in (*ACCURACY[:2], *size))]
    caption = (
        f"The first six columns are measured here, on {'simulated' if simulated else 'the published'} events."
        " The published ones are the paper's, on its real recordings. Cells are the guide's answer,"
        " or with * the cell of the fix. compact and counts use the filter, whose refusals are misses; the"
        " others match sequences of five and are scored as in the paper, by the best match, known or not."
        " A model trained with several seeds has their mean, and their range in brackets."
        " ugVAE is trained for one epoch."
    )
    return Table(head, rows, caption)


def probes(stages: Stages) -> Table:
    rows = []
    for stage in stages.values():
        if (latents := stage.get("latents")) and latents["separable_levels"]:
            accuracy, levels = latents["probes"]["accuracy"], latents["separable_levels"]
            shares = [accuracy[part][kind] for part in accuracy for kind in ("means", "samples")]
            explained = [latents["reconstruction"].get(part) for part in ("all", *accuracy)]
            rows.append(
                [stage["label"], *map(percent, shares + explained), f"{min(levels)} to {max(levels)}"]
            )
    head = [
        "model",
        *(f"{part} {kind}" for part in ("excitation", "inhibition") for kind in ("means", "samples")),
    ]
    head += ["frames from all", "from excitation", "from inhibition", "levels a latent"]
    caption = (
        "The cell accuracy of fresh linear probes, scored apart in time from what they were fitted on; the"
        " variance of the event frames that the decoder explains; and the place latents' separable levels."
    )
    return Table(head, rows, caption)


def rooms(stages: Stages) -> Table:
    rows = [
        [
            stage["label"],
            *(f"{percent(found[way])} ({percent(found[f'{way}_chance'])})" for way in ("alone", "mixed")),
            f"{found['auroc']:.3f}",
        ]
        for stage in stages.values()
        if (found := stage.get("rooms"))
    ]
    caption = (
        "How often the code nearest to a sample of an unseen room is of that room, leaving out those close to"
        " it in time; chance is in brackets. The AUROC tells trip 1 from the unseen rooms by each sample's"
        " best similarity to the map."
    )
    return Table(["model", "rooms alone", "among learnt places", "known against unknown"], rows, caption)


def conditions(stages: Stages, tests: Mapping[str, tuple[str, str]], caption: str) -> Table:
    """A row for each (stage, test) that is finished. `counts` also gets one for single samples."""
    rows = []
    for label, (name, trip) in tests.items():
        if each := runs(stages, name, trip):
            rows.append([label, *_accuracy(*each), over_seeds(each, "share_known")])
            if name.endswith("counts"):
                single = each[0]["variants"]["code-1"]
                label = label.replace("counts", "counts single")
                rows.append([label, *_accuracy(single), percent(single["share_known"])])
    return Table(["model", *ACCURACY, "known"], rows, caption)


def by_sequence(stages: Stages) -> dict[str, dict[int, Figures]]:
    if "compact" not in stages:
        return {}
    variants = stages["compact"]["tests"]["trip1"]["variants"]
    ways = {"place latents alone": "latents", "whole code": "code"}
    return {label: {n: variants[f"{way}-{n}"] for n in SEQUENCES} for label, way in ways.items()}


def by_cells(stages: Stages) -> dict[str, dict[int, Figures]]:
    tests = {n * n: stage["tests"]["trip1"] for n in GRID_SIDES if (stage := stages.get(f"cells-{n}x{n}"))}
    ways = {"place latents alone": "latents-5", "whole code": "code-5"}
    return {label: {n: t["variants"][way] for n, t in tests.items()} for label, way in ways.items() if tests}


def curve(lines: dict[str, dict[int, Figures]], across: str) -> Table:
    columns = {"within 0.5 m": "within_0.5m", "0.25 m": "within_0.25m"}
    head = [across, *(f"{name}: {column}" for name in lines for column in columns)]
    rows = [
        [str(n), *(percent(line[n][key]) for line in lines.values() for key in columns.values())]
        for n in next(iter(lines.values()), ())
    ]
    return Table(head, rows)


def _accuracy(*each: Figures) -> list[str]:
    cells = over_seeds(each, "cell_accuracy") + ("" if each[0].get("cells_from") == "guide" else "*")
    shares = (over_seeds(each, key) for key in ("within_0.5m", "within_0.25m"))
    return [cells, *shares, over_seeds(each, "median_error_m", lambda error: number(error, "m"))]
