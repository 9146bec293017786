"""`ros`."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated, Any

from typer import Argument, Option

import spikeplace
from spikeplace.cli import options as o
from spikeplace.cli.localize import CAMERA, Biases, MaxWait, check_biases, load_to_localize, open_source
from spikeplace.core.errors import SpikeplaceError

TOPIC = "topic:"


@o.reads(o.EVENTS | o.LENS)
def ros(
    site: o.MapFile,
    source: Annotated[str, Argument(metavar="SOURCE", help="`topic:NAME`, `camera`, or a file to replay.")],
    ros_args: Annotated[
        list[str] | None, Argument(metavar="[-- --ros-args ...]", help="Passed on to ROS.")
    ] = None,
    odometry: Annotated[str | None, Option(metavar="TOPIC", help="The wheels' nav_msgs/Odometry.")] = None,
    frame: Annotated[str, Option(metavar="NAME", help="The name of the map's frame.")] = "map",
    tf: Annotated[bool, Option("--tf", help="Publish the transform from the map to the odometry.")] = False,
    follow: Annotated[bool, Option("--follow", help="Drive the route, by publishing cmd_vel.")] = False,
    to: Annotated[str | None, Option(metavar="PLACE", help="The named place to drive to.")] = None,
    speed: Annotated[float | None, Option(help="The top speed in m/s; by default the taught speed.")] = None,
    turn: Annotated[float | None, Option(help="The fastest turn in rad/s; 1 by default.")] = None,
    acceleration: Annotated[float | None, Option(help="The limit in m/s per second; 0.5 by default.")] = None,
    turn_acceleration: Annotated[
        float | None, Option(help="The limit in rad/s per second; 3 by default.")
    ] = None,
    blind: Annotated[float | None, Option(help="Metres driven on odometry alone; 0.3 by default.")] = None,
    stamped: Annotated[bool, Option("--stamped", help="Send cmd_vel as TwistStamped.")] = False,
    biases: Biases = None,
    max_wait: MaxWait = None,
    **reading: Any,
) -> None:
    """Run a ROS 2 node, which can also drive. It publishes ~/status, ~/route and any known ~/pose."""
    if ros_args and ros_args[0] != "--ros-args":
        raise SpikeplaceError(
            f"{ros_args[0]}: is one argument too many; put `-- --ros-args` before ROS's own"
        )
    given = {
        "turn": turn,
        "acceleration": acceleration,
        "turn_acceleration": turn_acceleration,
        "blind": blind,
    }
    limits = {name: value for name, value in given.items() if value is not None}
    is_topic = source.startswith(TOPIC)
    is_file = not is_topic and source != CAMERA
    if not follow and (limits or stamped or to is not None or speed is not None):
        raise SpikeplaceError("--to, --stamped and the limits belong to --follow; add it, or leave them out")
    if (tf or follow) and not odometry:
        raise SpikeplaceError("--tf and --follow need the wheels; give their topic, as in --odometry /odom")
    if follow and is_file:
        raise SpikeplaceError(f"{source}: no robot can steer by a recording; give `camera` or `topic:NAME`")
    check_biases(biases, source)
    loaded = load_to_localize(site)
    if not loaded.metric:
        raise SpikeplaceError(
            f"{site}: its positions are seconds, and ROS needs metres; map with --poses or --odometry"
        )

    from spikeplace.core.events import Sensor
    from spikeplace.robot import navigation
    from spikeplace.robot.driving.pilot import Pilot
    from spikeplace.robot.live import Live
    from spikeplace.robot.node import Publisher, Wheels, running_node, subscribe_odometry
    from spikeplace.robot.terminal import watch
    from spikeplace.robot.topics import open_topic

    pilot = Pilot(loaded, site, to, speed, **limits) if follow else None
    with ExitStack() as stack:
        node = stack.enter_context(running_node(ros_args or []))
        publish = stack.enter_context(Publisher(node, loaded, frame))
        readers: list[Callable[..., None]] = [navigation.RoutePublisher(node, loaded, publish.frames)]
        stream = stack.enter_context(
            open_topic(node, source.removeprefix(TOPIC), Sensor.parse(reading["sensor"] or loaded.sensor))
            if is_topic
            else open_source(source, loaded, reading, biases)
        )
        # Only the filter gives a covariance, and knows when it is lost.
        localizer = spikeplace.Localizer(loaded, matcher="filter", sensor=stream.sensor, lens=reading["lens"])
        live = Live(localizer, stream, replay=is_file, max_wait_s=max_wait)
        navigation.subscribe_initial_pose(node, live, publish.frames)
        listeners: list[Callable[[Wheels], None]] = [lambda wheels: live.push_odometry(*wheels[:4])]
        if tf:
            readers.append(transform := navigation.TransformPublisher(node, publish.frames))
            listeners.append(transform.push_odometry)
        if is_file:
            publish.wait_for_subscriber()
        results = stack.enter_context(watch(live))
        if driver := pilot and navigation.Driver(node, pilot, live, stamped):
            readers.insert(0, driver)
            listeners.append(driver.push_odometry)
            stack.enter_context(driver.driving())
        if odometry:
            subscribe_odometry(node, odometry, listeners)
        for result in results:
            for read in readers:
                read(result)
            publish(result, **({"driving": driver.state} if driver else {}))
