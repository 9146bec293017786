"""The node between a real rclpy publisher and subscriber. `make test-ros` builds their environment."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

VENV = os.environ.get("SPIKEPLACE_ROS_VENV")
pytestmark = pytest.mark.skipif(not VENV, reason="run `make test-ros`")

PEER = Path(__file__).with_name("ros_peer.py")
NODE = """
from spikeplace.cli import main
from spikeplace.robot import topics
topics.ARRAY_TYPES += ("std_msgs/Header",)  # see ros_peer.py
main()
"""
NAMESPACE = ["--", "--ros-args", "-r", "__ns:=/robot"]
PATIENCE_S = 180


@pytest.fixture
def start(tmp_path):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("ROS would reach the network from here: run `make test-ros`")
    # Shared memory would cross the namespace's border.
    environment = os.environ | {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4", "ROS_HOME": str(tmp_path)}
    with ExitStack() as stack:

        def start(*arguments):
            command = [Path(VENV, "bin", "python"), *map(str, arguments)]
            process = subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def check(peer, fixes):
    statuses, poses = json.loads(peer.communicate(timeout=PATIENCE_S)[0])
    assert statuses[: len(fixes)] == [[round(fix.t * 1e6), fix.status] for fix in fixes]
    known = [fix for fix in fixes if fix.status == "known"]
    assert 100 < len(known) < len(fixes)
    assert [t for t, *_ in poses] == [t for t, status in statuses if status == "known"]
    for (_, frame, (x, y, yaw, *covariance)), fix in zip(poses, known, strict=False):
        assert (frame, x, y, yaw) == ("map", *(pytest.approx(v, abs=1e-5) for v in (fix.x, fix.y, fix.yaw)))
        covariance = np.reshape(covariance, (6, 6))
        np.testing.assert_allclose(covariance[:2, :2], fix.covariance, atol=1e-6)
        assert np.linalg.eigvalsh(covariance).min() > 0 and covariance[5, 5] >= fix.var_yaw - 1e-6
    return statuses


def test_a_replayed_trip_gives_the_fixes_of_localize(start, site, map_file, trips):
    fixes = list(site.localize(trips["second"].events))
    peer = start(PEER, len(fixes))
    peer.stdout.readline()
    node = start("-m", "spikeplace", "ros", map_file, trips["second"].events, "--max-wait", "inf", *NAMESPACE)
    assert node.wait(PATIENCE_S) == 0
    assert len(check(peer, fixes)) == len(fixes)


def test_topics_of_events_and_odometry_give_them_too_and_then_no_signal(start, site, map_file, trips):
    trip = trips["second"]
    fixes = list(site.localize(trip.events, odometry=trip.poses, clock_offset=0))
    peer = start(PEER, len(fixes) + 10, trip.events, trip.poses)
    peer.stdout.readline()
    node = start(
        "-c", NODE, "ros", map_file, "topic:/events", "--odometry", "/odom", "--max-wait", "inf", *NAMESPACE
    )
    assert check(peer, fixes)[-1][1] == "no_signal"
    node.send_signal(signal.SIGINT)
    assert node.wait(PATIENCE_S) == 0


def test_ctrl_c_ends_the_wait_for_a_topic_without_a_traceback(start, map_file, capfd):
    node, said = start("-m", "spikeplace", "ros", map_file, "topic:/events"), ""
    while "waiting for events on /events" not in said and node.poll() is None:
        time.sleep(0.1)
        said += capfd.readouterr().err
    node.send_signal(signal.SIGINT)
    assert node.wait(PATIENCE_S) == 130
    assert "Traceback" not in said + capfd.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["topic:/spikeplace/pose"], "carries geometry_msgs/PoseWithCovarianceStamped"),
        (["topic:no spaces"], "no spaces: ROS refuses it"),
        (["topic:/events", "--", "--ros-args", "--nonsense"], "--nonsense: ROS refuses it"),
    ],
)
def test_mistakes_are_one_line(start, map_file, capfd, arguments, named):
    assert start("-m", "spikeplace", "ros", map_file, *arguments).wait(PATIENCE_S) == 1
    assert named in capfd.readouterr().err.splitlines()[-1]
