"""`ros`."""

from typing import Annotated, Any

from typer import Argument, Option

import spikeplace
from spikeplace.cli import options as o
from spikeplace.cli.localize import CAMERA, MaxWait, open_source
from spikeplace.core.errors import SpikeplaceError

TOPIC = "topic:"


@o.reads(o.EVENTS | o.LENS)
def ros(
    site: o.MapFile,
    source: Annotated[str, Argument(metavar="SOURCE", help="`topic:NAME`, `camera`, or a file to replay.")],
    ros_args: Annotated[list[str] | None, Argument(metavar="[-- --ros-args ...]", help="For ROS.")] = None,
    odometry: Annotated[str | None, Option(metavar="TOPIC", help="Of nav_msgs/Odometry.")] = None,
    frame: Annotated[str, Option(help="The name of the map's frame.")] = "map",
    max_wait: MaxWait = None,
    **reading: Any,
) -> None:
    """Run a ROS 2 node that publishes ~/pose while the place is known, and ~/status for every sample."""
    if ros_args and ros_args[0] != "--ros-args":
        raise SpikeplaceError(
            f"{ros_args[0]}: is one argument too many; put `-- --ros-args` before ROS's own"
        )
    loaded = spikeplace.Site.load(site)
    if not loaded.metric:
        raise SpikeplaceError(f"{site}: its positions are seconds, and ROS needs metres; map with --poses")

    from spikeplace.core.events import Sensor
    from spikeplace.robot.live import Live
    from spikeplace.robot.node import Publisher, running_node, subscribe_odometry
    from spikeplace.robot.terminal import watch
    from spikeplace.robot.topics import open_topic

    is_topic = source.startswith(TOPIC)
    with (
        running_node(ros_args or []) as node,
        Publisher(node, loaded, frame) as publish,
        open_topic(node, source.removeprefix(TOPIC), Sensor.parse(reading["sensor"] or loaded.sensor))
        if is_topic
        else open_source(source, loaded, reading) as stream,
    ):
        # Only the filter answers at once, and uses odometry.
        localizer = spikeplace.Localizer(loaded, matcher="filter", sensor=stream.sensor, lens=reading["lens"])
        live = Live(localizer, stream, replay=not is_topic and source != CAMERA, max_wait_s=max_wait)
        if odometry:
            subscribe_odometry(node, odometry, live)
        with watch(live) as results:
            for result in results:
                publish(result)
