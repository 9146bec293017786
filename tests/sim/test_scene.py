import numpy as np
import pytest

from spikeplace.io.poses import read_poses
from spikeplace.sim import Conditions
from spikeplace.sim.building import Building
from spikeplace.sim.rooms import ROOMS
from spikeplace.sim.route import plan
from spikeplace.sim.scene import build_scene


def assert_drivable(conditions, xy):
    building = Building.around(xy, conditions)
    assert (building.scale, building.shift) == (1, 0)
    assert len(building.scene.pieces) == len(build_scene(conditions).pieces)


def test_the_aachen_trips_need_no_change_to_the_building(data):
    routes = [read_poses(data / "aachen-routes" / f"trip{k}.csv", rate_hz=100, unit="mm") for k in range(5)]
    xy = np.concatenate([route.xy[::5] for route in routes])
    for world in range(4):
        assert_drivable(Conditions(world=world, moved=world % 2 == 1), xy)


@pytest.mark.parametrize("room", ROOMS)
def test_generated_routes_fit_their_rooms(room):
    conditions = Conditions(room=room, laps=10)
    assert_drivable(conditions, plan(np.random.default_rng(0), conditions, None).xy)


def test_only_the_world_decides_the_building():
    def look(**conditions):
        return np.concatenate(
            [[*f.start, f.texture.sum()] for f in build_scene(Conditions(**conditions)).faces()]
        )

    assert np.array_equal(look(), look(seed=5, dim=True, laps=1))
    assert not np.array_equal(look(), look(world=1))


def test_moving_furniture_moves_a_third_of_it():
    before, after = (build_scene(Conditions(moved=moved)).pieces for moved in (False, True))
    assert sum(a.centre != b.centre for a, b in zip(before, after, strict=True)) == 10
    assert all(np.array_equal(a.size_m, b.size_m) for a, b in zip(before, after, strict=True))


def test_a_partition_across_the_route_is_left_out(caplog):
    scene = build_scene(Conditions())
    through = np.linspace((-0.5, 0), (-0.3, 0), 20)
    assert all(piece is not scene.pieces[0] for piece in scene.cleared(through).pieces)
    assert "block this route" in caplog.text
