"""Parquet files, as the named arrays in which `layouts` finds the events."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from spikeplace.core.errors import import_extra
from spikeplace.io.events.layouts import Array, open_arrays
from spikeplace.io.streams import PACKET_EVENTS, Hints, Stream


def open_events(path: Path, hints: Hints) -> Stream:
    parquet = import_extra("pyarrow.parquet", "formats", "reading parquet")

    def pieces(name: str, rows: int) -> Iterator[np.ndarray]:
        with parquet.ParquetFile(path, buffer_size=PACKET_EVENTS, pre_buffer=False) as file:
            for batch in file.iter_batches(rows, columns=[name], use_threads=False):
                yield batch[0].to_numpy(zero_copy_only=False)

    with parquet.ParquetFile(path) as file:
        shape, empty = (file.metadata.num_rows,), file.schema_arrow.empty_table()
    arrays = {
        f"/{name}": Array(shape, column.to_numpy().dtype, partial(pieces, name))
        for name, column in zip(empty.column_names, empty.columns, strict=True)
    }
    return open_arrays(arrays, hints.camera)
