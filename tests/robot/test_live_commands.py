"""`localize` on a live stream. The camera is a stand-in, made of the real driver's own types."""

import csv
import io
import signal
import sys
import time
from contextlib import nullcontext
from types import SimpleNamespace

import neuromorphic_drivers as drivers
import numpy as np
import pytest
from neuromorphic_drivers.status import RingStatus, Status

import spikeplace
from spikeplace.io.fixes import COLUMNS, write_fixes

DRIVER_EVENT = np.dtype([("t", "<u8"), ("x", "<u2"), ("y", "<u2"), ("on", "?")])
UNIX_S = 1_800_000_000

YESTERDAY = ",".join(COLUMNS) + "\n1.0\n"


class Device(nullcontext):
    def __init__(self, events, then):
        super().__init__(self)
        self.events, self.then, self.backlog = events, then, True

    def properties(self):
        return drivers.inivation_davis346.Properties()

    def clear_backlog(self, until):
        self.backlog = until > 0

    def __iter__(self):
        stale = [self.events[:1000]] if self.backlog else []
        for part in [*stale, *np.array_split(self.events, 50)]:
            # The driver gives the computer's time of its first USB transfer, and the camera's of its last.
            ring = RingStatus(UNIX_S + part["t"][0] / 1e6, 0, 30, False, int(part["t"][-1]), 0)
            packet = SimpleNamespace(
                polarity_events=part.astype(DRIVER_EVENT), polarity_events_overflow_indices=None
            )
            yield Status(ring.system_time, ring), packet
        while True:
            self.then()
            time.sleep(0.01)
            yield Status(0.0, None), None


@pytest.fixture
def plug_in(monkeypatch, clip):
    return lambda then: monkeypatch.setattr(drivers, "open", lambda **_: Device(np.load(clip), then))


def rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text()))) if path.exists() else []


def test_an_unplugged_camera_leaves_every_fix_on_disk(run, plug_in, site, map_file, clip, tmp_path):
    def unplug():
        raise RuntimeError("NoDevice")

    plug_in(unplug)
    code, _ = run("localize", map_file, "camera", "-o", tmp_path / "f.csv", "--max-wait", "inf")
    assert "camera: has stopped (NoDevice)" in code
    got, expected = rows(tmp_path / "f.csv"), list(site.localize(clip))[:-1]
    assert [(row["t"], row["x"]) for row in got] == [(f"{UNIX_S + f.t:.6f}", f"{f.x:.4f}") for f in expected]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_silent_camera_says_no_signal_until_it_is_interrupted(run, plug_in, map_file, tmp_path, number):
    output, sent, before = tmp_path / "f.csv", [], signal.getsignal(number)

    def interrupt():  # only once rows can be read from the open file
        if not sent and any(row["status"] == "no_signal" for row in rows(output)):
            sent.append(signal.raise_signal(number))

    plug_in(interrupt)
    assert run("localize", map_file, "camera", "-o", output, "--max-wait", "inf") == (0, "")
    assert len(rows(output)) >= 16 and rows(output)[-1]["status"] == "no_signal"
    assert signal.getsignal(number) is before


def test_a_camera_that_gives_nothing_leaves_the_old_file(run, monkeypatch, map_file, tmp_path):
    def refuse(*_, **__):
        raise RuntimeError("no device found")

    (output := tmp_path / "f.csv").write_text(YESTERDAY)
    monkeypatch.setattr(drivers, "open", refuse)
    assert "cannot be opened (no device found)" in run("localize", map_file, "camera", "-o", output)[0]
    monkeypatch.setattr(drivers, "open", lambda **_: Device(None, None))
    monkeypatch.setattr(Device, "__iter__", refuse)
    assert "has stopped" in run("localize", map_file, "camera", "-o", output)[0]
    monkeypatch.setitem(sys.modules, "neuromorphic_drivers", None)
    assert "'.[camera]'" in run("localize", map_file, "camera", "-o", output)[0]
    assert output.read_text() == YESTERDAY


def test_an_offline_failure_leaves_the_old_file(site, clip, tmp_path):
    def fixes():
        yield from site.localize(clip)
        raise spikeplace.SpikeplaceError("damaged")

    (output := tmp_path / "f.csv").write_text(YESTERDAY)
    with pytest.raises(spikeplace.SpikeplaceError):
        write_fixes(fixes(), output)
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == YESTERDAY


def test_a_replay_gives_the_offline_rows_under_a_status_line(run, map_file, clip, monkeypatch):
    offline = run("localize", map_file, clip)
    monkeypatch.setattr(sys, "stderr", terminal := type("Tty", (io.StringIO,), {"isatty": lambda _: True})())
    assert run("localize", map_file, clip, "--realtime", "--max-wait", "inf") == offline
    assert all(word in terminal.getvalue() for word in ("known", "x ", "Mev/s", "latency", "dropped 0"))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("localize MAP CLIP --max-wait 1", "--realtime"),
        ("localize MAP CLIP --realtime --max-wait 0", "--max-wait 0"),
        ("localize MAP camera --odometry wheels.csv", "wheels.csv"),
        ("ros MAP CLIP extra", "extra"),
        ("ros MAP CLIP", "needs rclpy"),
    ],
)
def test_mistakes_are_one_line(run, map_file, clip, monkeypatch, arguments, named):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    code, _ = run(*[{"MAP": map_file, "CLIP": clip}.get(word, word) for word in arguments.split()])
    assert named in code and "\n" not in code


def test_the_camera_gets_its_biases_before_any_event(run, plug_in, monkeypatch, map_file, tmp_path):
    def unplug():
        raise RuntimeError("NoDevice")

    kind, sent = drivers.inivation_davis346, []
    for name, method in {
        "name": lambda _: drivers.Name.INIVATION_DAVIS346,
        "biases_bounds": lambda _: kind.BiasesBounds(onbn=kind.Bounds(0, 2040)),
        "update_configuration": lambda device, given: sent.append((device.backlog, given.biases)),
    }.items():
        monkeypatch.setattr(Device, name, method, raising=False)
    plug_in(unplug)
    (tmp_path / "a.yaml").write_text("biases: {onbn: 1600}")
    run("localize", map_file, "camera", "--biases", tmp_path / "a.yaml")
    assert sent == [(True, kind.Biases(onbn=1600))]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ros a.npy --follow --odometry /odom", "no robot can steer by a recording"),
        ("ros camera --follow", "need the wheels"),
        ("ros camera --to dock", "belong to --follow"),
        ("localize a.npy --biases a.bias", "leave it out"),
        ("localize camera --video a.mp4", "not a live run"),
    ],
)
def test_options_that_do_not_go_together(run, map_file, arguments, message):
    command, *rest = arguments.split()
    assert message in run(command, map_file, *rest)[0]
