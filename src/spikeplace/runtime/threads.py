"""Working on the windows of a recording in several threads, with the results in their order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from spikeplace.core.events import Frame
from spikeplace.runtime.binning.windows import Window

BATCH_WINDOWS, BATCH_EVENTS = 32, 1_000_000

T = TypeVar("T")
Mapper = Callable[[Callable[[Window], Any], Iterable[Window]], Iterator[Any]]
"""`map`, or `in_threads`."""


def in_threads(work: Callable[[Window], T], windows: Iterable[Window], threads: int) -> Iterator[T]:
    """As `map`, but reading a few batches ahead."""
    pending: deque[Future[list[T]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in _batches(windows):
            pending.append(pool.submit(list, map(work, batch)))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def _batches(windows: Iterable[Window]) -> Iterator[list[Window]]:
    """Handing a thread single windows costs a good part of encoding them."""
    batch, events = [], 0
    for window in windows:
        batch.append(window)
        events += window.data.pixels.size if isinstance(window.data, Frame) else len(window.data)
        if len(batch) == BATCH_WINDOWS or events > BATCH_EVENTS:
            yield batch
            batch, events = [], 0
    yield batch
