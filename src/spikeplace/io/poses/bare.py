"""Tables of poses without names: the layout is told from the number of columns and from their values."""

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.poses import travel
from spikeplace.io.poses.raw import RawPoses

MATRIX_WIDTHS = (12, 13, 16)  # KITTI's 3x4, the same with a time or a number, and 4x4
KITTI_HZ = 10.0
MIN_DATE = 1e8
MIN_NS_STEP = 1e6
MIN_TURN_DEG = 80
UNKNOWN = "has no columns named x and y, and is not TUM or KITTI text: save it as UTF-8 with the header t,x,y"


def read_raw(rows: np.ndarray, rate_hz: float | None, commas: bool = False) -> RawPoses:
    """`commas` says that the rows come from a CSV file, as those of EuRoC and VINS do."""
    width, finite = rows.shape[1], np.isfinite(rows)
    whole = rows if finite.all() else rows[finite.all(axis=1)]
    if width == 2:
        return RawPoses(None, rows)
    if width == 3:
        return _three_columns(rows, whole, rate_hz)
    if width == 4 and _is_time(whole[:, 0]) and (radians := _yaw_unit(whole[:, 1:])):
        return RawPoses(rows[:, 0], rows[:, 1:3], yaw=rows[:, 3] * radians)
    if width == 7 and _are_quaternions(whole[:, 3:]):
        return RawPoses(None, rows[:, :3], _w_last(rows[:, :3], rows[:, 3:], False))
    for first in range(1 + (width == 13)) if width in MATRIX_WIDTHS else ():
        if (raw := _kitti(rows[:, first : first + 12])) is not None:
            return raw._replace(t=rows[:, 0]) if first else raw
    if width >= 8 and _are_quaternions(whole[:, 4:8]):
        t = whole[:, 0]
        euroc = commas and len(t) > 1 and not (t % 1).any() and np.median(abs(np.diff(t))) >= MIN_NS_STEP
        quaternions = _w_last(rows[:, 1:4], rows[:, 4:8], bool(euroc))
        return RawPoses(rows[:, 0], rows[:, 1:4], quaternions, time_unit="ns" if euroc else "")
    raise SpikeplaceError(UNKNOWN)


def _three_columns(rows: np.ndarray, whole: np.ndarray, rate_hz: float | None) -> RawPoses:
    """Either t x y, or x y theta, or x y z."""
    first, radians = whole[:, 0], _yaw_unit(whole)
    # A robot that drives along x at a steady speed has a first column just like times.
    steered = radians and (whole[:, 2].std() * radians > 0.1 or not (_is_even(first) or first[0] > MIN_DATE))
    if _is_time(first) and not steered:
        if _has_rate(first, rate_hz) or (len(first) > 10 and _is_even(first)):
            return RawPoses(rows[:, 0], rows[:, 1:])
        raise SpikeplaceError(
            "its first column rises like times, but not at the given rate:"
            " leave out --pose-rate, or add the header x,y,z"
        )
    if radians:
        return RawPoses(None, rows[:, :2], yaw=rows[:, 2] * radians)
    _, y, z = whole.std(axis=0) if len(whole) else np.zeros(3)
    return RawPoses(None, rows if y < 0.1 * z else rows[:, :2])


def _is_time(column: np.ndarray) -> bool:
    """Times are dates, or rise, or are evenly spaced in any order."""
    if len(column) < 2 or np.median(column) > MIN_DATE:
        return True
    return _is_even(column) or bool(np.mean(np.diff(column) >= 0) >= 0.95)


def _has_rate(t: np.ndarray, rate_hz: float | None) -> bool:
    if rate_hz is None or len(t) < 2 or t[0] > MIN_DATE:
        return True
    step = np.median(np.diff(np.sort(t)))
    return any(0.8 < step * rate_hz / ticks < 1.25 for ticks in (1, 1e3, 1e6, 1e9))


def _is_even(column: np.ndarray) -> bool:
    steps = np.diff(np.sort(column))
    usual = np.median(steps) if len(steps) else 0
    return bool(usual > 0 and np.mean(abs(steps - usual) < 0.1 * usual) >= 0.9)


def _yaw_unit(rows: np.ndarray) -> float | None:
    """The radians in one unit of the third column, if the first two move that way, forwards or in reverse."""
    if len(rows) < 10:
        return None
    steps, middles = travel.strides(rows[:, :2])
    # Any small number, read as degrees, points along x; so degrees must turn widely to count.
    for unit in (1.0, np.pi / 180) if np.ptp(rows[:, 2]) > MIN_TURN_DEG else (1.0,):
        if abs((steps @ [1, 1j] * np.exp(-1j * unit * rows[middles, 2])).real).sum() > 0.98:
            return unit
    return None


def _are_quaternions(columns: np.ndarray) -> bool:
    """Of unit length, or all zeros where the tracker was lost."""
    lengths = travel.lengths(columns)
    return bool(not len(lengths) or np.mean((abs(lengths - 1) < 0.05) | (lengths == 0)) > 0.9)


def _w_last(position: np.ndarray, quaternions: np.ndarray, w_first: bool) -> np.ndarray:
    """In the layout's usual order, unless only the other keeps one axis of the body along its travel."""
    orders = [quaternions, quaternions[:, [1, 2, 3, 0]]]
    usual, other = orders[::-1] if w_first else orders
    needed = max(travel.ALONG, np.linalg.norm(travel.in_body(position, usual)) + 0.1)
    return other if needed < 1 and np.linalg.norm(travel.in_body(position, other)) > needed else usual


def _kitti(rows: np.ndarray) -> RawPoses | None:
    from scipy.spatial.transform import Rotation

    matrices = rows.reshape(-1, 3, 4)
    rotations = np.nan_to_num(matrices[:, :, :3])
    proper = abs(rotations @ rotations.swapaxes(1, 2) - np.eye(3)).max(axis=(1, 2), initial=0) < 0.05
    proper &= np.linalg.det(rotations) > 0
    if not proper.any() or proper.mean() < 0.5:
        return None
    quaternions = np.zeros((len(rows), 4))
    quaternions[proper] = Rotation.from_matrix(rotations[proper]).as_quat()
    return RawPoses(None, matrices[:, :, 3], quaternions, rate_hz=KITTI_HZ)
