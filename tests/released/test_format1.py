"""Maps saved by release 0.1.0 (`f8cccb3`) open and localize.

Each was made by that release from one simulated lap of the office, at a quarter of the DAVIS346's size.
`compact-no-poses` and `paper` have shrunken networks. `trip.npz` is a quarter of another lap, and the
CSV beside each map holds the fixes that the release gave for it.
"""

import csv
from pathlib import Path

import numpy as np
import pytest

import spikeplace
from spikeplace.core.events import EVENT

FOLDER = Path(__file__).parent / "format1"
NAMES = ["compact", "compact-no-poses", "counts", "counts-no-poses", "paper"]


def fixes_on(site):
    columns = np.load(FOLDER / "trip.npz")
    events = np.empty(len(columns["t"]), EVENT)
    for name in EVENT.names:
        events[name] = columns[name]
    localizer = spikeplace.Localizer(site)
    return localizer.push(events) + localizer.finish()


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_the_fixes_of_its_release(name):
    with (FOLDER / f"{name}.csv").open() as file:
        rows = list(csv.DictReader(file))
    fixes = fixes_on(FOLDER / f"{name}.map")
    assert [fix.status for fix in fixes] == [row["status"] for row in rows]
    known = [(fix, row) for fix, row in zip(fixes, rows, strict=True) if fix.status == "known"]
    assert len(known) > 30
    for fix, row in known:
        assert (fix.x, fix.y, fix.yaw) == pytest.approx([float(row[k]) for k in ("x", "y", "yaw")], abs=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_it_is_whole_after_saving_again(name, tmp_path):
    site = spikeplace.Site.load(FOLDER / f"{name}.map")
    site.save(tmp_path / "again.map")
    again = spikeplace.Site.load(tmp_path / "again.map")
    assert again.weights.keys() == site.weights.keys()
    assert repr(fixes_on(again)) == repr(fixes_on(site))
