"""Driving a taught route: events and odometry in, a speed and a turn rate out."""

from spikeplace.core.events import Packet
from spikeplace.core.files import PathLike
from spikeplace.core.lens import Lens, Optics
from spikeplace.core.samples import Fix
from spikeplace.core.site import SiteData
from spikeplace.io.mapfile import load_map
from spikeplace.robot.driving.pilot import Command, Pilot
from spikeplace.robot.driving.steering import Limits
from spikeplace.robot.live import warm_up
from spikeplace.runtime.localizer import Localizer


class Follower:
    """Drives along the taught routes to the place named `to`, or else to the route's end or round its loop.

    It avoids no obstacles. `speed` is by default the taught one, and the other limits are those of
    `Limits`. `sensor` and `lens` are as for `Localizer`. Use a follower from one thread.
    """

    def __init__(
        self,
        site: PathLike | SiteData,
        to: str | None = None,
        speed: float | None = None,
        *,
        turn: float = Limits.turn,
        acceleration: float = Limits.acceleration,
        turn_acceleration: float = Limits.turn_acceleration,
        blind: float = Limits.blind,
        sensor: str | tuple[int, int] | None = None,
        lens: PathLike | Lens | Optics | None = None,
    ) -> None:
        loaded = site if isinstance(site, SiteData) else load_map(site, to_localize=True)
        self._pilot = Pilot(
            loaded,
            "the map" if isinstance(site, SiteData) else site,
            to,
            speed,
            turn=turn,
            acceleration=acceleration,
            turn_acceleration=turn_acceleration,
            blind=blind,
        )
        self.localizer = Localizer(loaded, matcher="filter", sensor=sensor, lens=lens)
        warm_up(self.localizer, None)  # compiling would otherwise hold up a robot that is already moving

    def push_odometry(self, t: float, x: float, y: float, yaw: float | None = None) -> None:
        """Take a pose in metres and radians, in any fixed frame, at `t` seconds on the camera's clock."""
        self.localizer.push_odometry(t, x, y, yaw)
        self._pilot.push_odometry(t, x, y, yaw)

    def push(self, packet: Packet) -> list[Fix]:
        """Take events, and give the fixes now due."""
        fixes = self.localizer.push(packet)
        if (now_s := self.localizer.now_s) is not None:
            self._pilot.push_time(now_s)
        if fixes:
            self._pilot.push_fix(fixes[-1], self.localizer.sight)
        return fixes

    def command(self) -> Command:
        """For the latest time pushed. Ask ten times a second or more, and send each one to the wheels."""
        return self._pilot.command()
