"""How far the tracked camera may be from the truth."""

import cmath
import math

import numpy as np

from spikeplace.runtime.geometry.measure import Measurement
from spikeplace.runtime.geometry.motion import Step
from spikeplace.runtime.geometry.view import SWAY, Viewer

# Errors that the fit cannot see, as its landmarks share them. Measured on simulated trips.
TIMING_S = 0.0052  # of the pixels' lag, which grows with the square of their noise as the light fails
ASIDE, ASIDE_RAD = 0.035, 0.004  # from wrong ranges, for each spacing that the camera is beside its keyframe
MOUNT_RAD = 0.0006  # of the way that the camera faces on the body
OTHER_CAMERA, OTHER_CAMERA_RAD = 0.08, 0.0035  # spacings and radians: the map's lens and mount are estimates
MAX_DEVIATION, MAX_DEVIATION_RAD = 0.3, np.radians(3)  # of a known fix; the first is in keyframe spacings
MAX_BEYOND = 3.0  # spacings along the route from a keyframe: past its end, errors outgrow the ellipse
CREEP, CREEP_RAD = 0.05, 0.02  # spacings and radians: the last of a gentle stop, which shows too little
ANY_HEADING = math.pi / math.sqrt(3)  # the deviation of a heading that is not known at all


class Uncertainty:
    """The error of the last measurement, and what has been added to it since.

    A wheel's errors are alike from step to step, so deviations add up, and not variances.
    """

    def __init__(self, viewer: Viewer, period_s: float) -> None:
        self._viewer, self._step_m = viewer, viewer.geometry.fit.speed_m_s * period_s
        self._spread, self._error = np.zeros((5, 5)), np.zeros((3, 3))  # the fit's own, and the whole error
        self._other, self._beyond = viewer.panorama.lens != viewer.geometry.lens, False
        self._reset()

    def _reset(self) -> None:
        self._gained = np.zeros(2)  # deviations in metres and radians
        self._creep = np.zeros(3)  # the sum of the steps that were too small to tell from standing still
        self._spin = self._distance_m = self._turned_rad = 0.0

    def move(self, step: Step) -> None:
        if step.still:
            self._creep += step.by
            self._spin += step.deviations[1]
        else:
            self._gained += step.deviations
            self._distance_m += math.hypot(step.by[0], step.by[1])
            self._turned_rad += abs(step.by[2])

    @property
    def barely_moved(self) -> bool:
        """Since the last measurement."""
        return self._distance_m < CREEP * self._viewer.geometry.spacing_m and self._turned_rad < CREEP_RAD

    def settle(self, found: Measurement, keyframe: int, rate: np.ndarray, noise: float) -> None:
        """Take a measurement, its nearest keyframe, the camera's step in a second, and the sample's noise."""
        geometry, camera = self._viewer.geometry, found.camera
        fit, spacing_m = geometry.fit, geometry.spacing_m
        self._spread = np.linalg.inv(found.information)
        velocity = complex(rate[0], rate[1]) * cmath.exp(1j * camera[2])
        lag_s = max(TIMING_S * min(max(noise / fit.noise, 1.0), 2.0) ** 2, fit.lag_doubt_s)
        late = lag_s * np.array([velocity.real, velocity.imag, rate[2]])
        ahead = cmath.exp(1j * (camera[2] - self._viewer.mount.yaw + fit.travel))
        offset = complex(*(camera[:2] - geometry.keyframes.camera[keyframe, :2])) / ahead / spacing_m
        apart = math.hypot(offset.imag, max(abs(offset.real) - 0.5, 0))  # keyframes on both sides cancel out
        other, self._beyond = self._other, abs(offset.real) > MAX_BEYOND
        shared_m2 = ((ASIDE * apart) ** 2 + other * OTHER_CAMERA**2) * spacing_m**2
        shared_rad2 = MOUNT_RAD**2 + (ASIDE_RAD * apart) ** 2 + other * OTHER_CAMERA_RAD**2
        own = self._spread[:3, :3] * (fit.inflation * max(found.misfit / fit.misfit, 0.5))
        self._error = own + np.outer(late, late) + np.diag([shared_m2, shared_m2, shared_rad2])
        self._reset()

    def prior(self) -> np.ndarray:
        """The information of the predicted camera. It is loose, so that the landmarks can overrule wheels."""
        off_m = min(self._gained[0] + 0.3 * self._step_m, self._viewer.geometry.spacing_m)
        off_rad = min(self._gained[1] + self._spin + 0.01, 0.2)
        return np.linalg.inv(
            self._spread + np.diag(np.array([off_m, off_m, off_rad, SWAY / 2, SWAY / 2]) ** 2)
        )

    def admits(self, step: np.ndarray) -> bool:
        """Whether a pose that is this step from the predicted one may be of the same track."""
        (off_m, off_rad), spacing_m = self._added(), self._viewer.geometry.spacing_m
        reach_m = min(spacing_m / 2 + 3 * off_m, 2 * spacing_m)
        return math.hypot(step[0], step[1]) < reach_m and abs(step[2]) < 0.2 + 3 * (off_rad + self._spin)

    def covariance(self) -> np.ndarray:
        """Of the camera's x, y and yaw. The doubt about the map's frame does not hinder steering."""
        (off_m, off_rad), fit = self._added(), self._viewer.geometry.fit
        off_m, off_rad = math.hypot(off_m, fit.frame_m), math.hypot(off_rad + self._spin, fit.frame_rad)
        return self._error + np.diag([off_m**2, off_m**2, min(off_rad, ANY_HEADING) ** 2])

    def sharp(self, blind: bool) -> bool:
        """Whether the pose is good enough to steer by. Blind, it never is for more than a spacing.

        A turn on the spot that odometry without yaw would miss widens the covariance, but is not held
        against the pose: such a robot could otherwise never be known while it is parked.
        """
        (off_m, off_rad), spacing_m = self._added(), self._viewer.geometry.spacing_m
        return (
            (self._error[0, 0] + self._error[1, 1]) / 2 + off_m**2 < (MAX_DEVIATION * spacing_m) ** 2
            and self._error[2, 2] + off_rad**2 < MAX_DEVIATION_RAD**2
            and not self._beyond
            and not (blind and self._distance_m > spacing_m)
        )

    def _added(self) -> tuple[float, float]:
        off_m, off_rad = self._gained.tolist()
        off_m += off_rad * self._distance_m / 2  # a wrong heading leads ever further aside
        return off_m + math.hypot(self._creep[0], self._creep[1]), off_rad + abs(self._creep[2])
