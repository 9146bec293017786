"""Maps saved by release 0.1.0 (`f8cccb3`) open and localize.

Each was made by that release from one simulated lap of the office, at a quarter of the DAVIS346's size.
`compact-no-poses` and `paper` have shrunken networks. `trip.npz` is a quarter of another lap, and the
CSV beside each map holds the fixes that the release gave for it, and `poses.csv` its true poses.
"""

import csv
from pathlib import Path

import numpy as np
import pytest

import spikeplace
from spikeplace.core.events import EVENT

FOLDER = Path(__file__).parent / "format1"
NAMES = ["compact", "compact-no-poses", "counts", "counts-no-poses", "paper"]


def released_events():
    columns = np.load(FOLDER / "trip.npz")
    events = np.empty(len(columns["t"]), EVENT)
    for name in EVENT.names:
        events[name] = columns[name]
    return events


def fixes_on(site):
    localizer = spikeplace.Localizer(site)
    return localizer.push(released_events()) + localizer.finish()


@pytest.mark.parametrize("name", NAMES)
def test_it_localizes_as_well_as_in_its_release(name):
    with (FOLDER / f"{name}.csv").open() as file:
        released = [row for row in csv.DictReader(file) if row["status"] == "known"]
    site = spikeplace.Site.load(FOLDER / f"{name}.map")
    known = [fix for fix in fixes_on(site) if fix.status == "known"]
    assert len(known) >= max(len(released) - 3, 30)

    truth = spikeplace.read_poses(FOLDER / "poses.csv")
    posed = spikeplace.Site.load(FOLDER / "counts.map").places

    def errors_m(rows):
        t, x, y = np.array(rows, float).T
        if not site.metric:  # x is a time on the lap, which the map with poses turns into a position
            x, y = (np.interp(x, posed.t, axis) for axis in posed.xy.T)
        return np.hypot(*(truth.xy_at(t) - np.column_stack([x, y])).T)

    now = errors_m([(fix.t, fix.x, fix.y) for fix in known])
    then = errors_m([(row["t"], row["x"], row["y"]) for row in released])
    assert now.max() < max(0.25, then.max() + 0.02)
    assert np.median(now) < np.median(then) + 0.02


@pytest.mark.parametrize("name", NAMES)
def test_it_is_whole_after_saving_again(name, tmp_path):
    site = spikeplace.Site.load(FOLDER / f"{name}.map")
    site.save(tmp_path / "again.map")
    again = spikeplace.Site.load(tmp_path / "again.map")
    assert again.weights.keys() == site.weights.keys()
    assert repr(fixes_on(again)) == repr(fixes_on(site))
