"""The integrate-and-fire encoder in the Neuromorphic Intermediate Representation."""

import io
from itertools import pairwise
from typing import Any

import numpy as np

from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.core.files import PathLike, write_file
from spikeplace.core.site import SiteData
from spikeplace.export.layers import layers_of, on_speck, require_integrate
from spikeplace.runtime.binning import Binner


def write_nir(site: SiteData, path: PathLike, int8: bool = False, depth: int | None = None) -> None:
    """A chain from the input [2, size, size] to the last spikes or the readout, or to layer `depth`'s spikes.

    It has one output because nirtorch, on which most simulators build, never returns from a graph with two.
    """
    require_integrate(site, "NIR")
    layers, binning, stepped = layers_of(site, int8), site.preset.binning, not on_speck(site)
    readout = layers.pop() if stepped else None
    if depth is not None and not 1 <= depth <= len(layers):
        raise SpikeplaceError(f"--layers is 1 to {len(layers)}, not {depth}")
    nir = import_extra("nir", "export", "NIR export")
    metadata = _in_steps(site, readout.scale) if readout else _event_by_event(site, len(layers))

    shape = (2, binning.size, binning.size)
    nodes: dict[str, Any] = {"input": nir.Input(np.array(shape))}
    for number, layer in enumerate(layers[:depth], 1):
        weight = layer.weight.repeat(
            shape[0] // layer.weight.shape[1], axis=1
        )  # ON and OFF may share weights
        padding = (weight.shape[-1] - 1) // 2
        nodes[f"conv{number}"] = nir.Conv2d(shape[1:], weight, layer.stride, padding, 1, 1, layer.bias)
        shape = (len(layer.bias), layer.size // layer.stride, layer.size // layer.stride)
        threshold = np.float32(layer.threshold)
        if stepped and not int8:  # NIR fires above its threshold, and the runtime at it
            threshold = np.nextafter(threshold, np.float32(0))
        nodes[f"spikes{number}"] = nir.IF(
            r=np.full(shape, 1 / metadata["dt"]),  # dv/dt = r I, so a step adds I
            v_threshold=np.full(shape, threshold),
            v_reset=np.zeros(shape, np.float32),
        )
    if readout and depth is None:
        channels_last = readout.weight.reshape(-1, *shape[1:], shape[0])
        nodes["flatten"] = nir.Flatten(np.array(shape), start_dim=0)
        nodes["readout"] = nir.Affine(
            np.moveaxis(channels_last, 3, 1).reshape(readout.weight.shape), readout.bias
        )
    nodes["output"] = nir.Output(np.array(readout.bias.shape if readout and depth is None else shape))
    content = io.BytesIO()  # HDF5 does not recover from a full disk
    nir.write(content, nir.NIRGraph(nodes, list(pairwise(nodes)), metadata=metadata))
    write_file(path, outputs.NIR, content.getvalue())


def _event_by_event(site: SiteData, layers: int) -> dict[str, Any]:
    """NIR has no neuron that subtracts its threshold, but Speck's own library reads `IF` as one."""
    return {
        "dt": 1.0,
        "input": "[ON and OFF, row, column], unit events",
        "neuron": "spikes at its threshold, which is subtracted; its floor is minus the threshold",
        "state": "zero at the start of each sample",
        "sample_s": site.preset.binning.sample_us / 1e6,
        "matched": f"spikes{layers}, summed over a sample",
        "cell_pixels": Binner(
            site.preset.binning, site.sensor
        ).cell_pixels,  # [row, column, n], y * width + x
        "hot": site.hot,
    }


def _in_steps(site: SiteData, readout_scale: float) -> dict[str, Any]:
    binning = site.preset.binning
    return {
        "dt": binning.sample_us / binning.steps / 1e6,
        "steps": binning.steps,
        "input": "[ON and OFF, row, column], scaled to a mean of 1 over a sample's steps",
        "state": "zero at the start of each sample",
        "matched": "spikes1 and readout / readout_scale, each summed over a sample's steps",
        "readout_scale": readout_scale,
    }
