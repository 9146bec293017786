import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spikeplace.core.events import Sensor
from spikeplace.core.lens import Lens, Mount

DAVIS = Sensor(240, 180)
PLUMB_BOB = Lens(DAVIS, 199.1, 198.8, 132.2, 110.7, "pinhole", (-0.368, 0.151, -0.003, -0.0076, 0.01))
RATIONAL = Lens(DAVIS, 200, 201, 120, 90, "pinhole", (0.5, 0.1, 0.001, 0.002, 0.01, 0.8, 0.2, 0.03))
FISHEYE = Lens(DAVIS, 70, 71, 118, 92, "fisheye", (-0.02, 0.01, -0.002, 0.0003))


@pytest.mark.parametrize("lens", [PLUMB_BOB, RATIONAL])
def test_a_pinhole_follows_opencvs_equations(lens):
    k1, k2, p1, p2, k3, k4, k5, k6 = (*lens.distortion, 0, 0, 0)[:8]
    x, y = 0.4, -0.3  # right and down
    r2 = x * x + y * y
    gain = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    column = lens.cx + lens.fx * (x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x))
    row = lens.cy + lens.fy * (y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y)
    assert lens.pixels([2, -2 * x, -2 * y]) == pytest.approx([column, row])


def test_a_fisheye_follows_opencvs_equations_past_a_right_angle():
    a = 1.7
    radius = a * (1 - 0.02 * a**2 + 0.01 * a**4 - 0.002 * a**6 + 0.0003 * a**8)
    assert FISHEYE.pixels([np.cos(a), np.sin(a), 0]) == pytest.approx([118 - 70 * radius, 92])


@pytest.mark.parametrize("lens", [PLUMB_BOB, RATIONAL, FISHEYE])
def test_directions_invert_pixels(lens):
    pixels = np.moveaxis(np.mgrid[0:240:2, 0:180:2], 0, -1)
    directions = lens.directions(pixels)
    np.testing.assert_allclose(np.linalg.norm(directions, axis=-1), 1)
    np.testing.assert_allclose(lens.pixels(directions), pixels, atol=1e-3)


def test_nothing_is_seen_behind_a_pinhole_or_past_a_fold():
    assert np.isnan(PLUMB_BOB.pixels([[-1, 0.1, 0], [-1, 0, 0], [0, 1, 0]])).all()
    folding = Lens(DAVIS, 200, 200, 120, 90, "pinhole", (-1 / 3,))  # turns back at 45 degrees
    assert np.isnan(folding.pixels([[1, 0.99, 0], [1, 1.01, 0]])[:, 0]).tolist() == [False, True]
    assert np.isnan(folding.directions([120 + 200 * 0.67, 90])).all()


def test_the_field_of_view_spans_the_sensors_edges():
    assert Lens(DAVIS, 120, 120, 119.5, 89.5).fov_deg == pytest.approx(90)
    assert Lens(DAVIS, 240 / 3.5, 70, 100, 89.5, "fisheye").fov_deg == pytest.approx(np.degrees(3.5))


def test_a_mount_turns_then_tilts_up_then_rolls():
    assert (Mount(pitch=0.2).rotation @ [1, 0, 0])[2] > 0
    expected = Rotation.from_euler("ZYX", [0.3, -0.2, 0.1]).as_matrix()
    np.testing.assert_allclose(Mount(yaw=0.3, pitch=0.2, roll=0.1).rotation, expected)
