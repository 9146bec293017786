"""Tells a robot where it is from an event camera alone."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spikeplace.core.errors import SpikeplaceError
    from spikeplace.core.samples import Fix
    from spikeplace.io.events.recordings import read
    from spikeplace.io.poses import read_poses
    from spikeplace.mapping.site import Site
    from spikeplace.reports.evaluate import evaluate
    from spikeplace.robot.follower import Follower
    from spikeplace.runtime.localizer import Localizer
    from spikeplace.training.train import train

__all__ = [
    "Fix",
    "Follower",
    "Localizer",
    "Site",
    "SpikeplaceError",
    "evaluate",
    "read",
    "read_poses",
    "train",
]


def __getattr__(name: str) -> Any:
    """Each name is imported when first used, so that a robot never loads torch."""
    match name:
        case "Fix":
            from spikeplace.core.samples import Fix

            return Fix
        case "Follower":
            from spikeplace.robot.follower import Follower

            return Follower
        case "Localizer":
            from spikeplace.runtime.localizer import Localizer

            return Localizer
        case "Site":
            from spikeplace.mapping.site import Site

            return Site
        case "SpikeplaceError":
            from spikeplace.core.errors import SpikeplaceError

            return SpikeplaceError
        case "evaluate":
            from spikeplace.reports.evaluate import evaluate

            return evaluate
        case "read":
            from spikeplace.io.events.recordings import read

            return read
        case "read_poses":
            from spikeplace.io.poses import read_poses

            return read_poses
        case "train":
            from spikeplace.training.train import train

            return train
    raise AttributeError(f"module 'spikeplace' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
