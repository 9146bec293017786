"""Compressed files: `.npz`, and text in zip or gzip."""

import gzip
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.events import arrays, text
from spikeplace.io.events.layouts import open_arrays
from spikeplace.io.streams import Hints, Stream, blaming, choose

TEXT_SUFFIXES = (".txt", ".csv", ".tsv", "")


def open_gzip(path: Path, hints: Hints) -> Stream:
    return text.open_table(path, partial(gzip.open, path), hints)


def open_zip(path: Path, hints: Hints) -> Stream:
    with zipfile.ZipFile(path) as archive:
        files = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
    files = [file for file in files if not file.name.startswith(".")]  # such as those that macOS adds
    if texts := [str(file) for file in files if file.suffix.lower() in TEXT_SUFFIXES]:
        texts = [name for name in texts if "event" in PurePosixPath(name).name.lower()] or texts
        name = texts[choose(texts, hints.camera, "text files", "--camera")]
        return text.open_table(path, partial(_member, path, name), hints)
    stored = {
        f"/{file.with_suffix('')}": arrays.stored(partial(_member, path, str(file)))
        for file in files
        if file.suffix == ".npy"
    }
    if not stored:
        raise SpikeplaceError("is a zip file without text or NumPy arrays: unzip it, and give the recording")

    def note(name: str) -> Any:
        array = stored.get(name)
        if array is None or array.shape not in ((), (1,)) or array.dtype.kind not in "iufU":
            return None
        return next(array.pieces(1)).item()

    return open_arrays(stored, hints.camera, note)


def open_numbered(files: list[Path], hints: Hints) -> Stream:
    """One recording in many `.npz` files, as Vid2E writes it."""

    def opened(file: Path) -> Stream:
        with blaming(file):
            return open_zip(file, hints)

    return opened(files[0])._replace(packets=lambda: (p for file in files for p in opened(file).packets()))


@contextmanager
def _member(path: Path, name: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as file:
        yield file
