"""The integrate-and-fire encoder in the Neuromorphic Intermediate Representation."""

import io
from itertools import pairwise
from typing import Any

import numpy as np

from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.core.files import PathLike, write_file
from spikeplace.core.site import SiteData
from spikeplace.export.layers import layers_of, network_of, require_integrate


def write_nir(site: SiteData, path: PathLike, int8: bool = False, depth: int | None = None) -> None:
    """A chain from one step's input [2, size, size] to the readout, or to the spikes of layer `depth`.

    It has one output because nirtorch, on which most simulators build, never returns from a graph
    with two. The first layer's spikes, which the matcher also needs, are the node `spikes1`.
    """
    require_integrate(site, "NIR")
    *convolutions, readout = layers_of(site, int8)
    if depth is not None and not 1 <= depth <= len(convolutions):
        raise SpikeplaceError(f"--layers is 1 to {len(convolutions)}, not {depth}")
    nir, binning, padding = (
        import_extra("nir", "export", "NIR export"),
        site.preset.binning,
        network_of(site).padding,
    )
    step_s = binning.sample_us / binning.steps / 1e6

    shape = (2, binning.size, binning.size)
    nodes: dict[str, Any] = {"input": nir.Input(np.array(shape))}
    for number, layer in enumerate(convolutions[:depth], 1):
        nodes[f"conv{number}"] = nir.Conv2d(
            shape[1:], layer.weight, stride=2, padding=padding, dilation=1, groups=1, bias=layer.bias
        )
        shape = (len(layer.bias), layer.size // 2, layer.size // 2)
        # NIR fires above its threshold, and the runtime at it.
        threshold = layer.threshold if int8 else np.nextafter(np.float32(layer.threshold), np.float32(0))
        nodes[f"spikes{number}"] = nir.IF(
            r=np.full(shape, 1 / step_s),  # dv/dt = r I, so a step adds I
            v_threshold=np.full(shape, threshold, np.float32),
            v_reset=np.zeros(shape, np.float32),
        )
    if depth is None:
        channels_last = readout.weight.reshape(-1, *shape[1:], shape[0])
        nodes["flatten"] = nir.Flatten(np.array(shape), start_dim=0)
        nodes["readout"] = nir.Affine(
            np.moveaxis(channels_last, 3, 1).reshape(readout.weight.shape), readout.bias
        )
    nodes["output"] = nir.Output(np.array(shape if depth else readout.bias.shape))

    metadata = {
        "dt": step_s,
        "steps": binning.steps,
        "input": "[ON and OFF, row, column], scaled to a mean of 1 over a sample's steps",
        "state": "zero at the start of each sample",
        "matched": "spikes1 and readout / readout_scale, each summed over a sample's steps",
        "readout_scale": readout.scale,
    }
    content = io.BytesIO()  # HDF5 does not recover from a full disk
    nir.write(content, nir.NIRGraph(nodes, list(pairwise(nodes)), metadata=metadata))
    write_file(path, outputs.NIR, content.getvalue())
