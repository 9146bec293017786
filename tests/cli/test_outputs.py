"""An output replaces only an empty file, or one of its own kind that spikeplace wrote."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from safetensors.numpy import save_file

import spikeplace
from spikeplace.core.events import EVENT
from spikeplace.core.files import updating
from spikeplace.reports.page import Page, Picture, Section, write_page

RELEASED = Path(__file__).parents[1] / "released" / "format1"
TRUTH = "# timestamp tx ty tz qx qy qz qw\n0.050000 1.0000 2.0000 0 0 0 0.000000 1.000000\n"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RELEASED / "compact.map", "site.map")
    shutil.copy(RELEASED / "poses.csv", "route.csv")
    columns = np.load(RELEASED / "trip.npz")
    np.save("clip.npy", np.rec.fromarrays([columns[name] for name in EVENT.names], EVENT))
    return tmp_path


def users_own(path):
    """A file such as a user would have under this name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.suffix:
        case ".png" | ".jpg" | ".svg" | ".pdf":
            Figure((1, 1)).savefig(path)
        case ".npy":
            np.save(path, np.zeros((9, 4)))
        case ".map":
            save_file({"weight": np.zeros(3)}, path, {"format": "pt"})
        case suffix:
            texts = {".tum": TRUTH, ".csv": "t,x,y,yaw\n0,1,2,0\n", ".json": '{\n  "light": "dim"\n}\n'}
            path.write_text(texts.get(suffix, "mine"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("map site.map clip.npy -o {}", "lap1.npy"),
        ("map site.map clip.npy -o {}", "weights.map"),
        ("train clip.npy -o {}", "lap1.npy"),
        ("localize site.map clip.npy -o {}", "bag/x.db3"),
        ("localize site.map clip.npy -o {}", "trip/poses.csv"),
        ("localize site.map clip.npy -o {}", "truth.tum"),
        ("localize site.map clip.npy --realtime -o {}", "truth.tum"),
        *(("export site.map --int8 -o {}", f"mine.{suffix}") for suffix in ("nir", "onnx", "map")),
        *(("info route.csv --picture {}", f"mine.{suffix}") for suffix in ("png", "jpg", "svg", "pdf")),
        *(("evaluate site.map clip.npy --poses route.csv -o .", n) for n in ("report.html", "metrics.json")),
        *(("demo -o .", name) for name in ("demo.map", "routes.png", "report.html", "metrics.json")),
        *(("reproduce --quick --only report -o .", name) for name in ("report.html", "results.json")),
        ("reproduce --quick --only trips -o .", "trips/trip0/key"),
        ("reproduce --quick --only samples -o .", "stages/samples/result.json"),
        *(("simulate --laps 0.01 -o .", name) for name in ("conditions.json", "frames/1.png", "lens.yaml")),
    ],
)
def test_a_users_own_file_is_kept(run, here, caplog, command, name):
    users_own(Path(name))
    before = contents(here)
    message, _ = run(*command.format(name).split())
    assert message.startswith("error: ") and "\n" not in message and name in message + caplog.text
    assert before.items() <= contents(here).items()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("map site.map clip.npy -o", "other.map"),
        *(("localize site.map clip.npy -o", name) for name in ("fixes.csv", "fixes.tum")),
        *(("export site.map --int8 -o", f"net.{suffix}") for suffix in ("nir", "onnx", "map")),
        *(("info route.csv --picture", f"route.{suffix}") for suffix in ("png", "jpg", "svg", "PDF")),
    ],
)
def test_an_empty_file_and_then_our_own_is_replaced(run, here, command, name):
    Path(name).touch()
    assert run(*command.split(), name)[0] == 0
    first = Path(name).stat()
    assert run(*command.split(), name)[0] == 0
    assert first.st_size and Path(name).stat().st_ino != first.st_ino


def test_what_the_first_release_wrote_is_replaced_only_by_its_own_kind(run, here):
    shutil.copy(RELEASED / "counts.map", "old")
    shutil.copy(RELEASED / "counts.csv", "old.csv")
    assert "is not a CSV of fixes" in run("localize", "site.map", "clip.npy", "-o", "old")[0]
    assert "is not a map" in run("map", "site.map", "clip.npy", "-o", "old.csv")[0]
    assert run("localize", "site.map", "clip.npy", "-o", "old.csv")[0] == 0
    assert run("map", "site.map", "clip.npy", "-o", "old")[0] == 0


@pytest.mark.parametrize("name", ["poses.csv", "lens.yaml", "events.npy", "frames/mine.png"])
def test_a_users_file_in_a_simulated_trip_is_kept(run, tmp_path, name):
    command = ("simulate", "--laps=0.01", "--sensor=48x36", "--frames", "-o", tmp_path)
    assert run(*command)[0] == 0
    users_own(tmp_path / name)
    before = contents(tmp_path)
    assert name in run(*command)[0] and contents(tmp_path) == before


def page_of(*names):
    pictures = [Picture(name, Figure((1, 1)), "") for name in names]
    return Page("", "", [], "", [Section("", pictures=pictures)], {"Made by": "spikeplace 0"})


def test_a_report_takes_its_old_pictures_away_and_leaves_a_users(tmp_path):
    write_page(tmp_path, page_of("route", "stale", "unmarked", "edited"))
    figures = tmp_path / "figures"
    Figure((4.8, 1)).savefig(figures / "unmarked.png", dpi=160)  # as the first release drew them
    shutil.copy(figures / "route.png", figures / "route-before.png")
    Image.new("RGB", (9, 9)).save(figures / "edited.png")
    users_own(figures / "mine.png")
    write_page(tmp_path, page_of("route"))
    assert {path.stem for path in figures.iterdir()} == {"route", "route-before", "edited", "mine"}
    before = contents(tmp_path)
    with pytest.raises(spikeplace.SpikeplaceError, match=r"mine\.png"):
        write_page(tmp_path, page_of("errors", "mine"))
    assert contents(tmp_path) == before


def test_two_appends_at_once_keep_both_trips(run, here):
    assert run("map", "site.map", "clip.npy", "--room=first", "-o", "both.map")[0] == 0
    Path("link.map").symlink_to("both.map")
    command = [sys.executable, "-m", "spikeplace", "map", "both.map", "clip.npy", "--append"]
    with updating("both.map"):  # both have started before either may go on
        appends = [
            subprocess.Popen([*command, f"--room={name}", "-o", name], stderr=subprocess.PIPE, text=True)
            for name in ("both.map", "link.map")
        ]
        assert all("waiting" in process.stderr.readline() for process in appends)
    assert all(process.communicate() and process.returncode == 0 for process in appends)
    assert {trip.room for trip in spikeplace.Site.load("both.map").trips} == {"first", "both.map", "link.map"}


@pytest.mark.parametrize(
    ("header", "cause"), [("t,x,y", "in metres it would drive at 400 m/s"), ("n,x,y", "has no time column")]
)
def test_evaluate_advises_no_option_that_odometry_does_not_get(here, header, cause):
    t = np.arange(100) / 10
    np.savetxt("wheels.csv", np.c_[t, 400 * t, 0 * t], delimiter=",", header=header, comments="")
    with pytest.raises(
        spikeplace.SpikeplaceError, match=f"wheels.csv: {cause}; .* save the odometry"
    ) as raised:
        spikeplace.evaluate("site.map", "clip.npy", "route.csv", odometry="wheels.csv")
    assert "--pose-" not in str(raised.value)
