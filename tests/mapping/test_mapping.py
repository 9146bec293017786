from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import spikeplace
from spikeplace import SpikeplaceError
from spikeplace.core.poses import Poses
from spikeplace.sim import Conditions, simulate


def known(site, trip):
    return [fix for fix in site.localize(trip.events) if fix.status == "known"]


def test_a_new_building_is_mapped_without_training(site, trips, tmp_path):
    other = site.map(trips["elsewhere"].events, trips["elsewhere"].poses)
    again = simulate(tmp_path, Conditions(world=8, seed=9, room="office", laps=1))
    fixes = known(other, again)
    truth = spikeplace.read_poses(again.poses).xy_at(np.array([fix.t for fix in fixes]))
    assert len(fixes) > 0.9 * spikeplace.read_poses(again.poses).t[-1] / 0.1
    assert np.mean(np.hypot(*(truth - [(fix.x, fix.y) for fix in fixes]).T) < 0.25) > 0.9
    assert not known(other, trips["second"])
    assert other.trained_on == site.trained_on
    assert max(other.index.bytes_per_place, site.index.bytes_per_place) <= 256


def test_appending_keeps_the_old_places_and_names_the_new_room(site, trips):
    both = site.map(trips["elsewhere"].events, trips["elsewhere"].poses, append=True, room="annex")
    count = len(site.places.t)
    assert (both.index.codes[:count] == site.index.codes).all()
    assert (both.places.xy[:count] == site.places.xy).all()
    assert Counter(fix.room for fix in known(both, trips["elsewhere"])).keys() == {"annex"}
    assert Counter(fix.room for fix in known(both, trips["second"])).keys() == {""}
    assert len(known(both, trips["second"])) >= len(known(site, trips["second"])) - 3


def test_without_poses_x_is_seconds_along_the_trip(site, trips):
    taught = site.map(trips["second"].events)
    fixes = known(taught, trips["second"])
    assert len(fixes) > 100
    np.testing.assert_allclose([fix.x for fix in fixes], [fix.t for fix in fixes], atol=0.25)
    with pytest.raises(SpikeplaceError, match="without poses"):
        taught.map(trips["first"].events, trips["first"].poses, append=True)


def test_laps_taught_without_poses_are_still_known(site, trips):
    assert len(known(site.map(trips["first"].events), trips["second"])) > 100


def test_large_coordinates_keep_their_precision(site, trips):
    poses = spikeplace.read_poses(trips["first"].poses)
    near, far = (
        known(site.map(trips["first"].events, Poses(poses.t, poses.xy + origin, poses.yaw)), trips["second"])
        for origin in (0, 5_600_000)
    )
    np.testing.assert_allclose([fix.x - 5_600_000 for fix in far], [fix.x for fix in near], atol=1e-3)


def test_poses_that_miss_the_events_are_refused(site, trips):
    with pytest.raises(SpikeplaceError, match=r"poses\.csv.*only 0 samples"):
        site.map(trips["second"].events, trips["second"].poses, clock_offset=500)


def test_rooms_are_trained_side_by_side_and_keep_their_coordinates(trips):
    near, far = (spikeplace.read_poses(trips[name].poses) for name in ("second", "elsewhere"))
    far = Poses(far.t, far.xy + 200, far.yaw)
    recordings = [trips["second"].events, trips["elsewhere"].events]
    site = spikeplace.train(recordings, [near, far], room=["lab", "hall"], preset="counts")
    assert len(set(site.cells.of(near.xy))) > 4
    assert site.places.xy[site.places.trip == 1].min() > 190


def test_seconds_and_metres_are_not_mixed_up_in_scoring(trips):
    first, second = trips["first"], trips["second"]
    site = spikeplace.train(second.events, preset="counts")
    with pytest.raises(SpikeplaceError, match="seconds"):
        spikeplace.evaluate(site, first.events, first.poses)
    figures = spikeplace.evaluate(site.map(second.events, second.poses), first.events, first.poses)
    assert figures["baselines"]["chance"]["cell_accuracy"] < 0.2


def test_a_recording_is_read_through_only_twice(trips):
    recording, ends = spikeplace.read(trips["second"].events), []

    def packets():
        yield from recording
        ends.append(True)

    site = spikeplace.Site.pretrained(replace(recording, packets=packets), trips["second"].poses, up="z")
    assert site.geometry and site.hot.any()
    assert len(ends) == 2
