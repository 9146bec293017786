"""Checking that a map's parts fit together. The compiled kernels trust these shapes."""

from itertools import pairwise

import numpy as np

from spikeplace.core.preset_check import binning_rules, layer_rules
from spikeplace.core.samples import IMAGE_SIZE
from spikeplace.core.settings import EDGE_GRID, Binning, Network
from spikeplace.core.site import Calibration, Index, SiteData


def check_map(site: SiteData) -> SiteData:
    """Raises ValueError with the first fault."""
    binning, network, places = site.preset.binning, site.preset.network, site.places
    require(all(binning_rules(binning).values()), "binning")
    require(site.frame_us is None or site.frame_us > 0, "frame period")
    shaped("hot-pixel mask", site.hot, site.sensor[::-1], bool)
    count = len(places.t)
    require(count > 1, "number of places")
    layouts = [
        ((count,), float),
        ((count, 2), float),
        ((count,), float),
        ((count,), np.int32),
        ((count,), np.int32),
    ]
    for name, value, layout in zip(places._fields, places, [*layouts, ((count, 3), np.int32)], strict=True):
        shaped(f"places' {name}", value, *layout)
    require(places.trip.min() >= 0 and places.trip.max() < len(site.trips), "places' trip")
    require(places.links.min() >= -1 and places.links.max() < count, "places' links")
    rooms, spans = (
        {trip.room for trip in site.trips},
        [span for trip in site.trips for span in (trip.span_s, trip.moved_s) if span is not None],
    )
    require(all(np.isfinite(end_s - start_s) for start_s, end_s in spans), "trips' times")
    require(
        all(type(p.name) is str and p.room in rooms and np.isfinite(p.x + p.y) for p in site.names), "names"
    )
    pixels = {"image": min(binning.size, IMAGE_SIZE) ** 2, "edges": (binning.size // 2) ** 2}
    if network is not None:
        _check_network(network, binning, site.weights)
    for index in filter(None, (site.index, site.counts_index, site.edges_index)):
        grid = network.grid(binning.size) if network and index is site.index else EDGE_GRID
        _check_index(index, count, pixels.get(index.codebook.coder, 0), grid, network)
    return site


def _check_index(
    index: Index, count: int, pixels: int, grid: tuple[int, int, int], network: Network | None
) -> None:
    """`pixels` is the size of any image that the index's coder gets, and `grid` the shape of any grid."""
    coder, arrays = index.codebook
    latents, axes = (len(arrays.get(name, ())) for name in ("latent_weight", "basis"))
    require(latents <= (network.latents if network else 0), "number of place latents")
    shapes: dict[str, tuple[int, ...]]
    match coder:
        case "latents":
            shapes, length = {"latent_weight": (latents,)}, latents
        case "vector" | "image":
            length = pixels if coder == "image" else index.codes.shape[-1]
            shapes = {"centre": (length,)}
        case "edges" if network:
            shapes = {"mix": (network.channels[0], 2), "centre": (pixels,), "basis": (axes, pixels)}
            shapes |= {"basis_scales": (axes,), "latent_weight": (latents,)}
            length = latents + axes
        case "grid" | "steady grid":
            rows, columns, channels = grid
            shapes = {"centre": (rows, 1, channels), "basis": (axes, rows * columns * channels)}
            shapes, length = shapes | {"row_weights": (rows, 1, 1), "basis_scales": (axes,)}, axes
        case _:
            raise ValueError("wrong coder")
    require(arrays.keys() == shapes.keys(), "codebook")
    for name, shape in shapes.items():
        shaped(name, arrays[name], shape, np.int8 if name == "basis" else np.float32)
    shaped("codes", index.codes, (count, length), np.int8)
    shaped("scales", index.scales, (count,), np.float32)
    shaped("lengths", index.lengths, (count,), np.float32)
    _check_calibration(index.calibration)


def _check_calibration(model: Calibration) -> None:
    require(len(model.falloff) > 0 and bool(np.isfinite([*model[:-2], *model.falloff]).all()), "calibration")
    require(
        min(model.sharpness, model.jolts, model.reach) > 0 and model.floor <= model.ceiling, "calibration"
    )
    require(all(0 < chance < 0.5 for chance in model.priors), "priors")


def _check_network(network: Network, binning: Binning, weights: dict[str, np.ndarray]) -> None:
    require(all(layer_rules(network, binning).values()), "layers")
    speck = network.neuron == "speck"
    channels = pairwise((1 if speck else 2, *network.channels, *network.descriptor))
    layers: dict[str, tuple[int, ...]] = {
        f"encoder.convolutions.{depth}": (outputs, inputs, kernel, kernel)
        for depth, ((kernel, _), (inputs, outputs)) in enumerate(zip(network.layers, channels, strict=False))
    }
    unbiased = set(layers) if speck else set()
    layers |= {f"encoder.descriptor.{depth}": (o, i, 3, 3) for depth, (i, o) in enumerate(channels)}
    layers["encoder.readout"] = (network.features, network.readout_inputs(binning.size))
    layers["mean"] = (network.latents, network.features)
    for name, shape in layers.items():
        shaped(name, weights[f"{name}.weight"], shape, np.float32)
        if name not in unbiased:
            shaped(name, weights[f"{name}.bias"], shape[:1], np.float32)
    if speck:
        shaped("usual events", weights["encoder.usual_events"], (), np.float32)
        require(bool(weights["encoder.usual_events"] > 0), "usual events")


def shaped(name: str, value: np.ndarray, shape: tuple[int, ...], dtype: type) -> None:
    require(value.shape == shape and value.dtype == dtype, name)
    require(value.dtype.kind != "f" or bool(np.isfinite(value).all()), name)


def require(condition: bool, name: str) -> None:
    if not condition:
        raise ValueError(f"wrong {name}")
