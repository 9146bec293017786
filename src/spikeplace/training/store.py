"""Samples kept sparse and on disk, so that memory does not grow with the trips."""

import hashlib
import tempfile
from collections.abc import Iterable
from typing import Self

import numpy as np

from spikeplace.core.files import writing
from spikeplace.core.samples import ENTRY, Sample


class SampleStore:
    """Each sample's entries, in a temporary file that vanishes with the process."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = [0]
        digest = hashlib.sha1(usedforsecurity=False)
        for sample in samples:
            with writing(f"the samples in {tempfile.gettempdir()} (TMPDIR)"):
                self._ends.append(self._ends[-1] + self._file.write(sample.entries.data))
                self._file.flush()
            digest.update(sample.image.data)
        self.digest = digest.hexdigest()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        start, end = self._ends[index : index + 2]
        entries = np.empty((end - start) // ENTRY.itemsize, ENTRY)
        self._file.seek(start)
        self._file.readinto(entries.view(np.uint8).data)
        return entries
