"""The methods that the paper compares itself with, behind the encoder protocol of every preset."""

from pathlib import Path
from types import ModuleType

import numpy as np

from spikeplace.core.cells import Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.settings import Preset
from spikeplace.mapping.store import SampleStore
from spikeplace.runtime.encoders import Encoder, Weights


def fit(
    preset: Preset,
    store: SampleStore,
    xy: np.ndarray,
    cells: Cells,
    seed: int,
    checkpoint: tuple[Path, str] | None = None,
) -> dict[str, np.ndarray]:
    """The trained weights, given each stored sample's position."""
    method = _method(preset)
    if preset.schedule is None:
        raise SpikeplaceError(f"the {preset.name} preset needs a schedule to be trained")
    return method.fit(store, preset.binning, preset.schedule, cells.of(xy), seed, checkpoint)


def make_encoder(preset: Preset, weights: Weights) -> Encoder:
    method = _method(preset)
    shapes = method.weight_shapes(preset.binning)
    for name in sorted(shapes.keys() | weights.keys()):
        value = weights.get(name)
        fits = value is not None and value.shape == shapes.get(name) and value.dtype == np.float32
        if not (fits and np.isfinite(weights[name]).all()):
            raise SpikeplaceError(
                f"the map's weights are not those of {preset.name} (see {name!r}); train the map again"
            )
    return method.make_encoder(preset.binning, weights)


def _method(preset: Preset) -> ModuleType:
    """Imported when asked for, as the STDP network runs without torch."""
    if preset.name == "netvlad":
        from spikeplace.baselines import netvlad

        return netvlad
    if preset.name == "spiking-netvlad":
        from spikeplace.baselines import spiking_netvlad

        return spiking_netvlad
    if preset.name == "stdp":
        from spikeplace.baselines import stdp

        return stdp
    raise SpikeplaceError(f"there is no baseline {preset.name!r}; choose netvlad, spiking-netvlad or stdp")
