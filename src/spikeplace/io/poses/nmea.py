"""GPS fixes in NMEA sentences, as UTM coordinates, so that all trips of a site share one frame."""

import logging
import re
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.io.poses.tracks import Track
from spikeplace.io.tables import HEAD_LINES

log = logging.getLogger(__name__)

FIX = re.compile(r"\$[A-Z]{2}(RMC|GGA),\S{0,120}")
DAY_S = 86_400
UNDATED = date(1970, 1, 1)


def is_nmea(lines: list[str]) -> bool:
    return any(FIX.search(line) for line in lines[:HEAD_LINES])


def read_track(path: Path, lines: list[str]) -> Track:
    """From RMC sentences, which have a date; without them, from GGA, in seconds since midnight UTC."""
    pynmea2, utm = (import_extra(module, "formats", "reading NMEA") for module in ("pynmea2", "utm"))
    fixes: dict[str, list[tuple[float, float, float]]] = {"RMC": [], "GGA": []}
    broken = 0
    for match in filter(None, map(FIX.search, lines)):
        try:
            fix = pynmea2.parse(match[0], check=True)
            if fix.is_valid and fix.lat and fix.lon:
                moment = datetime.combine(getattr(fix, "datestamp", UNDATED), fix.timestamp, UTC)
                fixes[match[1]].append((moment.timestamp(), fix.latitude, fix.longitude))
        except (ValueError, TypeError):
            broken += 1
    if broken:
        log.warning("%s: skipped %d broken sentences", path, broken)
    if not any(fixes.values()):
        raise SpikeplaceError("has no valid RMC or GGA fix: record where the receiver sees the sky")
    t, latitude, longitude = np.array(fixes["RMC"] or fixes["GGA"]).T
    zone = utm.latlon_to_zone_number(latitude[0], longitude[0])
    east, north, _, _ = utm.from_latlon(latitude, longitude, zone, force_northern=bool(latitude[0] >= 0))
    log.info("%s: positions are metres east and north in UTM zone %d", path, zone)
    return Track(
        t if fixes["RMC"] else np.unwrap(t, period=DAY_S), np.stack([east, north], axis=1), None, "m"
    )
