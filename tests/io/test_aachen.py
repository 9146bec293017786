from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.events.recordings import read
from spikeplace.io.poses import read_poses
from spikeplace.mapping.clock import clock_offset
from spikeplace.runtime.binning.windows import windows

SHAPE = (50, 2, 128, 128)


def save(path, data, label="3"):
    np.save(path, {"data": data, "label": label, "connection_number": np.int64(1)})


def test_pooling_gives_back_the_very_samples(tmp_path):
    rng = np.random.default_rng(0)
    samples = {index: np.zeros(SHAPE, np.float32) for index in (9, 10)}
    for index, sample in samples.items():
        sample.ravel()[[0, -1, *rng.integers(sample.size, size=5000)]] = rng.integers(1, 9, 5002) / 4
        save(
            tmp_path / f"trip0_{index}.npy",
            np.asfortranarray(sample) if index == 9 else sample,
            np.str_(index),
        )
    recording = read(tmp_path)
    for window, (index, sample) in zip(windows(recording, 100_000), samples.items(), strict=True):
        t, x, y, p = (window.data[name].astype(int) for name in "txyp")
        dense = np.zeros((50, 2, 260, 346), np.float32)
        np.add.at(dense, ((t - index * 100_000) // 2000, 1 - p, y, x), 1)
        assert np.array_equal(dense[..., 2:258, 45:301].reshape(50, 2, 128, 2, 128, 2).mean((3, 5)), sample)
    assert np.array_equal(recording.labels(), [[0.95, 1.05], [9, 10]])


def test_labels_may_be_letters(tmp_path):
    for index, label in enumerate(["A", np.str_("P"), "3", 7]):
        save(tmp_path / f"trip0_{index}.npy", np.zeros(1), label)
    assert read(tmp_path).labels()[1].tolist() == [0, 15, 3, 7]
    for index, label in enumerate("AKP"):
        Image.new("L", (2, 2)).save(tmp_path / f"label_{label}_timestamp_{index}0000.png")
    assert read(tmp_path, pictures=True).labels()[1].tolist() == [0, 10, 15]


def test_pickled_code_is_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    save(tmp_path / "a_0.npy", Touch())
    with pytest.raises(SpikeplaceError, match=r"a_0\.npy: would run"):
        list(read(tmp_path))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("shape", "value", "message"),
    [((2, 2), 0, "not an Aachen"), (SHAPE, 0.3, "counts"), (SHAPE, 1e9, "counts")],
)
def test_other_arrays_are_refused(shape, value, message, tmp_path):
    save(tmp_path / "a_0.npy", np.full(shape, value, np.float32))
    with pytest.raises(SpikeplaceError, match=message):
        list(read(tmp_path))


def test_the_authors_labels_give_the_authors_offset(data, tmp_path):
    routes = data / "aachen-routes"
    labels = np.loadtxt(routes / "trip0-cells.csv", delimiter=",", skiprows=1, usecols=2, dtype=int)
    for index, label in enumerate(labels[1520:-1500:10]):
        save(tmp_path / f"trip0_{index}.npy", np.zeros(1), str(label))  # aligning looks at labels alone
    with pytest.raises(SpikeplaceError, match="not an Aachen"):
        list(read(tmp_path))
    trip0, trip1 = (read_poses(routes / f"trip{n}.csv", rate_hz=100, unit="mm") for n in (0, 1))
    assert clock_offset(read(tmp_path), trip0) == pytest.approx(0.05 - 15.20)
    with pytest.raises(SpikeplaceError, match="of the labels agree"):
        clock_offset(read(tmp_path), trip1)


def test_camera_frames_align_by_their_labels(data, tmp_path):
    routes = data / "aachen-routes"
    labels = np.loadtxt(routes / "trip0-cells.csv", delimiter=",", skiprows=1, usecols=2, dtype=int)
    for row in range(2000, 8000, 23):
        Image.new("L", (2, 2)).save(
            tmp_path / f"label_{labels[row]}_timestamp_{17 * 10**14 + row * 10_000}.png"
        )
    poses = read_poses(routes / "trip0.csv", rate_hz=100, unit="mm")
    assert clock_offset(read(tmp_path, pictures=True), poses) == pytest.approx(1.7e9, abs=0.02)
