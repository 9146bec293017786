import errno
import io
import sys

import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.samples import ENTRY, Sample
from spikeplace.mapping.store import SampleStore


def sample(number):
    entries = np.zeros(number + 1, ENTRY)
    entries["value"] = number
    return Sample(float(number), entries, np.zeros((2, 2), np.float32), 1, True)


def test_the_kept_samples_come_back_in_any_order():
    store = SampleStore()
    for number in range(5):
        store.add(sample(number))
    store.keep(np.arange(5) % 2 == 0)
    for index in (2, 0, 1):
        np.testing.assert_equal(tuple(store.sample(index)), tuple(sample(2 * index)))


class FullDisk(io.FileIO):
    def write(self, data):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_gives_one_error_and_no_traceback_after_it(tmp_path, monkeypatch):
    ignored, file = [], io.BufferedRandom(FullDisk(tmp_path / "samples", "w+"))
    monkeypatch.setattr(sys, "unraisablehook", ignored.append)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda: file)
    store = SampleStore()
    with pytest.raises(SpikeplaceError, match=r"TMPDIR.*No space"):
        store.add(sample(0))
    del store
    assert file.closed and not ignored
