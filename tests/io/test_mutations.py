"""Damaged files give a result or one line, quickly and in little memory."""

import tracemalloc
from itertools import islice
from unittest.mock import Mock

import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.events.recordings import read
from spikeplace.io.poses import read_poses
from spikeplace.runtime.binning.windows import windows

MUTANTS = 40
MAX_BYTES = 100 << 20


def mutants(content):
    rng = np.random.default_rng(0)
    for _ in range(MUTANTS):
        mutant = bytearray(content)
        for _ in range(rng.integers(1, 5)):
            at = rng.integers(min(len(mutant), rng.choice([300, len(mutant)])) + 1)
            size = rng.choice([1, 4, 40])
            other = [rng.bytes(size), b"\xff" * size, b"9" * size, bytes(size), b"", b'",\n;-'][
                rng.integers(6)
            ]
            mutant[at : at + size if rng.random() < 0.9 else None] = other
        yield mutant


def survive(path, use):
    use()  # loads libraries and kernels
    refused = 0
    tracemalloc.start()
    try:
        for mutant in mutants(path.read_bytes()):
            path.write_bytes(mutant)
            try:
                use()
            except SpikeplaceError as error:
                refused += 1
                assert str(error).startswith(str(path)) and "\n" not in str(error)
                assert not isinstance(error.__cause__, MemoryError | RecursionError)
            assert tracemalloc.get_traced_memory()[1] < MAX_BYTES
    finally:
        tracemalloc.stop()
    assert refused


def stream(path, **options):
    for window in islice(windows(read(path, **options), 100_000), 10_000):
        assert len(window.data) < 10_000


@pytest.mark.parametrize(
    "name", ["a.npy", "a.npz", "a.txt", "a.aedat", "a.aedat4", "a.dat", "evt2.raw", "evt21.raw", "evt3.raw"]
)
def test_event_files(name, events, write):
    path = write(name, events[:200])
    survive(path, lambda: stream(path))


def test_a_bag_without_its_index(events, write, monkeypatch):
    path = write("a.bag", events[:200])
    monkeypatch.setattr("rosbags.rosbag1.Reader", Mock(side_effect=ValueError("no index")))
    survive(path, lambda: stream(path))


def test_libcaer_words():
    from spikeplace.io.events.encodings import _decode_libcaer_cmp

    words = np.random.default_rng(0).integers(1 << 16, size=10_000).astype("<u2")
    singles, vectors = words[words >> 12 == 3], words[words >> 12 == 5]
    assert len(_decode_libcaer_cmp(words, 0)) == len(singles) + np.bitwise_count(vectors & 0xFF).sum()


def test_count_frames(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((5, 8, 8), np.float32))
    survive(tmp_path / "a.npy", lambda: stream(tmp_path / "a.npy", frame_ms=1))


def test_aachen_samples(tmp_path):
    np.save(tmp_path / "a_0.npy", {"data": np.ones(3, np.float32), "label": "3"})
    sample = tmp_path / "a_0.npy"

    def labels():
        try:
            read(tmp_path).labels()
        except SpikeplaceError as error:
            raise SpikeplaceError(f"{sample}: {error}") from error.__cause__

    survive(sample, labels)


@pytest.mark.parametrize(
    "name", ["tum.txt", "euroc.csv", "vicon-tracker.csv", "optitrack-motive.csv", "gps.nmea"]
)
def test_pose_files(name, data, tmp_path):
    path = tmp_path / name
    path.write_bytes(b"".join((data / "pose-files" / name).read_bytes().splitlines(keepends=True)[:14]))

    def load():
        poses = read_poses(path)
        assert (np.diff(poses.t) > 0).all() and np.isfinite(poses.xy).all()
        assert poses.yaw is None or np.isfinite(poses.yaw).all()

    survive(path, load)
