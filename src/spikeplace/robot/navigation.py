"""What lets the ROS 2 node stand in for AMCL and drive: a first pose, the route, the transform, `cmd_vel`."""

import cmath
import logging
import math
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from spikeplace.core.samples import Fix
from spikeplace.core.site import SiteData
from spikeplace.robot.driving.pilot import Pilot
from spikeplace.robot.driving.plan import along
from spikeplace.robot.live import Live, Reading
from spikeplace.robot.node import DEPTH, LINGER_S, Wheels, import_ros, planar, set_stamp, set_yaw
from spikeplace.runtime.line.build import taught_line

log = logging.getLogger(__name__)

COMMAND_S = 0.05
VALID_S = 0.5  # a transform is dated this far past its fix, so that listeners need not wait for the next
KEPT_S = 5.0  # of odometry
KEPT_FIXES = 20  # odometry may be slow or late, and so reach only an older one


def subscribe_initial_pose(node: Any, live: Live, frames: dict[str, str]) -> None:
    """`frames` has each room's. A pose without a frame may be in any room."""
    rooms = {frame: room for room, frame in frames.items()}

    def take(message: Any) -> None:
        frame, pose = message.header.frame_id.lstrip("/"), planar(message.pose.pose)
        if (frame and frame not in rooms) or not math.isfinite(sum(pose)):
            log.warning("initialpose is not used: give a finite pose in the frame %s", " or ".join(rooms))
        else:
            log.info("looking near x %.2f, y %.2f first", *pose[:2])
            live.hint(*pose, rooms.get(frame))

    node.create_subscription(
        import_ros("geometry_msgs.msg").PoseWithCovarianceStamped, "initialpose", take, 1
    )


class RoutePublisher:
    """Latches the route of the robot's room, from its start to its end or once round its loop."""

    def __init__(self, node: Any, site: SiteData, frames: dict[str, str]) -> None:
        qos, self._kind = import_ros("rclpy.qos"), import_ros("nav_msgs.msg").Path
        latched = qos.QoSProfile(depth=1, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
        self._publisher = node.create_publisher(self._kind, "~/route", latched)
        self._routes = {room: self._route(site, room, frame) for room, frame in frames.items()}
        self._room = site.trips[0].room
        self._publisher.publish(self._routes[self._room])

    def __call__(self, reading: Reading) -> None:
        if reading.fix.status == "known" and reading.fix.room != self._room:
            self._room = reading.fix.room
            self._publisher.publish(self._routes[self._room])

    def _route(self, site: SiteData, room: str, frame: str) -> Any:
        message = self._kind()
        message.header.frame_id = frame
        if line := taught_line(site, room):
            nodes, again = along(line, 0)
            arcs = line.arcs.take(nodes if again is None else [*nodes, again])
            for position, heading in zip(arcs.xy.tolist(), arcs.heading.tolist(), strict=True):
                stamped = import_ros("geometry_msgs.msg").PoseStamped(header=message.header)
                stamped.pose.position.x, stamped.pose.position.y = position.real, position.imag
                set_yaw(stamped.pose.orientation, heading)
                message.poses.append(stamped)
        return message


class TransformPublisher:
    """From the map to the odometry's frame. It is held while the place is not known, as AMCL holds it."""

    def __init__(self, node: Any, frames: dict[str, str]) -> None:
        self._kind, self._frames = import_ros("tf2_msgs.msg").TFMessage, frames
        self._publisher = node.create_publisher(self._kind, "/tf", DEPTH)
        self._wheels: deque[Wheels] = deque()
        self._fixes: deque[Fix] = deque(maxlen=KEPT_FIXES)
        self._lock, self._transform = threading.Lock(), import_ros("geometry_msgs.msg").TransformStamped()

    def push_odometry(self, wheels: Wheels) -> None:
        with self._lock:
            self._wheels.append(wheels)
            while abs(wheels.t - self._wheels[0].t) > KEPT_S:
                self._wheels.popleft()

    def __call__(self, reading: Reading) -> None:
        with self._lock:
            wheels = sorted(self._wheels)
        self._fixes.append(reading.fix)
        stamped = self._transform
        if found := map_to_odometry(self._fixes, wheels):
            fix, correction = found
            stamped.header.frame_id, stamped.child_frame_id = self._frames[fix.room], wheels[-1].frame
            stamped.transform.translation.x, stamped.transform.translation.y, yaw = correction
            set_yaw(stamped.transform.rotation, yaw)
        if stamped.child_frame_id:
            set_stamp(stamped, reading.fix.t + VALID_S)
            self._publisher.publish(self._kind(transforms=[stamped]))


def map_to_odometry(fixes: Sequence[Fix], wheels: list[Wheels]) -> tuple[Fix, tuple[float, ...]] | None:
    """The newest known fix with readings around its time, and by it the odometry frame's pose on the map."""
    wheels = [reading for reading in wheels if math.isfinite(reading.yaw)]
    usable = [
        fix for fix in fixes if fix.status == "known" and wheels and wheels[0].t <= fix.t <= wheels[-1].t
    ]
    if not usable:
        return None
    fix = usable[-1]
    t, x, y, yaw = np.array([reading[:4] for reading in wheels]).T
    turn = math.remainder(fix.yaw - float(np.interp(fix.t, t, np.unwrap(yaw))), math.tau)
    origin = complex(fix.x, fix.y) - complex(np.interp(fix.t, t, x + 1j * y)) * cmath.exp(1j * turn)
    return fix, (origin.real, origin.imag, turn)


class Driver:
    """Publishes a pilot's commands from the node's own thread, so that they go on if the localizer stalls."""

    def __init__(self, node: Any, pilot: Pilot, live: Live, stamped: bool) -> None:
        geometry = import_ros("geometry_msgs.msg")
        self._node, self._pilot, self._live, self._stamped = node, pilot, live, stamped
        self._kind = geometry.TwistStamped if stamped else geometry.Twist
        self._publisher = node.create_publisher(self._kind, "cmd_vel", 1)
        self._lock, self._body = threading.Lock(), ""
        self._begun = self._stopped = False
        self.state = "searching"

    def push_odometry(self, wheels: Wheels) -> None:
        with self._lock:
            if self._begun:  # or the robot would look around while the localizer is still starting
                self._body = wheels.body
                self._pilot.push_odometry(*wheels[:4])

    def __call__(self, reading: Reading) -> None:
        with self._lock:
            self._begun = True
            self._pilot.push_time(reading.fix.t + reading.latency_s)
            self._pilot.push_fix(reading.fix, self._live.localizer.sight)

    @contextmanager
    def driving(self) -> Iterator[None]:
        """However it ends, the last command is to stand still."""
        timer = self._node.create_timer(COMMAND_S, self._tick)
        try:
            yield
        finally:
            with self._lock:
                timer.cancel()
                self._stopped = True
                self._send(0.0, 0.0)
            self._publisher.wait_for_all_acked(import_ros("rclpy.duration").Duration(seconds=LINGER_S))

    def _tick(self) -> None:
        with self._lock:
            if not self._stopped:
                speed, turn, state = self._pilot.command()
                self._send(speed, turn)
                if state != self.state:
                    log.info("%s", state)
                self.state = state

    def _send(self, speed: float, turn: float) -> None:
        twist = message = self._kind()
        if self._stamped:
            message.header.stamp, message.header.frame_id = self._node.get_clock().now().to_msg(), self._body
            twist = message.twist
        twist.linear.x, twist.angular.z = float(speed), float(turn)
        self._publisher.publish(message)
