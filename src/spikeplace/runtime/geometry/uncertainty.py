"""How far a measured pose may be from the truth."""

import cmath

import numpy as np

from spikeplace.core.geometry import Geometry
from spikeplace.runtime.geometry.measure import Measurement

TIMING_S = 0.005  # pixels lag the scene, and more in dim light
RANGE_ERROR = 0.025  # that a keyframe's landmarks share, as they come from one short stretch of poses


def error_covariance(
    geometry: Geometry, keyframe: int, found: Measurement, spread: np.ndarray, rate: np.ndarray
) -> np.ndarray:
    """Of the camera's x, y and yaw [3, 3]. `spread` is the fit's own, and `rate` a step in one second."""
    fit, camera = geometry.fit, found.camera
    covariance = spread[:3, :3] * (fit.inflation * fit.support / max(found.support, fit.chance))
    velocity = complex(rate[0], rate[1]) * cmath.exp(1j * camera[2])
    late = TIMING_S * np.array([velocity.real, velocity.imag, rate[2]])
    aside = RANGE_ERROR * (camera[:2] - geometry.keyframes.camera[keyframe, :2])
    covariance += np.outer(late, late)
    covariance[:2, :2] += np.outer(aside, aside) + fit.frame_m**2 * np.eye(2)
    return covariance
