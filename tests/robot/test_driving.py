"""The follower's decisions, with exact but late fixes; then the whole of it in the simulator."""

import cmath
import time
from collections import deque
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import spikeplace
from spikeplace.core.site import NamedPlace
from spikeplace.evaluation.driving import Drive, drive
from spikeplace.robot.driving.pilot import Pilot
from spikeplace.runtime.localizer import Sight
from spikeplace.sim import Conditions, Robot
from tests.routes import circle, curve, drawn, path

PERIOD_S = 0.05


class Cart:
    """Its wheels obey 0.15 s late and read 3% long, and its fixes are 0.15 s old."""

    def __init__(self, site, position, yaw, to=None, speed=None, askew=0.0, **limits):
        site = replace(site, names=() if to is None else (NamedPlace("goal", "", to.real, to.imag),))
        self.pilot = Pilot(site, "a.map", None if to is None else "goal", speed, **limits)
        self.position, self.yaw, self.askew, self.steps = complex(position), yaw, askew, 0
        self.rates, self.wheels, self.past = np.zeros(2), 0j, deque(maxlen=4)
        self.sees = self.has_camera = self.has_wheels = True
        self.scene, self.wheels_every, self.wheels_read = False, 1, 1.03

    def run(self, seconds):
        rows = []
        for _ in range(round(seconds / PERIOD_S)):
            command = self.pilot.command()
            self.steps += 1
            self.rates += -np.expm1(-PERIOD_S / 0.15) * (command[:2] - self.rates)
            step = cmath.rect(self.rates[0] * PERIOD_S, self.yaw + self.rates[1] * PERIOD_S / 2)
            self.position, self.wheels = self.position + step, self.wheels + self.wheels_read * step
            self.yaw += self.rates[1] * PERIOD_S
            self._sense(t := self.steps * PERIOD_S)
            rows.append((t, (self.position.real, self.position.imag), *command))
            if command.state == "arrived":
                break
        return Drive._make(map(np.array, zip(*rows, strict=True)))

    def _sense(self, t):
        self.past.append(
            spikeplace.Fix(t, self.position.real, self.position.imag, self.yaw + self.askew, "known", 1)
        )
        if self.has_wheels and self.steps % self.wheels_every == 0:
            self.pilot.push_odometry(t, self.wheels.real, self.wheels.imag, self.yaw)
        if self.has_camera:
            self.pilot.push_time(t)
            moves = np.abs(self.rates).max() > 0.03
            sample = SimpleNamespace(events=1, has_signal=moves and (self.sees or self.scene))
            if self.steps % 2:
                self.pilot.push_fix(
                    self.past[0], Sight(sample, camera=np.zeros(5) if moves and self.sees else None)
                )


def states(run):
    return run.state[np.r_[True, run.state[1:] != run.state[:-1]]].tolist()


@pytest.mark.parametrize(
    ("scale", "speed", "askew"), [(1, None, 0), (1, 0.05, 0), (1, 0.8, 0.05), (8, 2.0, 0)]
)
def test_it_goes_round_a_loop_within_its_limits(site, scale, speed, askew):
    lap = circle(1.05)
    cart = Cart(drawn(site, lap, scale=scale), 2.3 * scale, 1.83, speed=speed, askew=askew, turn=0.7)
    speed = speed or 0.3
    run = cart.run(min(2.3 * 4 * np.pi * scale / speed, 120))
    assert states(run) == ["searching", "following"] and not run.speed[run.state == "searching"].any()
    late = run.t > run.t[-1] / 2
    assert (
        np.abs(np.hypot(*run.xy[late].T) / scale - 2).max() < 0.025 and run.speed[late].min() > 0.95 * speed
    )
    assert run.speed.max() <= speed and np.abs(run.turn).max() <= 0.7
    assert np.abs(np.diff(run.speed)).max() <= 0.5 * PERIOD_S + 1e-9
    assert np.abs(np.diff(run.turn)).max() <= 3 * PERIOD_S + 1e-9


SPUR = np.r_[circle(0.25), path(2j, -4 + 2j)]
BACKED_OUT = np.r_[path(0, 5), path(5, 2) * (1, 1, 0), path(2, 2 + 3j)]
ROUTES = {  # the trips, the start and its yaw, the goal, and where it must end
    "to the end, past corners": ([path(0, 2, 2 + 2j, 2j - 1)], 0.1j, 0, None, 2j - 1),
    "there and back": ([path(0, 3, 0)], 0, 0, None, 0),
    "facing the wrong way": ([path(0, 3)], 1, 3.0, None, 3),
    "a dead end that was backed out of": ([BACKED_OUT], 0, 0, None, 2 + 3j),
    "backing up on the way": ([np.r_[path(0, 3), path(3, 2) * (1, 1, 0), path(2, 5)]], 0, 0, None, 5),
    "across a loop's seam": ([circle(1, widening_m=0.1)], -2j, 0, 2.025j, 2.025j),
    "off a loop onto another trip": ([circle(1.1), SPUR], -2, -1.57, -3.5 + 2j, -3.5 + 2j),
    "over a crossing": ([path(-3, 3), path(-3j, 3j)], -2, 0, 2j, 2j),
    "back along the other trip": ([path(0, 4), path(4 + 0.3j, 0.3j)], 2, 0, 0.5 + 0.3j, 0.5 + 0.3j),
    "beside the line": ([path(0, 4)], 0, 0, 3 + 0.3j, 3 + 0.3j),
    "just behind": ([path(0, 4)], 2, 0, 1.7 + 0.1j, 1.7 + 0.1j),
    "round a square": ([path(0, 2, 2 + 2j, 2j, 0)], 2j, -1.57, 1.0, 1.0),
}


@pytest.mark.parametrize("name", ROUTES)
def test_it_keeps_to_taught_routes_and_stops_at_the_goal(site, name):
    trips, start, yaw, goal, end = ROUTES[name]
    cart = Cart(drawn(site, *trips), start, yaw, to=goal)
    run = cart.run(90)
    assert states(run) == ["searching", "following", "arrived"] and run.speed[-1] == run.turn[-1] == 0
    assert abs(cart.position - end) < (0.05 if goal is None else 0.03)
    assert run.distances_m(np.concatenate(trips)[:, :2]).max() < 0.31


def test_a_figure_of_eight_is_driven_straight_over_its_crossing(site):
    turn = np.linspace(0, 2.1 * np.pi, 2000)
    eight = curve(3 * np.sin(turn) + 1.5j * np.sin(2 * turn))
    run = Cart(drawn(site, eight), 0, 0.8).run(130)
    assert run.distances_m(eight[:, :2]).max() < 0.04 and run.speed[run.t > 5].min() > 0.2
    assert np.count_nonzero(np.diff(run.xy[run.t > 5, 0] > 0)) == run.along_m[-1] // (0.03 * len(eight) / 2.1)


@pytest.mark.parametrize(
    ("start", "goal", "cause"), [(3, 1.0, "no taught route"), (3 + 2j, None, "2.0 m from")]
)
def test_it_does_not_drive_where_it_was_not_taught(site, caplog, start, goal, cause):
    run = Cart(drawn(site, path(0, 5)), start, 0, to=goal).run(20)
    assert states(run) == ["searching", "lost"] and not run.speed.any() and cause in caplog.text


def test_a_short_loss_is_driven_through_and_a_long_one_stops_it(site):
    cart = Cart(drawn(site, circle(1.1)), 2, 1.57)
    cart.run(5)
    cart.sees = False
    short = cart.run(0.6)
    cart.sees = True
    assert short.speed.min() == cart.run(2).speed.min() == 0.3
    cart.sees = False
    long = cart.run(20)
    assert states(long) == ["following", "lost"] and 0.3 < long.along_m[-1] < 0.5
    assert not long.turn[long.t > long.t[0] + 2].any()


@pytest.mark.parametrize("wheels_read", [0, 0.3])
def test_unseen_it_stops_as_soon_on_odometry_that_freezes_or_reads_short(site, wheels_read):
    cart = Cart(drawn(site, path(0, 9)), 0, 0)
    cart.run(5)
    cart.sees, cart.wheels_read = False, wheels_read
    run = cart.run(10)
    assert states(run) == ["following", "lost"] and 0.3 < run.along_m[-1] < 0.5


def test_in_a_strange_place_it_looks_round_once_and_stays(site):
    cart = Cart(drawn(site, circle(1.1)), 2, 1.57)
    cart.sees, cart.scene = False, True
    run = cart.run(60)
    assert states(run) == ["searching", "lost"] and not run.speed.any() and not run.turn[run.t > 20].any()
    assert np.ptp(run.turn.cumsum()) * PERIOD_S > 2 * np.pi


@pytest.mark.parametrize("source", ["has_camera", "has_wheels"])
def test_it_stops_with_either_input_and_goes_on_with_it(site, source):
    cart = Cart(drawn(site, circle(1.1)), 2, 1.57)
    cart.run(5)
    setattr(cart, source, False)
    run = cart.run(10)
    assert states(run) == ["following", "lost"] and run.along_m[-1] < 0.5 and run.turn[-1] == 0
    setattr(cart, source, True)
    assert states(cart.run(5)) == ["lost", "searching", "following"]


def test_it_stops_when_nothing_at_all_is_pushed(site, monkeypatch):
    cart = Cart(drawn(site, circle(1.1)), 2, 1.57)
    cart.run(5)
    assert cart.pilot.command() == cart.pilot.command() and cart.pilot.command().speed == 0.3
    later = time.monotonic() + 0.6
    monkeypatch.setattr(time, "monotonic", lambda: later)
    cart.pilot.push_time(cart.steps * PERIOD_S)  # as an empty packet does
    assert cart.pilot.command() == (0, 0, "lost")


@pytest.mark.parametrize("wheels_every", [4, 20, 10**6])
def test_it_drives_with_slow_odometry_or_none(site, wheels_every):
    cart = Cart(drawn(site, circle(1.1)), 2.2, 1.57, to=-2.0)
    cart.wheels_every = wheels_every
    assert cart.run(40).state[-1] == "arrived" and abs(cart.position + 2) < 0.05


def test_what_cannot_be_driven_is_refused(site, map_file):
    for arguments, message in [
        ((map_file, "dock"), "office.map: has no place 'dock'.*spikeplace edit"),
        ((replace(site, geometry=None, places_only="why"),), r"recognises places only \(why\)"),
        ((site, None, -1), "speed=-1 is no limit"),
    ]:
        with pytest.raises(spikeplace.SpikeplaceError, match=message):
            spikeplace.Follower(*arguments)


def test_a_simulated_robot_drives_to_a_named_place_and_stops_when_covered(site, trips):
    taught, named = spikeplace.read_poses(trips["first"].poses), site.edit({"dock": "11s"})
    conditions = Conditions(world=7, seed=3, room="office", wheel_error=-0.015)
    follower, robot = (
        spikeplace.Follower(named, to="dock", speed=0.3),
        Robot(conditions, 0.6, 0, 1.8, lag_s=0.15),
    )
    first = drive(follower, robot, 5)
    robot.covered = True
    covered = drive(follower, robot, 3)
    robot.covered = False
    last = drive(follower, robot, 15, until=lambda state, _: state == "arrived")
    assert states(first) == ["searching", "following"] and first.distances_m(taught.xy)[-1] < 0.05
    assert covered.state[-1] == "lost" and covered.along_m[-1] < 0.5
    assert last.state[-1] == "arrived" and np.linalg.norm(last.xy[-1] - taught.xy_at(np.array([11.0]))) < 0.05
