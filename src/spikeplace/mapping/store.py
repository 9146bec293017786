"""Samples kept sparse and on disk, so that a recording is binned once and memory barely grows with it."""

import hashlib
import tempfile
import weakref
from itertools import compress

import numpy as np

from spikeplace.core.files import writing
from spikeplace.core.samples import ENTRY, Sample

NO_ENTRIES = np.empty(0, ENTRY)


class SampleStore:
    """Gives each sample's entries by its number, from a temporary file that vanishes with the store."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)  # with no last flush, which a full disk would refuse
        self._rows: list[tuple[int, int, Sample]] = []  # the entries' first byte and number, and the rest

    def add(self, sample: Sample) -> None:
        """All of it but its `counts`."""
        start = self._file.seek(0, 2)
        with writing(f"the samples in {tempfile.gettempdir()} (TMPDIR)"):
            self._file.write(sample.entries.data)
            self._file.flush()
        self._rows.append((start, len(sample.entries), sample._replace(entries=NO_ENTRIES, counts=None)))

    def keep(self, chosen: np.ndarray) -> None:
        """Forget the samples that a mask leaves out."""
        self._rows = list(compress(self._rows, chosen))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> np.ndarray:
        start, count, _ = self._rows[index]
        entries = np.empty(count, ENTRY)
        self._file.seek(start)
        self._file.readinto(entries.view(np.uint8).data)
        return entries

    def sample(self, index: int) -> Sample:
        return self._rows[index][2]._replace(entries=self[index])

    @property
    def digest(self) -> str:
        digest = hashlib.sha1(usedforsecurity=False)
        for *_, sample in self._rows:
            digest.update(sample.image.data)
        return digest.hexdigest()
