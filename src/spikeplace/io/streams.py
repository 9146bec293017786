"""What the readers share."""

import errno
import io
import logging
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import MAX_SENSOR_SIDE, Columns, Sensor

log = logging.getLogger(__name__)

PACKET_EVENTS = 1 << 16
MIN_PIECE_BYTES = 1 << 18
MIN_EPOCH_NS = 10**17  # in microseconds, a date thousands of years ahead
MIN_ZERO_TAIL_BYTES = 16
DISK_BLOCK_BYTES = 512
ANY_SENSOR = Sensor(MAX_SENSOR_SIDE, MAX_SENSOR_SIDE)
BAD_DATA_ERRORS = (ValueError, EOFError, OverflowError, OSError)
DECODERS = ("PIL", "av", "faery", "h5py", "mcap", "numpy.lib", "pyarrow", "pynmea2", "rosbags", "zipfile")

RawEvents = np.ndarray | Columns


class Stream(NamedTuple):
    """The events of one camera as the file has them, and what the file says of its size."""

    packets: Callable[[], Iterator[RawEvents]]
    sensor: Sensor | None = None
    sensor_source: str = "header"
    tick_us: float | None = 1.0  # the unit of t, or None where the file leaves it open


class Hints(NamedTuple):
    """What the user or the map says, for a reader that cannot do without."""

    camera: str | int | None = None
    sensor: Sensor | None = None
    tick_us: float | None = None


Opener = Callable[[], AbstractContextManager[Any]]
"""Opens a file, or a member of an archive, for reading bytes."""


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name the file in its errors, and turn a decoder's complaint about its data into one line.

    A lack of memory or a fault in our own code says nothing about the file, and passes unchanged.
    """
    try:
        yield
    except SpikeplaceError as error:
        if not str(error).startswith((f"{path}:", f"{path}{os.sep}")):
            error.args = (f"{path}: {error}",)
        raise
    except KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError, ImportError:
        raise
    except BaseException as error:  # a panic in a Rust decoder is not an Exception
        # The system refused, which it also does when a damaged file points to an impossible position.
        if isinstance(error, OSError) and error.errno in errno.errorcode and error.errno != errno.EINVAL:
            raise SpikeplaceError(
                f"{path}: cannot be read ({os.strerror(error.errno or 0)}); check permissions and the disk"
            ) from error
        if not _is_about_data(error):
            raise
        raise DamageError(
            f"{path}: cannot be read ({_brief(error)}); check the file, or copy it again"
        ) from error


def _is_about_data(error: BaseException) -> bool:
    """Whether it is of a kind that bad data raises, or a library's own kind, or comes out of a decoder."""
    if isinstance(error, BAD_DATA_ERRORS) or type(error) is RuntimeError:  # the Rust decoders raise the last
        return True
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    return not type(error).__module__.startswith(("builtins", "numba", "numpy")) or any(
        f"{module}.".startswith(f"{decoder}.") for module in modules for decoder in DECODERS
    )


class DamageError(SpikeplaceError):
    """A decoder gave up on a file."""


class NotEventsError(SpikeplaceError):
    """The file is sound, but holds something else, such as poses."""


def salvaged[T](path: Path, items: Iterator[T]) -> Iterator[T]:
    """The items up to the point where the file is damaged. Damage before the first one is an error."""
    started = False
    try:
        with blaming(path):
            for item in items:
                started = True
                yield item
    except DamageError as error:
        if not started:
            raise
        say_cut(path, _brief(error.__cause__ or error))


def say_cut(path: Path, cause: str) -> None:
    log.warning("%s: is cut short or damaged (%s); using the good part before that", path, cause)


def zero_tail(path: Path) -> int:
    """How many bytes of zeros end the file, as after a power loss. A few may be data, and count as none."""
    size = end = path.stat().st_size
    with path.open("rb") as file:
        while end:
            begin = file.seek(max(0, end - io.DEFAULT_BUFFER_SIZE))
            end = begin + len(file.read(end - begin).rstrip(b"\0"))
            if end > begin:
                break
    return size - end if size - end >= MIN_ZERO_TAIL_BYTES else 0


def records(path: Path, offset: int, dtype: np.dtype, declared: int | None = None) -> Iterator[np.ndarray]:
    """The whole records from `offset` on, in pieces, without any zeros that end the file."""
    size = path.stat().st_size
    end = max(size - zero_tail(path), offset)
    count = (end - offset) // dtype.itemsize
    # A record may end in zeros of its own, but lost data begins at the edge of a disk block.
    record_end = offset + (count + 1) * dtype.itemsize
    if (end - offset) % dtype.itemsize and record_end <= min(size, end + -end % DISK_BLOCK_BYTES):
        count += 1
    count = min(count, declared) if declared is not None else count
    with path.open("rb") as file:
        file.seek(offset)
        step = max(PACKET_EVENTS, MIN_PIECE_BYTES // dtype.itemsize)
        for begin in range(0, count, step):
            piece = np.empty(min(step, count - begin) * dtype.itemsize, np.uint8)
            yield np.frombuffer(piece[: file.readinto(piece.data)], dtype)
    if declared is not None and count < declared:
        say_cut(path, f"{count:,} of {declared:,} events are there")
    elif declared is None and (rest := size - offset - count * dtype.itemsize):
        say_cut(path, f"its last {rest:,} bytes are zeros or an unfinished record")


def choose(names: Sequence[str], wanted: str | int | None, kind: str, flag: str) -> int:
    """Which of a file's cameras or bodies is wanted, by name, by number or by part of a name."""
    listed = ", ".join(f"{number} ({name})" for number, name in enumerate(names))
    if wanted is None:
        if len(names) == 1:
            return 0
        raise SpikeplaceError(f"has {len(names)} {kind}: {listed}; pick one with {flag}")
    text = str(wanted)
    for matches in (
        [number for number, name in enumerate(names) if name == text],
        [number for number in range(len(names)) if str(number) == text],
        [number for number, name in enumerate(names) if text.lower() in name.lower() and not text.isdigit()],
    ):
        if len(matches) == 1:
            return matches[0]
    raise SpikeplaceError(f"{flag} {text} does not pick one of its {kind}: give one of {listed}")


def _brief(error: BaseException) -> str:
    return " ".join(str(error).split())[:160] or type(error).__name__
