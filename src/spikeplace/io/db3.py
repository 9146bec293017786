"""The messages of a ROS 2 bag in SQLite whose end is lost.

SQLite takes zeros, and the missing part of a page, for a message's data. It is shown whole pages only.
"""

import struct
import uuid
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from spikeplace.core.errors import import_extra
from spikeplace.io.streams import DISK_BLOCK_BYTES, zero_tail

HEADER = struct.Struct(">16xH10xI")  # the bytes of a page, and the number of pages


def lacks_pages(path: Path) -> bool:
    """Whether its last page is missing or all zeros. Fewer zeros cannot be told from a message's own."""
    (page, pages), size = _layout(path), path.stat().st_size
    return size < pages * page or size - zero_tail(path) <= (pages - 1) * page


def walk(path: Path, wanted: str) -> Iterator[tuple[str, str, bytes]]:
    """Each message's topic and type, with its data only on the wanted topic.

    Another topic's data may truly end in zeros, as a black image does, and must not end the walk.
    """
    apsw = import_extra("apsw", "ros", "recovering a cut .db3 file")
    page, size = _layout(path)[0], path.stat().st_size
    end = size - zero_tail(path)
    end = min(size, end + -end % DISK_BLOCK_BYTES)  # lost data begins at the edge of a disk block

    class WholePages(apsw.VFSFile):  # type: ignore[name-defined]
        def xFileSize(self) -> int:
            return end // page * page

    class Files(apsw.VFS):  # type: ignore[name-defined]
        def xOpen(self, name: object, flags: list[int]) -> WholePages:
            return WholePages("", name, flags)

    name, flags = uuid.uuid4().hex, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    _files = Files(name, "")  # registered for as long as it lives
    with closing(apsw.Connection(f"{path.resolve().as_uri()}?immutable=1", flags, name)) as database:
        database.execute("PRAGMA writable_schema = ON")  # accepts a file shorter than its header says
        yield from database.execute(
            "SELECT name, type, iif(name = ?, data, x'')"
            " FROM messages CROSS JOIN topics ON topic_id = topics.id",
            (wanted,),
        )


def _layout(path: Path) -> tuple[int, int]:
    with path.open("rb") as file:
        page, pages = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size, b"\0"))
    return page if page > 1 else 65536, pages  # the header's 1 stands for 65536
