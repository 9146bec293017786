"""Seconds and metres: from what a file says or makes plain, and never from a guess."""

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io import tables
from spikeplace.io.poses import gnss
from spikeplace.io.poses.faults import sustained
from spikeplace.io.poses.raw import RawPoses
from spikeplace.io.poses.travel import lengths

TICKS_PER_S = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
DATES_S = (1e8, 1e10)  # the years 1973 to 2286
PERIODS_S = (0.0009, 2.5)  # between two poses
MAX_LOGGER_PERIOD_S = 20.0  # a slow logger may write seconds this far apart
MAX_COUNTED_ROWS = 5000  # more rows of whole numbers, one or two apart, are as likely milliseconds
MIN_COUNTED_M_S, MIN_COUNTED_ROWS = 0.05, 100  # a slower drive of so many rows was logged at over 1 Hz
DEGREES = ("latlon", "lonlat")
MAX_SPEED_M_S = 70.0
FAST_M_S, MAX_SWERVE_M_S2 = 12.0, 8.0  # at such a speed, tyres allow no sharper turn
DEGREES_A_SECOND = (1e-7, 1e-3)  # about 1 cm/s to 100 m/s
FRAME_NUMBERS = "its times may be frame numbers: give their rate with --pose-rate, or --pose-time-unit s"


def in_seconds(t: np.ndarray, stated: str, given: str | None) -> np.ndarray:
    if stated and given and tables.scale(stated, tables.SECONDS) != tables.scale(given, tables.SECONDS):
        raise SpikeplaceError(f"has its times in {stated}, not {given}: leave out --pose-time-unit")
    return t / round(1 / tables.scale(stated or given or _time_unit(t), tables.SECONDS))


def counting_step(t: np.ndarray) -> float:
    """The times' step if they may be frame numbers: whole, no dates, and 1 or 2 apart. Otherwise 0."""
    if (t[:100] % 1 > 0).any() or len(t := _distinct(t)) < 2 or t[0] > DATES_S[0]:
        return 0.0
    step = float(np.median(np.diff(t)))
    return step if step <= 2 and not (t % 1).any() else 0.0


def check_seconds(t: np.ndarray, xy: np.ndarray) -> None:
    """Refuse times that count 0, 1, 2 where the robot, if they were seconds, would only ever crawl."""
    speed = sustained(lengths(np.diff(xy, axis=0)) / np.diff(t), 5)
    if len(t) > MIN_COUNTED_ROWS and 0 < speed < MIN_COUNTED_M_S:
        raise SpikeplaceError(f"in seconds it would never pass {speed:.2g} m/s, so {FRAME_NUMBERS}")


def _distinct(t: np.ndarray) -> np.ndarray:
    t = t[np.isfinite(t)]
    return t if (t[1:] > t[:-1]).all() else np.unique(t)


def _time_unit(t: np.ndarray) -> str:
    """The one unit that makes the times dates, or else gives a rate at which poses are recorded."""
    if len(t := _distinct(t)) < 2:
        return "s"
    step, middle = np.median(np.diff(t)), t[len(t) // 2]
    for unit, ticks in TICKS_PER_S.items():
        if DATES_S[0] < middle / ticks < DATES_S[1] and step / ticks < 3 * MAX_LOGGER_PERIOD_S:
            return unit
    fitting = [unit for unit, ticks in TICKS_PER_S.items() if PERIODS_S[0] < step / ticks <= PERIODS_S[1]]
    if step <= PERIODS_S[1] and (len(t) <= MAX_COUNTED_ROWS or (t % 1).any()):
        return "s"
    if len(fitting) == 1 and step > MAX_LOGGER_PERIOD_S:
        return fitting[0]
    raise SpikeplaceError(
        f"its times rise by {step:g} a row, in no clear unit: give --pose-time-unit s, ms, us or ns"
    )


def in_metres(raw: RawPoses, given: str | None) -> np.ndarray:
    """The positions, which are NaN where a receiver had no fix."""
    unit, given = raw.unit, given and str(given).lower()
    if unit and given and _size(unit) != _size(given):
        raise SpikeplaceError(f"says that it is in {unit}, not {given}: leave out --pose-unit")
    if (unit := unit or given or "m") in DEGREES:
        first, second = raw.position.T[:2]
        return gnss.projected(*((first, second) if unit == "latlon" else (second, first)))
    return raw.position * tables.scale(unit, tables.METRES)


def _size(unit: str) -> float | str:
    return unit if unit in DEGREES else tables.scale(unit, tables.METRES)


def check_metres(t: np.ndarray, xy: np.ndarray) -> None:
    """Refuse positions of no named unit whose motion no vehicle could make in metres."""
    step_s = min(1.0, (t[-1] - t[0]) / 4)
    rows = np.flatnonzero(np.diff(np.floor((t - t[0]) / step_s), prepend=-1))  # the first of each step
    steps_s = np.diff(t[rows])
    velocity = np.diff(xy[rows] @ [1, 1j]) / steps_s
    speed = sustained(abs(velocity), 5)
    before, after = velocity[:-1], velocity[1:]
    driving = (abs(after) > FAST_M_S) & ((after * before.conj()).real > 0.3 * abs(after * before))
    leftward = driving * (after / (before + 1e-30)).imag * abs(before) / steps_s[1:]
    # A receiver's noise swings to one side and straight back, while a turn keeps to its side.
    kept_up = abs(np.convolve(np.r_[0, leftward, 0, 0], np.ones(3) / 3, "valid")[: len(leftward)])
    swerve = sustained(np.minimum(abs(leftward), kept_up), 3)
    if speed > MAX_SPEED_M_S or swerve > MAX_SWERVE_M_S2:
        raise SpikeplaceError(
            f"in metres it would {'drive' if speed > MAX_SPEED_M_S else 'turn sharply'} at {speed:.0f} m/s:"
            " give --pose-unit mm or cm, or m if that is right"
        )
    nearer, further = np.sort(abs(xy[rows]).max(axis=0))
    extents = np.ptp(xy[rows], axis=0)
    creeps = DEGREES_A_SECOND[0] < speed < DEGREES_A_SECOND[1] and extents.max() > 3 * speed * step_s
    if creeps and 0 < nearer <= 90 and 1 < further <= 180:
        raise SpikeplaceError(
            "its x and y look like degrees on the globe: give --pose-unit latlon or lonlat,"
            " in their order, or m if they are metres"
        )
