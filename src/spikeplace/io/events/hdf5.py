"""HDF5 files, as the named arrays and notes in which `layouts` finds the events."""

import posixpath
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from spikeplace.core.errors import import_extra
from spikeplace.io.events.layouts import Array, is_transposed, open_arrays, sliced
from spikeplace.io.streams import Hints, Stream

ECF = 0x8ECF  # the filter of Metavision's own codec


def open_events(path: Path, hints: Hints) -> Stream:
    h5py = import_extra("h5py", "formats", "reading HDF5")
    import_extra("hdf5plugin", "formats", "reading HDF5")  # registers Blosc, which DSEC is compressed with
    arrays: dict[str, Array] = {}

    def pieces(name: str, rows: int) -> Iterator[np.ndarray]:
        with h5py.File(path, "r") as file:
            yield from sliced(file[name], rows)

    def add(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            chunk_rows = item.chunks[is_transposed(item.shape)] if item.chunks else 1
            missing = _missing_codec(h5py, item)
            arrays[f"/{name}"] = Array(item.shape, item.dtype, partial(pieces, name), chunk_rows, missing)

    with h5py.File(path, "r") as file:
        file.visititems(add)
        keys = cache(lambda owner: {*file[owner].attrs, *(() if owner in arrays else file[owner])})
        return open_arrays(arrays, hints.camera, partial(_note, file, keys))


def _note(file: Any, keys: Callable[[str], set[str]], name: str) -> Any:
    owner, key = posixpath.split(name)
    if key not in keys(owner):  # h5py is slow to find that something is missing
        return None
    value = file[owner].attrs.get(key, file.get(name))
    if value is None or getattr(value, "size", 1 if isinstance(value, str | bytes) else 0) != 1:
        return None
    value = np.asarray(value).item()
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _missing_codec(h5py: Any, dataset: Any) -> str:
    settings = dataset.id.get_create_plist()
    for number in (settings.get_filter(i)[0] for i in range(settings.get_nfilters())):
        if h5py.h5z.filter_avail(number):
            continue
        if number == ECF:
            return (
                "is compressed with Metavision's ECF codec: convert it with `metavision_file_to_dat -i FILE`,"
                " give the RAW file, or point HDF5_PLUGIN_PATH at Metavision's plugin"
            )
        return f"is compressed with HDF5 filter {number}: use gzip, or point HDF5_PLUGIN_PATH at its plugin"
    return ""
