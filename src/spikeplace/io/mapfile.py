"""The map file: safetensors, with its settings as JSON metadata and a checksum over both."""

import json
import math
import zlib
from collections.abc import Container, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from spikeplace.core import outputs
from spikeplace.core.cells import Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor
from spikeplace.core.files import PathLike, as_path, replacing
from spikeplace.core.presets import COUNTS, EDGES, method_of
from spikeplace.core.settings import Preset
from spikeplace.core.site import Calibration, Codebook, Index, MappedTrip, NamedPlace, Places, SiteData
from spikeplace.io import format1, mapgeometry
from spikeplace.io.mapcheck import check_map

FORMAT_VERSION = 2
_CODES = ("codes", "scales", "lengths")
_BASELINE_CODES = ("counts/codes", "edges/codes")
_BLOCK_BYTES = 2**24


def save_map(site: SiteData, path: PathLike) -> None:
    indexes = {"counts": site.counts_index} | ({"edges": site.edges_index} if site.edges_index else {})
    indexes[_own_index(site.preset)] = site.index
    tensors = {"hot": site.hot} | _named("weights", site.weights) | _named("places", site.places._asdict())
    for name, index in indexes.items():
        tensors |= _named(name, index.codebook.arrays | {key: getattr(index, key) for key in _CODES})
    geometry, keyframes = mapgeometry.pack(site.geometry) if site.geometry else (None, {})
    tensors |= _named("keyframes", keyframes)
    tensors = {name: np.asarray(value, order="C") for name, value in tensors.items()}
    settings = {
        "preset": asdict(site.preset),
        "sensor": site.sensor,
        "frame_us": site.frame_us,
        "cells": asdict(site.cells),
        "trained_on": site.trained_on,
        "metric": site.metric,
        "trips": [trip._asdict() for trip in site.trips],
        "names": [place._asdict() for place in site.names],
        "geometry": geometry,
        "places_only": site.places_only,
        "coders": {name: index.codebook.coder for name, index in indexes.items()},
        "calibration": {name: index.calibration.to_dict() for name, index in indexes.items()},
    }
    text = json.dumps(settings)
    metadata = {"spikeplace": str(FORMAT_VERSION), "settings": text, "crc32": _checksum(text, tensors)}
    with replacing(path, outputs.MAP) as temporary:
        try:
            save_file(tensors, temporary, metadata)
        except SafetensorError as error:
            raise OSError(error) from error


def is_map(path: PathLike) -> bool:
    """Whether a file is, or was meant to be, a map."""
    path = Path(path)
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".map" or file.read(24)[8:] == b'{"__metadata__":'


def load_map(path: PathLike, *, to_localize: bool = False) -> SiteData:
    """`to_localize` leaves on the disk the baselines' codes, which are half of a large map.

    They would then change with a file that is overwritten in place, so the caller must never read them.
    """
    if not (path := as_path(path, "a map")).is_file():
        raise SpikeplaceError(f"{path}: no such map; check the name, or make one with `spikeplace train`")
    try:
        # safetensors checks the layout. All is read through one handle, as a newer map may take the name.
        with path.open("rb") as file, safe_open(path, "numpy"):
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            metadata = header.pop("__metadata__", {})
            if 1 <= (version := int(metadata["spikeplace"])) <= FORMAT_VERSION:
                unread = _BASELINE_CODES if to_localize and "index/codes" in header else ()
                tensors = _read_tensors(file, header, unread)
                if metadata["crc32"] != _checksum(metadata["settings"], tensors, file):
                    raise ValueError("its checksum is wrong")
                settings = json.loads(metadata["settings"])
                if version == 1:
                    format1.upgrade(settings, tensors)
                return check_map(_site(settings, tensors))
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise SpikeplaceError(
            f"{path}: is damaged or not a spikeplace map ({error}); name the map first, or copy it again"
        ) from error
    raise SpikeplaceError(
        f"{path}: has map format {version}, and this release reads up to {FORMAT_VERSION}; upgrade spikeplace"
    )


def _read_tensors(file: BinaryIO, header: dict[str, Any], unread: Container[str]) -> dict[str, np.ndarray]:
    """From the end of the header on. The reader of safetensors would hold each tensor twice."""
    tensors: dict[str, np.ndarray] = {}
    first = file.tell()
    for name, entry in header.items():
        (start, end), kind, shape = entry["data_offsets"], entry["dtype"], tuple(entry["shape"])
        dtype = np.dtype(bool if kind == "BOOL" else f"<{kind[0].lower()}{int(kind[1:]) // 8}")
        if name in unread and end - start > _BLOCK_BYTES:
            tensors[name] = np.memmap(file, dtype, "c", first + start, shape)
        else:
            file.seek(first + start)
            tensors[name] = np.fromfile(file, dtype, math.prod(shape)).reshape(shape)
    return tensors


def _site(settings: dict[str, Any], tensors: dict[str, np.ndarray]) -> SiteData:
    def index(name: str) -> Index:
        parts = _part(name, tensors)
        codes, scales, lengths = (np.asarray(parts.pop(key)) for key in _CODES)
        calibration = Calibration.from_dict(settings["calibration"][name])
        return Index(Codebook(settings["coders"][name], parts), codes, scales, lengths, calibration)

    preset, cells = Preset.from_dict(settings["preset"]), settings["cells"]
    trips: Any = (
        {key: tuple(v) if isinstance(v, list) else v for key, v in t.items()} for t in settings["trips"]
    )
    return SiteData(
        preset=preset,
        sensor=Sensor.parse(tuple(settings["sensor"])),
        frame_us=settings["frame_us"],
        hot=tensors["hot"],
        weights=_part("weights", tensors),
        cells=Cells(tuple(cells["bounds"]), tuple(cells["shape"]), cells["angle"]),
        trained_on=tuple(settings["trained_on"]),
        metric=settings["metric"],
        trips=tuple(MappedTrip(**trip) for trip in trips),
        names=tuple(NamedPlace(**place) for place in settings.get("names", ())),
        places=Places(**_part("places", tensors)),
        index=index(_own_index(preset)),
        counts_index=index("counts"),
        geometry=settings["geometry"]
        and mapgeometry.unpack(settings["geometry"], _part("keyframes", tensors), len(tensors["places/t"])),
        places_only=str(settings["places_only"]),
        edges_index=index("edges") if "edges" in settings["coders"] else None,
    )


def _own_index(preset: Preset) -> str:
    """A baseline's own codes are not saved twice."""
    return {COUNTS: "counts", EDGES: "edges"}.get(method_of(preset), "index")


def _named(prefix: str, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": value for name, value in tensors.items()}


def _part(prefix: str, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.partition("/")[2]: value for name, value in tensors.items() if name.startswith(f"{prefix}/")}


def _checksum(text: str, tensors: Mapping[str, np.ndarray], file: BinaryIO | None = None) -> str:
    crc = zlib.crc32(text.encode())
    for name, value in sorted(tensors.items()):
        crc = zlib.crc32(f"{name}{value.dtype}{value.shape}".encode(), crc)
        for block in _blocks(value, file):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}"


def _blocks(value: np.ndarray, file: BinaryIO | None) -> Iterator[bytes | memoryview]:
    """Its bytes. One that stays on the disk is read from the file, as its mapping would bring it all in."""
    if file and isinstance(value, np.memmap):
        file.seek(value.offset)
        for start in range(0, value.nbytes, _BLOCK_BYTES):
            yield file.read(min(_BLOCK_BYTES, value.nbytes - start))
    else:
        yield value.ravel().view(np.uint8).data
