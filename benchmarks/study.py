"""The paper's experiments on simulated events, with the paper's own figures as the targets."""

from collections.abc import Sequence

import numpy as np

from benchmarks import inputs
from benchmarks.measure import Spread, heading, row, targets
from spikeplace.paper.comparison import PUBLISHED, Stages, runs, table_1
from spikeplace.paper.plan import MIXED, REPEATED
from spikeplace.paper.stages import reproduce

FOLDER = inputs.FOLDER / "study"


def stages(only: Sequence[str] = ()) -> Stages:
    """Their results. Each stage is run once, and kept."""
    routes = inputs.DATA / "aachen-routes"
    return reproduce(FOLDER, routes=routes if routes.exists() else None, world=inputs.WORLD, only=only)[
        "stages"
    ]


def beside_the_paper(done: Stages, name: str) -> list[tuple[str, Spread, str, float]]:
    """Rows for `targets`: the mean and the range of the seeds."""
    each, rows = runs(done, name, MIXED if name == "gvae16-v" else "trip1"), []
    columns = {"cell_accuracy": "cells", "within_0.5m": "within 0.5 m"}
    for (key, what), published in zip(columns.items(), PUBLISHED[name][2:], strict=True):
        shares = 100 * np.array([figures[key] for figures in each])
        spread = Spread(shares.mean(), shares.min(), shares.max())
        rows.append((f"{done[name]['label']}, % {what}", spread, "at least", float(published.rstrip("%"))))
    return rows


def main() -> None:
    done = stages()
    table = table_1(done, simulated=True)
    heading("The paper's Table 1, on simulated events", *table.head[:5])
    for cells in table.rows:
        row(*cells[:5])
    targets(line for name in REPEATED for line in beside_the_paper(done, name))
