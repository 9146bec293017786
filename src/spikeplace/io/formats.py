"""Telling a file's format by its content."""

import re
from pathlib import Path

from spikeplace.core.errors import SpikeplaceError

BAG_SUFFIXES = (".mcap", ".db3", ".zstd")
SIGNATURES = {
    b"#!AER-DAT4": "aedat4",
    b"#!AER-DAT": "aedat2",
    b"\x93NUMPY": "npy",
    b"Event Stream": "event_stream",
    b"\x89HDF": "hdf5",
    b"PAR1": "parquet",
    b"PK\3\4": "zip",
    b"\x1f\x8b": "gzip",
    b"#ROSBAG": "ros",
    b"\x89MCAP": "ros",
    b"SQLite format 3": "ros",
}


def format_of(path: Path) -> str:
    """One of SIGNATURES' values, or "prophesee", "text", "folder" or "unknown"."""
    if not path.exists():
        raise SpikeplaceError("no such file or folder; check the name")
    if path.is_dir():
        return "ros" if any(file.suffix in BAG_SUFFIXES for file in path.iterdir()) else "folder"
    if not path.is_file():
        raise SpikeplaceError("is not a plain file; save the data to one first")
    with path.open("rb") as file:
        head = file.read(4096).rstrip(b"\0")
    if not head:
        raise SpikeplaceError("is empty; check that it was recorded and copied whole")
    for signature, kind in SIGNATURES.items():
        if head.startswith(signature):
            return kind
    binary = re.search(rb"[\0-\x08]", head)
    if head.startswith(b"% ") and (binary or path.suffix.lower() in (".raw", ".dat")):
        return "prophesee"
    return "unknown" if binary else "text"
