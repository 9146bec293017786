"""The install without torch. `make test-robot` builds it."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest


def on_the_robot(program, *arguments):
    venv = os.environ.get("SPIKEPLACE_ROBOT_VENV") or pytest.fail("run `make test-robot`")
    return subprocess.run([Path(venv, "bin", program), *arguments], capture_output=True, text=True)


def test_a_wheel_holds_every_file_of_the_package(tmp_path):
    source = Path(__file__).parents[2] / "src"
    subprocess.run(
        [sys.executable, "-m", "uv", "build", "-q", "--wheel", "-o", tmp_path, source.parent], check=True
    )
    files = {path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts}
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {source / name for name in wheel.namelist() if name.startswith("spikeplace/")} == files


def test_it_has_no_torch():
    assert "No module named 'torch'" in on_the_robot("python", "-c", "import torch").stderr


@pytest.mark.parametrize("flags", [[], ["--realtime", "--max-wait", "inf"]])
def test_it_localizes_as_the_full_install_does(run, map_file, clip, flags):
    result = on_the_robot("spikeplace", "localize", map_file, clip, *flags)
    assert (result.returncode, result.stdout) == run("localize", map_file, clip), result.stderr
    assert ",known," in result.stdout


@pytest.mark.parametrize("pretrained", [False, True])
def test_it_maps_another_building(map_file, trips, tmp_path, pretrained):
    model, trip, other = "pretrained" if pretrained else map_file, trips["elsewhere"], tmp_path / "other.map"
    result = on_the_robot("spikeplace", "map", model, trip.events, "--poses", trip.poses, "-o", other)
    assert result.returncode == 0, result.stderr
    assert on_the_robot("spikeplace", "localize", other, trip.events).stdout.count(",known,") > 100
