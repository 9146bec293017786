import csv
import io
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import spikeplace
from spikeplace.cli import options
from spikeplace.core.events import EVENT
from spikeplace.io.fixes import COLUMNS
from spikeplace.mapping.inputs import Options


def test_simulate_train_map_and_localize(run, trips, tmp_path):
    trip, site, both = tmp_path / "trip", tmp_path / "site.map", tmp_path / "both.map"
    assert run("simulate", "-o", trip, "--room=office", "--world=3", "--laps=0.5")[0] == 0
    assert (
        run("train", trip / "events.npy", "--poses", trip / "poses.csv", "--preset=counts", "-o", site)[0]
        == 0
    )
    other = trips["second"]
    assert (
        run("map", site, other.events, "--poses", other.poses, "--append", "--room", "=1+1", "-o", both)[0]
        == 0
    )

    code, text = run("localize", both, other.events)
    rows = list(csv.DictReader(io.StringIO(text)))
    assert code == 0
    assert text.startswith("t,x,y,yaw,status,confidence,")
    assert [row["t"] for row in rows[:2]] == ["0.050000", "0.150000"]
    assert {row["room"] for row in rows if row["status"] == "known"} == {"'=1+1"}
    assert run("localize", both, other.events, "-o", tmp_path / "fixes.csv") == (0, "")
    assert (tmp_path / "fixes.csv").read_text() == text


def test_tum_output_reads_back_as_the_known_fixes(run, site, map_file, trips, tmp_path):
    run("localize", map_file, trips["second"].events, "-o", tmp_path / "fixes.tum")
    poses = spikeplace.read_poses(tmp_path / "fixes.tum")
    known = [(f.t, f.x, f.y, f.yaw) for f in site.localize(trips["second"].events) if f.status == "known"]
    np.testing.assert_allclose(np.column_stack([poses.t, poses.xy, poses.yaw]), known, atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("train missing.npy", "missing.npy"),
        ("train empty.aedat4", "empty.aedat4"),
        ("train site.map", "site.map"),
        ("train REC --poses empty.aedat4", "empty.aedat4"),
        ("train REC --poses late.csv", "late.csv"),
        ("train REC --poses late.csv --poses late.csv", "--poses"),
        ("train REC --preset best", "best"),
        ("train REC --cells 4", "--cells"),
        ("train REC --place-latents 5", "--place-latents"),
        ("localize cut.map REC", "cut.map"),
        ("localize missing.map REC", "missing.map"),
        ("localize site.map empty.aedat4", "empty.aedat4"),
        ("localize site.map none.npy", "none.npy"),
        ("localize site.map none.npy --realtime", "none.npy"),
        ("train REC --bounds 100,100,101,101", "--bounds"),
        ("localize site.map REC --sensor 64x64", "64"),
        ("map REC REC", "events.npy"),
    ],
)
def test_bad_input_gets_one_line_and_harms_nothing(
    run, map_file, trips, tmp_path, monkeypatch, arguments, named
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(map_file, "site.map")
    (tmp_path / "cut.map").write_bytes(map_file.read_bytes()[:-9])
    (tmp_path / "empty.aedat4").touch()
    np.save("none.npy", np.empty(0, EVENT))
    (tmp_path / "late.csv").write_text("t,x,y\n" + "".join(f"{900 + k},{k},0\n" for k in range(9)))
    precious = map_file.read_bytes() if arguments.startswith(("train", "map")) else ",".join(COLUMNS).encode()
    (tmp_path / "out").write_bytes(precious)
    before = sorted(tmp_path.iterdir())
    message, _ = run(
        *(trips["second"].events if word == "REC" else word for word in arguments.split()), "-o", "out"
    )
    assert message.startswith("error: ")
    assert named in message
    assert "\n" not in message
    assert (tmp_path / "out").read_bytes() == precious
    assert sorted(tmp_path.iterdir()) == before


def test_an_input_is_never_overwritten(run, map_file, trips):
    assert "also an input" in run("localize", map_file, trips["second"].events, "-o", map_file)[0]
    assert "also an input" in run("map", map_file, trips["second"].events, "-o", map_file)[0]


def test_the_version_is_that_of_the_package(run):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert run("--version") == (0, f"spikeplace {project['version']}\n")


def test_the_command_line_has_the_reading_options_of_python():
    assert (
        options.EVENTS | options.LENS | options.POSES | options.CLOCK
    ).keys() == Options.__annotations__.keys()
