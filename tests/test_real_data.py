"""Accuracy on real recordings. Refused fixes count as misses."""

import numpy as np
import pytest

import spikeplace


def share_right(fixes, truth_file, tolerance, every=1):
    truth = np.loadtxt(truth_file, delimiter=",", skiprows=1)
    found = np.array([fix.x if fix.status == "known" else np.inf for fix in fixes])
    frame = (truth[:, 0] / (2 * truth[0, 0])).astype(int)
    shown = frame % every == 0
    return np.mean(np.abs(found[frame[shown] // every] - truth[shown, 1]) <= tolerance)


def test_lens_indoor_is_followed_and_elsewhere_is_unknown(data):
    folder = data / "lens-indoor"
    site = spikeplace.train(folder / "reference", folder / "reference.csv", frame_ms=1000)
    assert share_right(site.localize(folder / "query"), folder / "query.csv", 3) >= 0.97
    assert [fix.status for fix in site.localize(folder / "elsewhere")].count("known") == 0


def test_lens_walk_is_followed(data):
    folder = data / "lens-walk"
    site = spikeplace.train(folder / "reference", folder / "reference.csv", frame_ms=100)
    assert share_right(site.localize(folder / "query"), folder / "query.csv", 1) >= 0.92


@pytest.mark.parametrize(("every", "least"), [(1, 0.88), (2, 0.80)])
def test_counts_follows_the_brisbane_drive(data, tmp_path, every, least):
    folder = data / "brisbane-7x7"
    site = spikeplace.train(
        folder / "reference.npy", folder / "reference.csv", frame_ms=1000, preset="counts"
    )
    np.save(tmp_path / "query.npy", np.load(folder / "query.npy")[::every])
    assert share_right(site.localize(tmp_path / "query.npy"), folder / "query.csv", 3, every) >= least
