import csv
import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import spikeplace
from spikeplace import SpikeplaceError
from spikeplace.core.site import MappedTrip


@pytest.fixture(scope="module")
def rooms(site, trips):
    """Two trips of one room, and one of another."""
    return site.map([t.events for t in trips.values()], [t.poses for t in trips.values()], room=["", "", "b"])


def test_a_name_is_saved_and_reaches_the_fixes(run, map_file, trips, clip, tmp_path):
    path = shutil.copy(map_file, tmp_path / "a.map")
    x, y = spikeplace.read_poses(trips["second"].poses).xy_at(np.array([7.0]))[0]
    assert run("edit", path, "--name", f"+Küche, 1={x},{y}", "--name", "dock=0.5s", "-o", path)[0] == 0
    _, dock = json.loads(run("info", path, "--json")[1])["names"]
    np.testing.assert_allclose(
        (dock["x"], dock["y"]), spikeplace.read_poses(trips["first"].poses).xy[0], atol=0.03
    )
    assert "'+Küche, 1" in {
        row["near"] for row in csv.DictReader(io.StringIO(run("localize", path, clip)[1]))
    }
    assert run("edit", path, "--name", "dock=", "-o", path)[0] == 0
    assert [place.name for place in spikeplace.Site.load(path).names] == ["+Küche, 1"]


def test_seconds_count_from_the_start_of_that_trip(rooms, trips):
    dated = replace(
        rooms,
        places=rooms.places._replace(t=rooms.places.t + 1.8e9),
        trips=tuple(MappedTrip(*trip[:3], *map(tuple, np.add(trip[3:], 1.8e9))) for trip in rooms.trips),
    )
    _, room, *xy = dated.edit({"desk": "3:6.5s"}).names[0]
    assert room == "b"
    np.testing.assert_allclose(
        xy, spikeplace.read_poses(trips["elsewhere"].poses).xy_at(np.array([6.5]))[0], atol=0.02
    )
    assert rooms.edit({"desk": "b:0.9,0"}).names[0].room == "b"
    late = rooms.places.t > 5  # as if its beginning had only repeated another trip
    with pytest.raises(SpikeplaceError, match="no places then"):
        replace(rooms, places=rooms.places._make(part[late] for part in rooms.places)).edit({"desk": "3s"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to change"),
        (["--name", "dock"], "dock=X,Y"),
        (["--name", "=1s"], "is no name"),
        (["--name", "dock=42"], "is not a place"),
        (["--name", "dock=nan,0"], "is not a place"),
        (["--name", "dock=999s"], "trip 1 lasts"),
        (["--name", "dock=50,0"], "from the mapped route"),
        (["--name", "dock=0.9,0"], "several rooms"),
        (["--name", "dock="], "no place has this name"),
        (["--drop-trip", "0"], "give 1 to 3"),
        (["--drop-trip", "1", "--drop-trip", "2", "--drop-trip", "3"], "no place would be left"),
        (["--name", "desk=3:5s", "--drop-trip", "3"], "--name desk="),
    ],
)
def test_a_mistake_leaves_the_map_alone(run, rooms, tmp_path, arguments, message):
    rooms.save(path := tmp_path / "a.map")
    before = path.read_bytes()
    assert message in run("edit", path, *arguments, "-o", path)[0]
    assert path.read_bytes() == before


@pytest.mark.parametrize("dropped", [(1, 3), (2, 3)])
def test_the_trip_that_is_left_is_still_measured(rooms, clip, tmp_path, dropped):
    rooms.edit(drop_trip=dropped).save(tmp_path / "a.map")
    left, index = spikeplace.Site.load(tmp_path / "a.map"), 2 - dropped[0]
    own = rooms.places.trip == index
    assert left.trips == rooms.trips[index : index + 1] and not len(left.landmarks_in("b"))
    np.testing.assert_array_equal(left.places.xy, rooms.places.xy[own])
    np.testing.assert_array_equal(left.index.codes, rooms.index.codes[own])
    assert np.isfinite([fix.offset for fix in left.localize(clip)][5:-1]).all()


def test_info_lists_and_draws_each_trip(run, rooms, tmp_path):
    rooms.edit({"$dock": "4s"}).save(path := tmp_path / "a.map")
    listed = json.loads(run("info", path, "--json", "--picture", tmp_path / "a.svg")[1])["trips"]
    assert [(trip["number"], trip["room"]) for trip in listed] == [(1, ""), (2, ""), (3, "b")]
    drawn, text = (tmp_path / "a.svg").read_text(), run("info", path)[1]
    assert "$dock" in drawn and all(trip["name"] in drawn and trip["name"] in text for trip in listed)
    with pytest.raises(SpikeplaceError, match="no trip '1'"):
        rooms.edit(drop_trip="1")
