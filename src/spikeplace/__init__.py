"""Tells a robot where it is from an event camera alone."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spikeplace.core.errors import SpikeplaceError as SpikeplaceError
    from spikeplace.core.samples import Fix as Fix
    from spikeplace.io.events.recordings import read as read
    from spikeplace.io.poses import read_poses as read_poses
    from spikeplace.mapping.site import Site as Site
    from spikeplace.reports.evaluate import evaluate as evaluate
    from spikeplace.runtime.localizer import Localizer as Localizer
    from spikeplace.training.train import train as train

_HOMES = {
    "Fix": "core.samples",
    "Localizer": "runtime.localizer",
    "Site": "mapping.site",
    "SpikeplaceError": "core.errors",
    "evaluate": "reports.evaluate",
    "read": "io.events.recordings",
    "read_poses": "io.poses",
    "train": "training.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Each name is imported when first used, so that a robot never loads torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'spikeplace' has no attribute {name!r}")
    return getattr(importlib.import_module(f"spikeplace.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
