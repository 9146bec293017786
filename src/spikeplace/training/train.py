"""From recordings and poses to a map."""

import hashlib
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from spikeplace.core import outputs
from spikeplace.core.cells import Bounds, Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.files import PathLike, as_path, check_output
from spikeplace.core.preset_check import check_preset
from spikeplace.core.presets import SPECK, find_preset, load, method_of
from spikeplace.core.settings import Preset
from spikeplace.mapping.build import new_map
from spikeplace.mapping.inputs import Options, PosesLike, RecordingLike, fitted_to, open_trips
from spikeplace.mapping.layout import lay_out
from spikeplace.mapping.site import Site
from spikeplace.mapping.trips import TripSamples

log = logging.getLogger(__name__)


def train(
    recordings: RecordingLike | Sequence[RecordingLike],
    poses: PosesLike | Sequence[PosesLike] | None = None,
    *,
    odometry: PosesLike | Sequence[PosesLike] | None = None,
    preset: str | Preset = "compact",
    place_latents: int | None = None,
    epochs: int | None = None,
    cells: tuple[int, int] | None = None,
    bounds: Bounds | None = None,
    room: str | Sequence[str] | None = None,
    seed: int = 0,
    checkpoint: PathLike | None = None,
    **options: Unpack[Options],
) -> Site:
    """Learn a model from some trips, and map them.

    `odometry` takes the place of `poses`, where those drift. With neither, x is seconds along the route.
    `cells` (columns, rows) and `bounds` (x0, y0, x1, y1)
    set the grid that the guides learn. Progress is saved to `checkpoint` and resumed from it; the file
    is the caller's to delete once the map is saved.
    """
    preset = find_preset(preset).with_options(place_latents, epochs)
    check_preset(preset)
    checkpoint = None if checkpoint is None else as_path(checkpoint, "a checkpoint")
    if seed < 0:
        raise SpikeplaceError(f"--seed must not be negative, as {seed} is")
    grid = Cells(bounds, cells or (4, 4)) if bounds else None
    trips = open_trips(recordings, poses, room, preset.binning, odometry, **options)
    preset = fitted_to(preset, trips[0].recording)
    samples = lay_out(trips, preset.binning)
    if grid and not grid.hold(samples.floor_plan()):
        raise SpikeplaceError(
            f"most poses lie outside --bounds {bounds}; give them in metres, or leave them out"
        )
    grid = grid or Cells.over(samples.floor_plan(), cells or (4, 4))
    log.info("%d samples in motion, %d hot pixels masked", len(samples), samples.hot.sum())
    return train_on(samples, preset, grid, seed, checkpoint)


def train_on(
    samples: TripSamples, preset: Preset, cells: Cells, seed: int = 0, checkpoint: PathLike | None = None
) -> Site:
    """Train on samples that are already chosen."""
    weights: dict[str, np.ndarray] = {}
    if trainer := method_of(preset).trainer:
        fit = partial(load(trainer), samples=samples) if method_of(preset) == SPECK else load(trainer)
        if checkpoint:
            check_output(Path(checkpoint), outputs.CHECKPOINT)
        store, xy = samples.store, samples.floor_plan()
        key = hashlib.sha256(f"{preset}{cells}{seed}{store.digest}".encode() + xy.tobytes()).hexdigest()
        weights = fit(preset, store, xy, cells, seed, (Path(checkpoint), key) if checkpoint else None)
    return Site.load(new_map(preset, weights, cells, samples))
