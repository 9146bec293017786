"""The ROS 2 node: readings out as poses and diagnostics, and odometry in."""

import importlib
import logging
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.samples import Fix
from spikeplace.core.site import SiteData
from spikeplace.robot.live import POLL_S, Reading

log = logging.getLogger(__name__)

NAME = "spikeplace"
DEPTH = 100
UNMEASURED = 1e6  # the variance of z, roll and pitch
MIN_VAR_YAW = 0.03**2  # a filter that is told a heading is exact stops listening to its gyroscope
LINGER_S = 1.0
DISCOVERY_S = 10.0  # Fast DDS may learn of another node only when that announces itself, every 3 s


def import_ros(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SpikeplaceError(
            f"the ROS 2 node needs {module.partition('.')[0]}: install it for your ROS, source its"
            " setup.bash, and use a virtual environment of the same Python"
        ) from error


@contextmanager
def running_node(ros_args: list[str]) -> Iterator[Any]:
    """A node whose callbacks run on a thread of their own. Signals are left to the caller.

    A callback that fails interrupts the caller as Ctrl-C would, and its error is raised on leaving. The
    node would otherwise fall silent, and leave the robot driving on its last command.
    """
    rclpy, signals, executors = map(import_ros, ("rclpy", "rclpy.signals", "rclpy.executors"))
    context = rclpy.Context()
    with ros_refusals(" ".join(ros_args) or "ROS"):
        rclpy.init(args=ros_args, context=context, signal_handler_options=signals.SignalHandlerOptions.NO)
        node = rclpy.create_node(NAME, context=context)
    executor, done = executors.SingleThreadedExecutor(context=context), threading.Event()
    executor.add_node(node)
    failures: list[Exception] = []

    def spin() -> None:
        try:
            while not done.is_set():
                executor.spin_once(POLL_S)
        except Exception as error:
            failures.append(error)
            os.kill(os.getpid(), signal.SIGINT)

    spinner = threading.Thread(target=spin, daemon=True)
    spinner.start()
    try:
        yield node
    finally:
        done.set()
        spinner.join()
        executor.shutdown()
        node.destroy_node()
        context.try_shutdown()
        if failures:
            raise failures[0]


@contextmanager
def ros_refusals(what: str) -> Iterator[None]:
    """rclpy's errors over names and arguments, which share no base class, as one line."""
    try:
        yield
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise SpikeplaceError(f"{what}: ROS refuses it ({cause}); check the spelling") from error


class Wheels(NamedTuple):
    """One reading of odometry: the pose of the frame `body` in `frame`."""

    t: float
    x: float
    y: float
    yaw: float
    frame: str
    body: str


def planar(pose: Any) -> tuple[float, float, float]:
    q = pose.orientation
    yaw = math.atan2(2 * (q.x * q.y + q.w * q.z), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return pose.position.x, pose.position.y, yaw


def set_yaw(quaternion: Any, yaw: float) -> None:
    quaternion.z, quaternion.w = math.sin(yaw / 2), math.cos(yaw / 2)


def set_stamp(message: Any, t: float) -> Any:
    seconds, microseconds = divmod(round(t * 1e6), 1_000_000)
    message.header.stamp.sec, message.header.stamp.nanosec = seconds, 1000 * microseconds
    return message


def subscribe_odometry(node: Any, topic: str, listeners: Sequence[Callable[[Wheels], None]]) -> None:
    def take(message: Any) -> None:
        header, pose = message.header, planar(message.pose.pose)
        t = header.stamp.sec + header.stamp.nanosec / 1e9
        if math.isfinite(pose[0] + pose[1]):
            for listener in listeners:
                listener(Wheels(t, *pose, header.frame_id or "odom", message.child_frame_id))

    kind, qos = import_ros("nav_msgs.msg").Odometry, import_ros("rclpy.qos")
    # Best effort hears publishers of either kind.
    profile = qos.QoSProfile(depth=DEPTH, reliability=qos.ReliabilityPolicy.BEST_EFFORT)
    with ros_refusals(topic):
        node.create_subscription(kind, topic, take, profile)


def covariance(fix: Fix) -> np.ndarray:
    """Row by row, over x, y, z, roll, pitch and yaw."""
    matrix = np.diag([0, 0, UNMEASURED, UNMEASURED, UNMEASURED, max(fix.var_yaw, MIN_VAR_YAW)])
    matrix[:2, :2] = fix.covariance
    return matrix.ravel().clip(max=UNMEASURED)


class Publisher:
    """Publishes each reading's status, and its pose if that is known. An error becomes the last status.

    Rooms need not share coordinates, so on a map of several each has its own frame.
    """

    def __init__(self, node: Any, site: SiteData, frame: str) -> None:
        self._node = node
        self._geometry, self._diagnostic = import_ros("geometry_msgs.msg"), import_ros("diagnostic_msgs.msg")
        rooms = {trip.room for trip in site.trips}
        self.frames = {room: f"{frame}_{room}" if room and len(rooms) > 1 else frame for room in rooms}
        self._pose = node.create_publisher(self._geometry.PoseWithCovarianceStamped, "~/pose", DEPTH)
        self._status = node.create_publisher(self._diagnostic.DiagnosticArray, "~/status", DEPTH)
        self._t = 0.0

    def __call__(self, reading: Reading, **more: str) -> None:
        fix, levels = reading.fix, self._diagnostic.DiagnosticStatus
        self._t = fix.t
        if fix.status == "known":
            message = set_stamp(self._geometry.PoseWithCovarianceStamped(), fix.t)
            message.header.frame_id = self.frames[fix.room]
            pose = message.pose.pose
            pose.position.x, pose.position.y = fix.x, fix.y
            set_yaw(pose.orientation, fix.yaw)
            message.pose.covariance = covariance(fix)
            self._pose.publish(message)
        self._report(
            levels.OK if fix.status == "known" else levels.WARN,
            fix.status,
            confidence=f"{fix.confidence:.3f}",
            room=fix.room,
            offset=f"{fix.offset:.3f}",
            heading_error=f"{fix.heading_error:.3f}",
            near=fix.near,
            events_per_s=f"{reading.events_per_s:.0f}",
            latency_s=f"{reading.latency_s:.3f}",
            dropped=str(reading.dropped),
            lost_events=str(reading.lost_events),
            **more,
        )

    def wait_for_subscriber(self) -> None:
        """What is published before ROS has found a subscriber never reaches it."""
        log.info("waiting up to %g s for a subscriber to the pose or the status", DISCOVERY_S)
        end, publishers = time.monotonic() + DISCOVERY_S, (self._pose, self._status)
        while time.monotonic() < end and not any(each.get_subscription_count() for each in publishers):
            time.sleep(POLL_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception):
            self._report(self._diagnostic.DiagnosticStatus.ERROR, str(error))
        for publisher in (self._pose, self._status):
            publisher.wait_for_all_acked(import_ros("rclpy.duration").Duration(seconds=LINGER_S))

    def _report(self, level: bytes, text: str, **values: str) -> None:
        pairs = [self._diagnostic.KeyValue(key=key, value=value) for key, value in values.items()]
        name = self._node.get_fully_qualified_name()
        status = self._diagnostic.DiagnosticStatus(level=level, name=name, message=text, values=pairs)
        self._status.publish(set_stamp(self._diagnostic.DiagnosticArray(status=[status]), self._t))
