"""Satellite fixes in NMEA and GPX, and their projection to metres."""

import logging
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.io.poses.raw import RawPoses
from spikeplace.io.streams import salvaged
from spikeplace.io.tables import HEAD_LINES

log = logging.getLogger(__name__)

FIX = re.compile(r"\$[A-Z]{2}(RMC|GGA),\S{0,120}")
GPX = re.compile(r"<(\w+:)?gpx\b")
MAX_DEGREES_AND_MINUTES = 18_000  # 180 degrees, as NMEA writes them
DAY_S = 86_400
UNDATED = date(1970, 1, 1)


def is_nmea(lines: list[str]) -> bool:
    return any(FIX.search(line) for line in lines[:HEAD_LINES])


def read_nmea(path: Path, lines: list[str]) -> RawPoses:
    """From RMC sentences, which have a date; without them, from GGA, in seconds since midnight UTC."""
    pynmea2 = import_extra("pynmea2", "formats", "reading NMEA")
    fixes: dict[str, list[tuple[float, float, float]]] = {"RMC": [], "GGA": []}
    broken = 0
    for match in filter(None, map(FIX.search, lines)):
        try:
            fix = pynmea2.parse(match[0], check=True)
            if fix.is_valid and fix.lat and fix.lon:
                moment = datetime.combine(getattr(fix, "datestamp", UNDATED), fix.timestamp, UTC)
                fixes[match[1]].append((moment.timestamp(), fix.latitude, fix.longitude))
        except ValueError, TypeError:
            broken += 1
    if broken:
        log.warning("%s: skipped %d broken sentences", path, broken)
    if not any(fixes.values()):
        raise SpikeplaceError("has no valid RMC or GGA fix: record where the receiver sees the sky")
    table = np.array(fixes["RMC"] or fixes["GGA"])
    t = table[:, 0] if fixes["RMC"] else np.unwrap(table[:, 0], period=DAY_S)
    return RawPoses(t, table[:, 1:], unit="latlon", time_unit="s")


def is_gpx(lines: list[str]) -> bool:
    return lines[0].lstrip()[:1] in "<" and any(GPX.search(line[:4000]) for line in lines[:HEAD_LINES])


def read_gpx(path: Path) -> RawPoses:
    """The points of all tracks. Waypoints and planned routes are not where the receiver was."""

    def points() -> Iterator[tuple[float, float, float]]:
        with path.open("rb") as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.rpartition("}")[2] == "trkpt":
                    time = element.findtext("{*}time", "").strip()
                    moment = datetime.fromisoformat(time) if time else None
                    t = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else np.nan
                    yield t, float(element.get("lat", "nan")), float(element.get("lon", "nan"))
                    element.clear()

    table = np.array(list(salvaged(path, points()))).reshape(-1, 3)
    if not len(table):
        raise SpikeplaceError("has no track points: export the recorded track, not a route or waypoints")
    timed = np.isfinite(table[:, 0]).any()
    return RawPoses(table[:, 0] if timed else None, table[:, 1:], unit="latlon", time_unit="s")


def projected(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Metres east and north [n, 2] in the UTM zone of the first fix, so that a site's trips share a frame."""
    utm = import_extra("utm", "formats", "reading latitude and longitude")
    xy = np.full((len(latitude), 2), np.nan)
    fixed = np.isfinite(latitude + longitude) & ((latitude != 0) | (longitude != 0))  # zeros mean no fix
    if not fixed.any():
        return xy
    degrees = np.array([latitude[fixed], longitude[fixed]])
    if not (degrees % 1).any() and abs(degrees).max() > MAX_DEGREES_AND_MINUTES:
        degrees /= 1e7  # as u-blox and MAVLink count them
    latitude, longitude = degrees
    if latitude.min() < -80 or latitude.max() > 84 or abs(longitude).max() > 180:
        north, east = (values[np.argmax(abs(values))] for values in degrees)
        raise SpikeplaceError(
            f"latitude {north:g} or longitude {east:g} is out of range:"
            " give decimal degrees, between 80 south and 84 north"
        )
    zone = utm.latlon_to_zone_number(latitude[0], longitude[0])
    log.info("positions are metres east and north in UTM zone %d", zone)
    xy[fixed] = np.transpose(
        utm.from_latlon(latitude, longitude, zone, force_northern=bool(latitude[0] >= 0))[:2]
    )
    return xy
