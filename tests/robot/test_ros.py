"""The node between a real rclpy publisher and subscriber. `make test-ros` builds their environment."""

import json
import os
import select
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import spikeplace

PEER, NODE = Path(__file__).with_name("ros_peer.py"), Path(__file__).with_name("ros_node.py")
NAMESPACE = ["--", "--ros-args", "-r", "__ns:=/robot"]
SIMULATED_TIME = [*NAMESPACE, "-p", "use_sim_time:=true"]
TOPICS = ["topic:/events", "--odometry", "/odom"]
PATIENCE_S = 300  # for a process that hangs


@pytest.fixture(scope="module")
def python():
    """The command for ROS's Python. ROS announces itself to the whole network, so it gets only loopback."""
    venv = os.environ.get("SPIKEPLACE_ROS_VENV") or pytest.fail("run `make test-ros`")
    holding = ["unshare", "--map-root-user", "--net", "sh", "-c", "ip link set lo up && echo up && exec cat"]
    with subprocess.Popen(holding, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == "up\n"
        inside = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
        command = [*inside, Path(venv, "bin", "python")]
        links = subprocess.check_output([*command, "-c", "import socket; print(socket.if_nameindex())"])
        assert links == b"[(1, 'lo')]\n"
        yield command


@pytest.fixture
def start(python, tmp_path):
    # Shared memory would cross the namespace's border.
    environment = os.environ | {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4", "ROS_HOME": str(tmp_path)}
    with ExitStack() as stack:
        # A job in a script's background ignores Ctrl-C, and would pass that on to the node.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))

        def start(*arguments, stdin=None):
            command = [*python, *map(str, arguments)]
            process = subprocess.Popen(
                command, env=environment, text=True, stdin=stdin, stdout=subprocess.PIPE
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def next_line(process):
    assert select.select([process.stdout], [], [], PATIENCE_S)[0], "the peer says nothing"
    return process.stdout.readline()


def wait_until_said(node, capfd, words):
    said = ""
    while words not in said:
        assert node.poll() is None, said
        time.sleep(0.1)
        said += capfd.readouterr().err
    return said


def check(peer, fixes):
    statuses, poses, others = json.loads(peer.communicate(timeout=PATIENCE_S)[0])
    assert statuses[: len(fixes)] == [[round(fix.t * 1e6), fix.status] for fix in fixes]
    known = [fix for fix in fixes if fix.status == "known"]
    assert 100 < len(known) < len(fixes)
    assert [t for t, *_ in poses] == [t for t, status in statuses if status == "known"]
    for (_, frame, (x, y, yaw, *covariance)), fix in zip(poses, known, strict=False):
        assert (frame, x, y, yaw) == ("map", *(pytest.approx(v, abs=1e-5) for v in (fix.x, fix.y, fix.yaw)))
        covariance = np.reshape(covariance, (6, 6))
        np.testing.assert_allclose(covariance[:2, :2], fix.covariance, atol=1e-6)
        assert np.linalg.eigvalsh(covariance).min() > 0 and covariance[5, 5] >= fix.var_yaw - 1e-6
    return statuses, others


def test_a_replayed_trip_gives_the_fixes_of_localize(start, site, map_file, trips, capfd):
    fixes = list(site.localize(trips["second"].events))
    peer = start(PEER, len(fixes), stdin=subprocess.PIPE)
    next_line(peer)
    node = start("-m", "spikeplace", "ros", map_file, trips["second"].events, "--max-wait", "inf", *NAMESPACE)
    wait_until_said(node, capfd, "for a subscriber")
    time.sleep(2)  # as when ROS is slow to find the peer
    print(file=peer.stdin, flush=True)
    assert node.wait(PATIENCE_S) == 0
    statuses, others = check(peer, fixes)
    assert len(statuses) == len(fixes) and not others["tf"] and not others["cmd_vel"]


def test_topics_give_them_too_with_the_route_the_transform_and_commands(start, site, map_file, trips, capfd):
    trip = trips["second"]
    localizer = spikeplace.Localizer(site, odometry=trip.odometry)
    localizer.hint(50, 0, 0)
    fixes = [fix for packet in spikeplace.read(trip.events) for fix in localizer.push(packet)]
    node = start(NODE, "ros", map_file, *TOPICS, "--tf", "--follow", "--speed", "0.2", *SIMULATED_TIME)
    peer = start(PEER, len(fixes) + 30, trip.events, trip.odometry, stdin=node.stdout)
    statuses, others = check(peer, fixes)
    assert statuses[-1][1] == "no_signal"
    node.send_signal(signal.SIGINT)
    assert node.wait(PATIENCE_S) == 0
    said = capfd.readouterr().err
    assert said.count("initialpose is not used") == said.count("looking near x 50.00") == 1

    frame, route = others["route"]
    assert frame == "map" and route[0] == route[-1] and len(route) > 20
    assert KDTree(site.places.xy).query(route)[0].max() < 0.15
    stamps_us, *frames, x, y, yaw = map(np.array, zip(*others["tf"], strict=True))
    assert set(zip(*frames, strict=True)) == {("map", "wheels")} and stamps_us[-1] > statuses[-1][0]
    wheels, truth = (
        spikeplace.read_poses(path).at(stamps_us / 1e6 - 0.5) for path in (trip.odometry, trip.poses)
    )
    on_map = x + 1j * y + wheels[:, :2] @ [1, 1j] * np.exp(1j * yaw)
    assert np.median(np.abs(on_map - truth[:, :2] @ [1, 1j])) < 0.03
    seen, speed, turn = np.transpose(others["cmd_vel"])
    stalled = seen > len(fixes) + 10
    assert speed.max() == 0.2 and np.median(turn[speed > 0.1]) > 0  # the route turns left
    assert stalled.any() and not speed[stalled].any() and not turn[stalled].any()


def test_the_last_command_is_to_stand_still(start, map_file, trips):
    node = start(NODE, "ros", map_file, *TOPICS, "--follow", *SIMULATED_TIME)
    peer = start(PEER, 0, trips["second"].events, trips["second"].odometry, stdin=node.stdout)
    assert next_line(peer) == "moving\n"  # the clock now stands, so only the exit can stop it
    node.send_signal(signal.SIGTERM)
    assert node.wait(PATIENCE_S) == 0
    *_, before, last = json.loads(peer.communicate(timeout=PATIENCE_S)[0])[2]["cmd_vel"]
    assert before[1] > 0 and last[1:] == [0, 0]


def test_a_failure_on_the_nodes_own_thread_ends_it(start, map_file, trips, capfd):
    broken = (
        f"import runpy, spikeplace.robot.driving.pilot as p; del p.Pilot.command; runpy.run_path('{NODE}')"
    )
    node = start("-c", broken, "ros", map_file, *TOPICS, "--follow", *SIMULATED_TIME)
    start(PEER, 0, trips["second"].events, trips["second"].odometry, stdin=node.stdout)
    assert node.wait(PATIENCE_S) == 1 and "no attribute 'command'" in capfd.readouterr().err


def test_ctrl_c_ends_the_wait_for_a_topic_without_a_traceback(start, map_file, capfd):
    node = start("-m", "spikeplace", "ros", map_file, "topic:/events")
    said = wait_until_said(node, capfd, "waiting for events on /events")
    node.send_signal(signal.SIGINT)
    assert node.wait(PATIENCE_S) == 130
    assert "Traceback" not in said + capfd.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["topic:/spikeplace/pose"], "carries geometry_msgs/PoseWithCovarianceStamped"),
        (["topic:no spaces"], "no spaces: ROS refuses it"),
        (["topic:/events", "--", "--ros-args", "--nonsense"], "--nonsense: ROS refuses it"),
        ([*TOPICS, "--follow", "--to", "dock"], "has no place 'dock'"),
    ],
)
def test_mistakes_are_one_line(start, map_file, capfd, arguments, named):
    assert start("-m", "spikeplace", "ros", map_file, *arguments).wait(PATIENCE_S) == 1
    assert named in capfd.readouterr().err.splitlines()[-1]
