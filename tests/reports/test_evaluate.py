import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

import spikeplace
from spikeplace.cli import main
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses
from spikeplace.evaluation.replay import Fixes, Variant, replay
from spikeplace.evaluation.timing import further_offset_s
from spikeplace.evaluation.trial import Trial
from spikeplace.mapping.inputs import open_trips
from spikeplace.mapping.trips import TripSamples
from spikeplace.model.vae import Vae
from spikeplace.paper.measure import latents_alone
from spikeplace.reports.page import percent
from spikeplace.runtime.kernels.sparse import dense

AWKWARD_NAME = "<img src=x>$a_$&.map"


def strict(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def report(site, trips, tmp_path_factory):
    folder, trip = tmp_path_factory.mktemp("report"), trips["second"]
    site.save(folder / AWKWARD_NAME)
    figures = spikeplace.evaluate(folder / AWKWARD_NAME, trip.events, trip.poses, folder)
    return folder, figures


@pytest.fixture
def line(tmp_path):
    """A `counts` map of 30 unlike views at x = 0, 1, ..., and a function that shows it some of them."""
    noise = np.random.default_rng(0).normal(size=(30, 32, 32))
    views = np.exp(8 * gaussian_filter(noise, (0, 2, 2))).astype(np.float32)

    def trip(name, frames, x):
        np.save(tmp_path / name, frames)
        return tmp_path / f"{name}.npy", Poses(np.arange(len(x)) + 0.5, np.c_[x, np.zeros(len(x))])

    site = spikeplace.train(*trip("mapped", views, np.arange(30)), preset="counts", frame_ms=1000, room="a")
    return site, views, trip


def test_a_case_worked_out_on_paper(line, tmp_path):
    site, views, trip = line
    frames = views[[25, 11, 12, 13, 14, 15, 16, 19, 18, 19]]  # the first is 15 off, and the eighth 2
    frames[[3, 4]] = 0
    figures = spikeplace.evaluate(site, *trip("asked", frames, np.arange(10, 20)), tmp_path, sequence=1)
    assert figures["best_match"]["within_tolerance"] == 0.7
    assert figures["ellipse_coverage"] > 0  # of the fixes that pass the test, which `single` does not take
    single = figures["baselines"]["counts_single"]
    expected = {
        "within_0.5m": 0.6,
        "within_tolerance": 0.7,
        "median_error_m": 0,
        "p95_error_m": None,
        "share_known": 0.8,
        "confidently_wrong": 0.1,
        "recall_at_1": 0.7,
        "cell_accuracy": 0.6,
        "time_to_first_fix_s": 2,
        "ellipse_coverage": None,
        "heading_error_deg": None,
        "known_and_far_off": None,
        "seen_trip": False,
    }
    assert {key: single[key] for key in expected} == expected
    assert figures["baselines"]["chance"]["within_tolerance"] == pytest.approx(7 / 30)
    assert (figures["protocol"]["tolerance"], figures["protocol"]["unit"]) == (3, "units of x")
    assert strict(tmp_path / "metrics.json")["warnings"] == []
    assert "recognises places only: it was made from frames" in (tmp_path / "report.html").read_text()


def test_a_camera_that_sees_nothing_still_gets_a_report(line, tmp_path):
    site, views, trip = line
    spikeplace.evaluate(site, *trip("blind", 0 * views[:12], np.arange(12)), tmp_path)
    figures = strict(tmp_path / "metrics.json")
    assert figures["share_known"] == figures["recall_at_10"] == figures["cell_accuracy"] == 0
    assert figures["median_error_m"] is figures["time_to_first_fix_s"] is None


def test_the_right_position_in_another_room_is_a_miss(line):
    site, views, trip = line
    site = site.map(*trip("other", views[:, ::-1], np.arange(30)), append=True, room="b")
    asked = trip("asked", 2 * views, np.arange(30))
    own, other = (spikeplace.evaluate(site, *asked, room=room, sequence=1) for room in "ab")
    own, other = own | own["best_match"], other | other["best_match"]
    assert (own["within_0.25m"], own["baselines"]["chance"]["within_0.25m"]) == (1, pytest.approx(1 / 60))
    assert (other["within_tolerance"], other["recall_at_1"], other["confidently_wrong"]) == (0, 0, 1)
    for room in (None, "c"):
        with pytest.raises(SpikeplaceError, match="give --room"):
            spikeplace.evaluate(site, *asked, room=room)


def test_a_mapped_trip_is_flagged_under_any_name(line, tmp_path, caplog):
    site, views, trip = line
    figures = spikeplace.evaluate(site, *trip("renamed", views, np.arange(30)), tmp_path, compare=[site])
    assert figures["seen_trip"] and figures["baselines"]["counts'"]["seen_trip"]
    assert figures["warnings"][0] in caplog.text
    assert f'role="alert">{figures["warnings"][0]}' in (tmp_path / "report.html").read_text()


def test_bad_input_is_refused_and_harms_no_report(line, tmp_path):
    site, views, trip = line
    recording, poses = trip("asked", views, np.arange(30))
    (tmp_path / "report.html").write_text(old := "<!doctype html><dt>Made by</dt><dd>spikeplace 0</dd>")
    for truth, options, message in [
        (poses, {"tolerance": float("nan")}, "not a distance"),
        (poses, {"clock_offset": 100}, "none of the 30 samples"),
        (replace(poses, xy=0 * poses.xy), {}, "none of the 30 samples"),
        (poses, {"compare": [replace(site, metric=False)]}, "made with poses"),
    ]:
        with pytest.raises(SpikeplaceError, match=message):
            spikeplace.evaluate(site, recording, truth, tmp_path, **options)
    assert (tmp_path / "report.html").read_text() == old


def test_the_command_compares_maps(line, tmp_path, capsys):
    site, views, trip = line
    site.save(map_file := tmp_path / "line.map")
    recording, poses = trip("asked", views[5:20], np.arange(5, 20))
    np.savetxt(
        csv := tmp_path / "poses.csv", np.c_[poses.t, poses.xy], delimiter=",", header="t,x,y", comments=""
    )
    arguments = ["evaluate", map_file, recording, "--poses", csv, "-o", tmp_path, "--compare", map_file]
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, arguments), "--tolerance", "1"])
    assert capsys.readouterr().out.endswith(f"{tmp_path / 'report.html'}\n")
    baselines = strict(tmp_path / "metrics.json")["baselines"]
    assert list(baselines) == ["counts", "counts_single", "chance", "line.map"]


def test_a_lens_file_is_noted_among_the_options(site, trips, clip):
    trip = trips["second"]
    figures = spikeplace.evaluate(site.as_edges(), clip, trip.poses, lens=trip.lens, clock_offset=0)
    assert json.loads(json.dumps(figures))["protocol"]["options"]["lens"] == str(trip.lens)


def test_a_loss_lasts_as_long_as_the_recordings_own_frames(line):
    site, views, trip = line
    recording, _ = trip("strange", views[:10, ::-1], np.arange(10))
    losses = spikeplace.evaluate(site, recording, frame_ms=250)["losses"]
    assert [loss["duration_s"] for loss in losses] == [2.5]


def test_plots_count_time_from_the_start_of_the_recording(line):
    site, views, trip = line
    recording, poses = trip("late", views, np.arange(30))
    later = replace(poses, t=poses.t[10:], xy=poses.xy[10:])
    assert Trial(replay(site, spikeplace.read(recording, frame_ms=1000)), later, 3, "a").elapsed_s[0] == 10.5


def test_replaying_gives_the_fixes_of_a_plain_localizer(site, trips):
    recording = spikeplace.read(trips["second"].events)
    run = replay(site, recording, variants={"seven": Variant(site, 7)})
    for replayed, sequence in ((run.fixes, None), (run.variants["seven"], 7)):
        np.testing.assert_equal(replayed, Fixes.of([*site.localize(recording, sequence=sequence)], sequence))

    number, entries = next(iter(run.notes.entries.items.items()))
    vae = Vae.from_weights(site.preset.network, site.preset.binning, len(site.cells), site.weights)
    with torch.no_grad():
        heads = vae.heads(vae.encoder(torch.from_numpy(dense([entries], site.preset.binning)))[0])
    np.testing.assert_allclose(run.notes.heads[number], torch.cat(heads, 1)[0], atol=0.05)


def test_latents_alone_find_their_own_trip(site, trips):
    (drive,) = open_trips(trips["first"].events, trips["first"].poses, None, site)
    alone = latents_alone(site, TripSamples([drive], site.preset.binning))
    fixes = replay(site, drive.recording, variants={"alone": Variant(alone, 5)}).variants["alone"]
    assert alone.index.codes.shape == (len(site.places.t), 16)
    assert np.mean(fixes.place[np.isin(fixes.t, site.places.t)] == np.arange(len(site.places.t))) > 0.9


def test_the_report_has_every_figure(report):
    folder, figures = report
    assert strict(folder / "metrics.json") == json.loads(json.dumps(figures))
    assert figures["within_0.5m"] > 2 * figures["baselines"]["chance"]["within_0.5m"]
    assert figures["cells_from"] == "guide" and figures["protocol"]["simulated"]
    assert len(figures["latents"]["separable_levels"]) == 16
    assert figures["protocol"]["clock_offset_s"] == 0 and figures["protocol"]["places_only"] is None
    assert (
        f"holds the truth for {percent(figures['ellipse_coverage'])}" in (folder / "report.html").read_text()
    )
    kinds = (
        "route landmarks errors precision-recall failures confusion similarity cells activity reconstructions"
    )
    kinds += " tsne-all tsne-excitation tsne-inhibition"
    assert {path.stem for path in (folder / "figures").iterdir()} == set(kinds.split())


def test_a_clock_offset_that_was_found_roughly_is_refined(site, trips):
    poses = spikeplace.read_poses(trips["second"].poses)
    run = replay(site, spikeplace.read(trips["second"].events))
    for late_s in (-0.04, 0.03):
        late = poses.shifted(late_s)
        assert further_offset_s(Trial(run, late, 0.5), late) == pytest.approx(-late_s, abs=0.012)


def test_the_guide_does_not_speak_for_another_building(site, trips):
    trip = trips["elsewhere"]
    figures = spikeplace.evaluate(site.map(trip.events, trip.poses), trip.events, trip.poses)
    assert figures["cells_from"] == "fix" and "not of the trips" in figures["protocol"]["cell_accuracy"]
    assert figures["seen_trip"]


def test_a_browser_shows_it_on_a_phone(report, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    shutil.copy(report[0] / "report.html", tmp_path)  # without its figures folder
    (tmp_path / "phone.html").write_text("""
        <pre id=seen></pre><iframe src=report.html style="width: 360px" onload="
            const page = this.contentDocument, root = page.documentElement;
            seen.textContent = JSON.stringify({
                title: page.querySelector('h1').textContent,
                widths: [...page.images].map(image => image.naturalWidth),
                overflow: root.scrollWidth - root.clientWidth})"></iframe>""")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.check_output([*command, (tmp_path / "phone.html").as_uri()], text=True, timeout=120)
    seen = json.loads(unescape(re.search(r'<pre id="seen">(.*?)</pre>', dom)[1]))
    assert seen["title"].startswith(AWKWARD_NAME)
    assert len(seen["widths"]) == 13 and min(seen["widths"]) > 0
    assert seen["overflow"] == 0
