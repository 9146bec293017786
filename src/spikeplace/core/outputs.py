"""Every kind of file that spikeplace writes, and how to know one of its own again.

An output may replace only a file of its own kind, so a pattern must never match a user's file. Where a
format is a common one, the writer puts a mark into it. To add a kind, add a line here and give it to
`core.files.replacing`.
"""

import re
from pathlib import Path
from typing import NamedTuple

END_BYTES = 4 << 20


class FileKind(NamedTuple):
    name: str  # as an error message says it
    pattern: bytes  # a regular expression, matched from the file's first byte

    def holds(self, path: Path) -> bool:
        """Whether spikeplace wrote this file, as this kind. Of a large file only both ends are read."""
        with path.open("rb") as file:
            head = file.read(END_BYTES)
            file.seek(max(path.stat().st_size - END_BYTES, len(head)))
            return re.match(self.pattern, head + file.read(), re.DOTALL) is not None


MAP = FileKind("a map", rb'.{8}\{"__metadata__":\{.*"spikeplace":"\d+"')
WEIGHTS = FileKind("pretrained weights", rb'.{8}\{"__metadata__":\{"spikeplace":"pretrained"')
CHECKPOINT = FileKind("a checkpoint", rb"PK\x03\x04.*\0key.{,9}X@\0\0\0[0-9a-f]{64}.{,9}X\x04\0\0\0done")
NIR = FileKind("a NIR graph", rb"\x89HDF.*\[ON and OFF, row, column\], (scaled to a mean of 1|unit events)")
ONNX = FileKind("an ONNX model", rb"\x08.\x12\nspikeplace")  # its version, then its producer

TUM_MARK = "# fixes written by spikeplace"
FIXES_CSV = FileKind("a CSV of fixes", rb"t,x,y,yaw,status,confidence,room,place,var_x,")
FIXES_TUM = FileKind("a TUM file of fixes", TUM_MARK.encode())

PICTURE_MARK = "drawn by spikeplace"
_MARKED_PICTURE = b"|".join(
    start + PICTURE_MARK.encode()
    for start in (
        rb"\x89PNG.{,200}Software\0",
        rb"\xff\xd8.{,200}\xff\xfe..",  # JPEG's comment
        rb"<\?xml.{,2000}<dc:title>",
        rb"%PDF-1\.4\n%\xac\xdc.*/Creator \(",  # as Matplotlib begins it: a paper may embed our picture
    )
)
# Release 0.1.0 marked no picture. Its reports' plots and the demo's have an unusual width and resolution.
_UNMARKED_PICTURE = rb"|\x89PNG.{8}IHDR\0\0%b.{,40}Software\0Matplotlib.{,80}pHYs\0\0\x18\x9b"
PICTURE = FileKind("a picture", _MARKED_PICTURE)
REPORT_PICTURE = FileKind("a report's picture", _MARKED_PICTURE + _UNMARKED_PICTURE % rb"\x03\x00")
DEMO_PICTURE = FileKind("the demo's picture", _MARKED_PICTURE + _UNMARKED_PICTURE % rb"\x06\x40")
VIDEO = FileKind("a video", rb".{4}ftyp.*\xa9cmt.{,24}" + PICTURE_MARK.encode())

REPORT = FileKind("a report", rb"<!doctype html>.*<dt>Made by</dt><dd>spikeplace ")
METRICS = FileKind("a file of metrics", rb'\{\r?\n.*\n  "protocol": \{\s+"spikeplace": "')
RESULTS = FileKind("a file of results", rb'\{\s+"spikeplace": "[^"]+",\s+"simulated": ')
STAGE_RESULT = FileKind("a stage's result", rb'\{\s+"key": "[0-9a-f]{16}"')
STAGE_ARRAYS = FileKind("a stage's arrays", rb"PK\x03\x04.{26}(errors|route)\.npy")
TRIP_KEY = FileKind("a trip's key", rb"[0-9a-f]{16}\Z")

LENS_MARK = "# written by spikeplace"
LENS = FileKind("a lens", LENS_MARK.encode())
SIMULATED_SETTINGS = FileKind("a trip's conditions", rb'\{\s+"(world|video)": .*"seed": \d')
SIMULATED_EVENTS = FileKind(
    "a file of events", rb"\x93NUMPY.{4}" + re.escape(b"{'descr': [('t', '<i8'), ('x', '<u2'), ('y', '<u2'),")
)
SIMULATED_POSES = FileKind("a table of poses", rb"t,x,y,yaw\s+0\.00(,-?\d+\.\d{5}){3}\s+0\.01,")
SIMULATED_FRAME = FileKind("a frame", rb"\x89PNG")
