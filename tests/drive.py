"""One known drive, for the tests of the pose readers."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spikeplace.core.poses import wrapped

T = np.arange(600) / 20
YAW = 0.2 * T + 0.5 * np.sin(T)
XY = np.cumsum(np.column_stack([np.cos(YAW), np.sin(YAW)]), axis=0) * 0.4 / 20 + [1, 2]
XYZ = np.column_stack([XY, 0 * T])
TURNS = Rotation.from_rotvec(np.outer(YAW, [0, 0, 1]))
Q = TURNS.as_quat()
MATRICES = np.concatenate([TURNS.as_matrix(), XYZ[:, :, None]], axis=2).reshape(-1, 12)
OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # x right, y down, z ahead


def assert_drive(poses, yaw=True, atol=1e-6):
    """The same drive in some frame, not mirrored and not scaled."""
    got, true = (xy @ [1, 1j] - xy[0] @ [1, 1j] for xy in (poses.xy, XY))
    turn = np.angle(np.vdot(true, got))
    assert abs(got - true * np.exp(1j * turn)).max() < atol
    assert poses.t - poses.t[0] == pytest.approx(T, abs=1e-5)
    assert abs(wrapped(poses.yaw - YAW - turn)).max() < 0.05 if yaw else poses.yaw is None
