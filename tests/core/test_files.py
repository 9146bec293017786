import os
import resource
import stat
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import spikeplace
from spikeplace import SpikeplaceError, sim
from spikeplace.core import outputs
from spikeplace.core.files import replacing, write_file
from spikeplace.export.nir_graph import write_nir
from spikeplace.io.fixes import write_fixes
from spikeplace.training import adapt, loop

RELEASED = Path(__file__).parents[1] / "released" / "format1"


@pytest.fixture(scope="module")
def small():
    return spikeplace.Site.load(RELEASED / "compact.map")


@contextmanager
def full_disk(free_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (free_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def many_fixes(count=5000):
    return (spikeplace.Fix(k / 10, 1.0, 2.0, 0.0, "known", 1.0) for k in range(count))


WRITERS = {
    "site.map": lambda site, path: site.save(path),
    "net.nir": write_nir,
    "fixes.csv": lambda _, path: write_fixes(many_fixes(), path),
    "live.tum": lambda _, path: write_fixes(many_fixes(), path, live=True),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_link_stays_and_its_target_keeps_its_mode(small, tmp_path, name, mode):
    link, target = tmp_path / name, tmp_path / "elsewhere" / "real"
    link.symlink_to(target)
    WRITERS[name](small, link)
    target.chmod(mode)
    os.utime(target, (0, 0))
    WRITERS[name](small, link)
    assert link.is_symlink() and target.stat().st_mtime > 0
    assert stat.S_IMODE(target.stat().st_mode) == mode
    assert list(target.parent.iterdir()) == [target]


def test_a_new_map_has_the_mode_of_any_new_file(small, tmp_path):
    small.save(tmp_path / "site.map")
    (tmp_path / "plain").touch()
    assert (tmp_path / "site.map").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_loop_of_links_is_refused(small, tmp_path):
    (path := tmp_path / "site.map").symlink_to(path)
    with pytest.raises(SpikeplaceError, match="not a plain file"):
        small.save(path)


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "fixes.csv"
    with pytest.raises(SpikeplaceError, match="is kept"), replacing(path, outputs.FIXES_CSV):
        path.write_text("mine")
    assert path.read_text() == "mine" and list(tmp_path.iterdir()) == [path]


def test_a_mark_is_found_at_the_end_of_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "END_BYTES", 100)
    kind, path = outputs.FileKind("a film", b"film.*ours"), tmp_path / "film"
    for middle in (0, 95, 150, 1000):
        write_file(path, kind, b"film" + bytes(middle) + b"ours")
        assert kind.holds(path)


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_one_line_and_harms_no_older_file(small, tmp_path, name):
    WRITERS[name](small, path := tmp_path / name)
    before = path.read_bytes()
    with pytest.raises(SpikeplaceError, match=f"{name}: cannot be written .*space"), full_disk(50_000):
        WRITERS[name](small, path)
    assert list(tmp_path.iterdir()) == [path]
    assert name == "live.tum" or path.read_bytes() == before


@pytest.fixture
def frames(tmp_path):
    np.save(
        tmp_path / "frames.npy",
        np.random.default_rng(0).poisson(3, (8, 8, 8)).repeat(4, 1).repeat(4, 2).repeat(2, 0),
    )
    return tmp_path / "frames.npy"


def test_a_full_disk_at_a_checkpoint_is_one_line(run, frames, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(adapt, "optimise", full_disk(500_000)(loop.optimise))
    message, _ = run("train", frames, "--frame-ms=100", "--epochs=1", "-o", tmp_path / "site.map")
    assert "site.map.checkpoint: cannot be written" in message and "\n" not in message
    assert list(tmp_path.iterdir()) == [frames]


def test_only_a_checkpoint_is_replaced_or_deleted_as_one(run, frames, tmp_path, monkeypatch):
    import torch

    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    checkpoint = tmp_path / "site.map.checkpoint"
    torch.save({"key": "mine", "done": 3}, checkpoint)
    before, command = (
        checkpoint.read_bytes(),
        ("train", frames, "--frame-ms=100", "-o", tmp_path / "site.map"),
    )
    assert "is not a checkpoint" in run(*command, "--epochs=2")[0]
    assert run(*command, "--preset=counts")[0] == 0
    assert checkpoint.read_bytes() == before
    checkpoint.write_bytes(b"")
    assert run(*command, "--epochs=2")[0] == 0 and not checkpoint.exists()


@pytest.mark.parametrize("wrong", [np.zeros((5, 4)), {"t": [1]}, 3, object()], ids=lambda v: type(v).__name__)
def test_a_wrong_type_in_place_of_a_path_is_named(small, frames, tmp_path, wrong):
    poses = RELEASED / "poses.csv"
    for call in (
        lambda: spikeplace.Site.load(wrong),
        lambda: small.save(wrong),
        lambda: spikeplace.Localizer(wrong),
        lambda: spikeplace.evaluate(wrong, frames, poses),
        lambda: spikeplace.evaluate(small, frames, poses, wrong),
        lambda: spikeplace.evaluate(small, frames, poses, compare=wrong),
        lambda: spikeplace.train(frames, checkpoint=wrong),
        lambda: sim.simulate(wrong),
        lambda: sim.simulate(tmp_path, wrong),
        lambda: sim.convert_video(wrong, tmp_path),
    ):
        with pytest.raises(SpikeplaceError, match=f"of type {type(wrong).__name__} is"):
            call()
