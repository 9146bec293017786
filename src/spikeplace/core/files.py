"""Writing files so that nothing of the user's is ever lost: not to a wrong name, nor to a failure."""

import logging
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.outputs import FileKind

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def as_path(value: object, what: str) -> Path:
    """A caller's argument as a path. `what` says what it should name, such as "a map"."""
    if not isinstance(value, str | bytes | os.PathLike):
        raise SpikeplaceError(f"a value of type {type(value).__name__} is not {what}; give its path")
    return Path(os.fsdecode(value))


def check_output(path: Path, kind: FileKind) -> None:
    """Refuse a name that holds anything but an empty file or our own of this kind. Makes its folder."""
    with writing(path):
        target = _target(path)
        if any(parent.is_file() for parent in target.parents):
            raise SpikeplaceError(f"{path.parent}: is not a folder; write somewhere else")
        if target.is_symlink() or (path.exists() and not path.is_file()):  # only a loop is still a link
            raise SpikeplaceError(f"{path}: is not a plain file; give the name of a file to write")
        if target.exists() and target.stat().st_size and not kind.holds(target):
            raise SpikeplaceError(
                f"{path}: is not {kind.name} that spikeplace wrote, so it is kept;"
                " write somewhere else, or delete it first"
            )
        if target.exists() and not os.access(target, os.W_OK):
            raise SpikeplaceError(f"{path}: is read-only; write somewhere else, or make it writable")
        target.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(target.parent, os.W_OK):
            raise SpikeplaceError(f"{path}: its folder is read-only; write somewhere else")


@contextmanager
def replacing(path: PathLike, kind: FileKind) -> Iterator[Path]:
    """Yield a temporary file, with the same suffix, that becomes `path` if the block succeeds.

    A symbolic link stays and its target is replaced. The old file's mode and owner are kept.
    """
    path = as_path(path, "a file to write")
    check_output(path, kind)
    target = _target(path)
    temporary = target.with_name(f".{path.stem[:40]}.{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        with writing(path):
            temporary.touch(exist_ok=False)
            before = (target if target.exists() else temporary).stat()
            temporary.chmod(stat.S_IMODE(before.st_mode) | stat.S_IWUSR)  # a private file is never exposed
            yield temporary
            with temporary.open("ab") as file:
                os.fsync(file.fileno())  # or a power cut could leave neither the old content nor the new
            # Only root gives files away, and Windows has no chown.
            with suppress(PermissionError, AttributeError):
                os.chown(temporary, before.st_uid, before.st_gid)
            temporary.chmod(stat.S_IMODE(before.st_mode))
            check_output(path, kind)  # the block may have taken hours
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_file(path: PathLike, kind: FileKind, content: bytes) -> None:
    with replacing(path, kind) as temporary:
        temporary.write_bytes(content)


def remove_own(path: Path, kind: FileKind) -> None:
    """Delete the file if spikeplace wrote it as this kind, and otherwise leave it."""
    if path.is_file() and kind.holds(path):
        path.unlink(missing_ok=True)


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn a full disk, or any other refusal by the system, into one line that names the output."""
    try:
        yield
    except OSError as error:
        raise SpikeplaceError(
            f"{path}: cannot be written ({error.strerror or error}); free some space, or write somewhere else"
        ) from error


@contextmanager
def updating(path: PathLike) -> Iterator[None]:
    """Hold while a file is read, changed and written back. Any other process that updates it waits."""
    from filelock import FileLock, Timeout

    target = _target(as_path(path, "a file to change"))
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("%s: waiting for another process that is changing it", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))
