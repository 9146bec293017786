"""Poses as latitude and longitude."""

from datetime import UTC, datetime

import numpy as np
import pytest

from spikeplace import SpikeplaceError, read_poses
from tests.drive import XY, YAW, T, assert_drive


@pytest.fixture(scope="module")
def degrees():
    import utm

    return np.column_stack(utm.to_latlon(*(XY + np.array([400_000, 5_600_000])).T, 32, northern=True))


def test_latitude_and_longitude(saved, degrees, tmp_path):
    assert_drive(read_poses(saved(T, degrees[:, ::-1], header="time,Longitude,Latitude")), False, 0.01)
    assert_drive(read_poses(saved(T, np.rint(degrees * 1e7), header="t,lat,lon")), False, 0.03)
    with pytest.raises(SpikeplaceError, match="--pose-unit latlon"):
        read_poses(saved(T, degrees, YAW, header="t,x,y,yaw"))
    assert_drive(read_poses(saved(T, degrees), unit="latlon"), False, 0.01)
    points = "".join(
        f'<trkpt lat="{north}" lon="{east}">'
        f"<time>{datetime.fromtimestamp(1.7e9 + t, UTC).isoformat()}</time></trkpt>"
        for t, (north, east) in zip(T, degrees, strict=True)
    )
    path = tmp_path / "lap.gpx"
    whole = f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><wpt lat="1" lon="1"/><trk><trkseg>{points}'
    for end in ("</trkseg></trk></gpx>", '<trkpt lat="5'):
        path.write_text(f'<?xml version="1.0"?>\n{whole}{end}')
        assert_drive(read_poses(path), False, 0.01)


def test_latitude_and_longitude_in_radians(saved):
    degrees = [47.4, 9] + XY[:, ::-1] / [111_180, 75_490]
    poses = read_poses(saved(T, np.radians(degrees), header="t,lat [rad],lon [rad]"))
    assert_drive(poses, yaw=False, atol=0.02)
