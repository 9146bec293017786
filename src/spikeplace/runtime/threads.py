"""Reading a recording ahead in one thread and working on its windows in others, with the results in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numba

from spikeplace.core.events import Frame
from spikeplace.runtime.binning.windows import Window

BATCH_WINDOWS, BATCH_EVENTS = 16, 500_000
MAX_DEFAULT_THREADS = 4

Mapper = Callable[[Callable[[Window], Any], Iterable[Window]], Iterator[Any]]
"""`map`, `in_threads` or `reading_ahead`."""


def default_threads() -> int:
    """One for each core that this process may use, which can be fewer than the machine has."""
    return min(vars(numba.config)["NUMBA_NUM_THREADS"], MAX_DEFAULT_THREADS)


def in_threads[T](work: Callable[[Window], T], windows: Iterable[Window], threads: int) -> Generator[T]:
    """As `map`, but a few batches ahead. An error in reading comes after the results before it."""
    batches, reader, workers = _batches(windows), ThreadPoolExecutor(1), ThreadPoolExecutor(threads)

    def begin_batch() -> Future[list[T]]:
        read: Future[list[Window]] = reader.submit(next, batches, [])
        return workers.submit(lambda: list(map(work, read.result())))

    try:
        pending = deque(begin_batch() for _ in range(2 * threads))
        while results := pending.popleft().result():
            pending.append(begin_batch())
            yield from results
    finally:  # without waiting, as the garbage collector may end an abandoned run from one of these threads
        reader.shutdown(wait=False, cancel_futures=True)
        workers.shutdown(wait=False, cancel_futures=True)


def reading_ahead[T](work: Callable[[Window], T], windows: Iterable[Window]) -> Iterator[T]:
    """As `map`, with only the reading in another thread. Light work would wait for Python's lock there."""
    with closing(in_threads(lambda window: window, windows, 1)) as ahead:
        yield from map(work, ahead)


def _batches(windows: Iterable[Window]) -> Iterator[list[Window]]:
    """Handing a thread single windows costs a good part of encoding them."""
    batch: list[Window] = []
    events = 0
    try:
        for window in windows:
            batch.append(window)
            events += window.data.pixels.size if isinstance(window.data, Frame) else len(window.data)
            if len(batch) == BATCH_WINDOWS or events > BATCH_EVENTS:
                yield batch
                batch, events = [], 0
    except Exception:
        if batch:
            yield batch
        raise
    yield batch
