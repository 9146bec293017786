import json
import shutil

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

import spikeplace
from spikeplace.cli import main
from spikeplace.core.cells import AACHEN_BOUNDS, Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.presets import PRESETS
from spikeplace.mapping.trips import in_motion
from spikeplace.paper import sources, stages
from spikeplace.paper.comparison import table_1
from spikeplace.paper.plan import repeats_of
from spikeplace.paper.stages import reproduce
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import windows
from spikeplace.runtime.kernels.sparse import dense


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    with pytest.raises(SystemExit, match="0"):
        main(["reproduce", "-o", str(folder), "--quick"])
    return folder


@pytest.fixture
def copy(quick, tmp_path):
    shutil.copytree(quick / "stages", tmp_path / "stages")
    (tmp_path / "trips").symlink_to(quick / "trips")
    return tmp_path


def test_the_miniature_runs_every_experiment(quick):
    results = json.loads((quick / "results.json").read_text(), parse_constant=pytest.fail)
    done, page = results["stages"], (quick / "report.html").read_text()
    assert list(results["missing"]) == ["netvlad"]
    assert [done[name]["code_length"] for name in ("ugvae", "gvae16", "gvae8", "gvae4")] == [64, 16, 8, 4]
    assert [test["seen_trip"] for test in done["gvae16-v"]["tests"].values()] == [True, False]
    assert done["cells-8x8"]["preset"]["schedule"]["position_weight"] == 0
    assert len(done["spiking-netvlad"]["rooms"]["rooms"]) == 3
    assert (
        done["counts"]["tests"]["trip2"]["within_0.5m"]
        > done["counts"]["tests"]["trip2"]["chance"]["within_0.5m"]
    )
    numbers = {path.stem.split("-")[1] for path in (quick / "figures").glob("figure-*")}
    assert numbers == {"2", "3", "5", "6", "8", "9", "10"}
    for words in (
        "Simulated events",
        "miniature",
        "published: cells",
        "sharing trips",
        "12 mm",
        "more cells",
    ):
        assert words in page


def test_a_row_gives_the_mean_and_range_of_its_seeds(quick):
    done = json.loads((quick / "results.json").read_text())["stages"]
    maps = [(quick / done[name]["map"]).read_bytes() for name in repeats_of("gvae16")]
    assert len(set(maps)) == 3
    for name, share in zip(repeats_of("gvae16"), (0.8, 0.9, 0.4), strict=True):
        done[name]["tests"]["trip1"]["within_0.5m"] = share
    [row] = [row for row in table_1(done, simulated=True).rows if row[0] == "gVAE16"]
    assert row[2] == "70.0% (40.0% to 90.0%)"


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(stages, "write_report", lambda *_: None)


def test_it_resumes_without_training_again(copy, monkeypatch, no_report):
    before = reproduce(copy, quick=True, only=["report"])
    (copy / "stages" / "gvae4" / "result.json").unlink()
    assert reproduce(copy, quick=True, only=["report"])["missing"]["gvae4"] == "not run yet"
    monkeypatch.setattr(stages, "train_on", pytest.fail)
    with FileLock(copy / "locks" / "gvae4"):  # as another process would hold it
        assert "gvae4" in reproduce(copy, quick=True)["missing"]
    after = reproduce(copy, quick=True)
    assert after["stages"].pop("gvae4")["latents"] == before["stages"].pop("gvae4")["latents"]
    assert after == before


@pytest.mark.parametrize("changed", [{"world": 1, "quick": True}, {"quick": False}])
def test_results_of_other_settings_are_not_reported(copy, changed):
    assert reproduce(copy, only=["report"], **changed)["stages"] == {}
    assert "Incomplete" in (copy / "report.html").read_text()


def test_a_failed_stage_spares_the_others(copy, no_report):
    for name in ("gvae8", "counts"):
        (copy / "stages" / name / "result.json").unlink()
    next((copy / "stages" / "gvae8").glob("*.map")).write_text("damaged")
    results = reproduce(copy, quick=True)
    assert results["failed"] == ["gvae8"] and "counts" in results["stages"]


def test_the_halves_deal_out_each_sample_once_with_its_own_pose(quick):
    trips = [sources.Simulated(quick / "trips" / name, None).open(False) for name in ("trip0", "trip2")]

    def samples(trip, only_moving):
        cut = [*windows(trip.recording, 100_000)]
        t = np.array([window.start_us + 50_000 for window in cut]) / 1e6
        rows = zip(cut, trip.poses.xy_at(t), in_motion(trip.poses, t) | (not only_moving), strict=True)
        return {int((window.data["t"] - window.start_us).sum()): xy for window, xy, kept in rows if kept}

    whole = samples(trips[0], True) | samples(trips[1], True)
    first, second = (samples(half, False) for half in sources.halves(trips))
    assert not first.keys() & second.keys() and 0 <= len(first) - len(second) <= 2
    assert (first | second).keys() == whole.keys()
    np.testing.assert_allclose([(first | second)[key] for key in whole], [*whole.values()])


def publish(trip, folder, count, with_poses):
    """Write a simulated trip as its authors would, in half precision to spare the disk."""
    recording, poses = spikeplace.read(trip), spikeplace.read_poses(trip / "poses.csv")
    binner = Binner(binning := PRESETS["paper"].binning, recording.sensor)
    for part in ("wide", "frames"):
        (folder / part).mkdir(parents=True)
    for index, window in enumerate([*windows(recording, 100_000)][10 : 10 + count]):
        sample = binner(window)
        label = Cells(AACHEN_BOUNDS).of(poses.xy_at(np.array([sample.t])))[0]
        data = dense([sample.entries], binning)[0].transpose(0, 3, 1, 2).astype(np.float16)
        np.save(folder / "wide" / f"sample_{index}.npy", {"data": data, "label": str(label)})
        frame = Image.open(trip / "frames" / f"{window.start_us + 50_000:012d}.png")
        frame.save(folder / "frames" / f"label_{label}_timestamp_{17 * 10**14 + window.start_us}.png")
    if with_poses:
        np.savetxt(folder / "poses.csv", 1000 * poses.xy, delimiter=",", header="X,Y", comments="")


def test_it_runs_on_the_published_layout(quick, tmp_path):
    data = tmp_path / "data"
    for name, trip in {"trip0": "trip0", "trip1": "trip1", "hall": "hall", "passageway": "passage"}.items():
        arena = name.startswith("trip")
        publish(quick / "trips" / trip, data / name, 28 if arena else 8, arena)
    results = reproduce(tmp_path, data=data, quick=True, only=["samples", "compact", "stdp"])
    shutil.rmtree(data)
    compact = results["stages"]["compact"]
    assert not results["simulated"] and list(results["stages"]) == ["samples", "compact", "stdp"]
    assert compact["tests"]["trip1"]["recall_at_1"] > 0.8
    assert compact["rooms"]["rooms"] == ["hall", "passageway"]
    assert results["missing"]["gvae16-v"] == "needs the samples of trip2"


def test_a_dim_trip_without_poses_is_left_out(tmp_path, caplog):
    for name in ("trip0", "trip1", "trip2", "hall"):
        (tmp_path / name / "wide").mkdir(parents=True)
    for name in ("trip0", "trip1"):
        (tmp_path / name / "poses.csv").touch()
    assert list(sources.published(tmp_path)) == ["trip0", "trip1", "hall"]
    assert "poses.csv is missing" in caplog.text


def test_it_drives_the_real_routes(data, tmp_path):
    made = sources.simulated(tmp_path, data / "aachen-routes", 0, quick=False)
    assert [made[f"trip{n}"].conditions.dim for n in range(3)] == [False, False, True]
    assert len({source.key for source in made.values()}) == len(made)
    reproduce(tmp_path, routes=data / "aachen-routes", quick=True, only=["samples"])
    driven = spikeplace.read_poses(tmp_path / "trips" / "trip0" / "poses.csv")
    assert np.hypot(*(made["trip0"].route.xy - driven.xy[-1]).T).min() < 0.01


def test_wrong_input_is_refused_before_any_work(tmp_path):
    (tmp_path / "trip0.csv").write_text("t,x,y\n0,0,0\n1,1,1\n")
    for options, message in [
        ({"only": ["gvae5"]}, "no stage 'gvae5'"),
        ({"data": tmp_path}, "wide: is missing"),
        ({"data": tmp_path, "routes": tmp_path}, "for simulated trips"),
        ({"routes": tmp_path}, "not a route of the Aachen arena"),
    ]:
        with pytest.raises(SpikeplaceError, match=message):
            reproduce(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
