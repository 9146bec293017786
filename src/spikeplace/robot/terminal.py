"""A live run as its operator meets it: a status line, and Ctrl-C."""

import logging
import math
import shutil
import signal
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from spikeplace.robot.live import Live, Reading

log = logging.getLogger(__name__)

LOG_EVERY_S = 10.0
ERASE_LINE = "\r\x1b[K"


def describe(reading: Reading) -> str:
    fix = reading.fix
    place = "no position yet" if math.isnan(fix.x) else f"x {fix.x:6.2f}  y {fix.y:6.2f}"
    return (
        f"{fix.status:9}  {place}  {reading.events_per_s / 1e6:5.2f} Mev/s"
        f"  latency {reading.latency_s * 1e3:3.0f} ms  dropped {reading.dropped}"
    ) + (f"  lost {reading.lost_events:,} events" if reading.lost_events else "")


@contextmanager
def watch(live: Live) -> Iterator[Iterator[Reading]]:
    """The readings, shown on standard error as they pass. Ctrl-C and SIGTERM end them between two."""
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda n, _: _stop(live, n)))
        for handler in logging.root.handlers:
            handler.addFilter(_erase)
            stack.callback(handler.removeFilter, _erase)
        yield stack.enter_context(closing(_shown(live)))


def _stop(live: Live, number: int) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one does not wait
    live.stop()


def _shown(live: Live) -> Generator[Reading]:
    count, total_latency_s, logged = 0, 0.0, time.monotonic()
    try:
        _draw("waiting for events")
        for reading in live:
            _erase()  # rows may go to the same terminal
            yield reading
            _draw(describe(reading))
            count, total_latency_s = count + 1, total_latency_s + reading.latency_s
            if not sys.stderr.isatty() and time.monotonic() - logged > LOG_EVERY_S:
                logged = time.monotonic()
                log.info("%s", describe(reading))
    finally:
        _erase()
        if count:
            latency_ms = 1e3 * total_latency_s / count
            log.info("%d fixes, %d samples dropped, mean latency %.0f ms", count, live.dropped, latency_ms)


def _draw(line: str) -> None:
    if sys.stderr.isatty():
        print(ERASE_LINE, line[: shutil.get_terminal_size().columns - 1], sep="", end="", file=sys.stderr)
        sys.stderr.flush()


def _erase(_: Any = None) -> bool:
    """Also a logging filter, so that a message gets a line of its own."""
    _draw("")
    return True
