"""A spiking encoder as an ONNX model, built node by node from the map's weights."""

from typing import Any

import numpy as np

from spikeplace.core import outputs
from spikeplace.core.errors import import_extra
from spikeplace.core.files import PathLike, write_file
from spikeplace.core.settings import (
    CONTRAST_SIGMA,
    HEAD_SLOPE,
    QUIET_SPIKES,
    ROOT_FLOOR,
    ROOT_MIDDLE,
    THRESHOLD,
)
from spikeplace.core.site import SiteData
from spikeplace.export.layers import READOUT, ExportedLayer, layers_of, network_of
from spikeplace.runtime.encoders.paper_layers import filter_matrix
from spikeplace.runtime.encoders.speck_layers import descriptor_blurs
from spikeplace.runtime.kernels.images import CONTRAST_FLOOR, gaussian

OPSET, IR_VERSION = 17, 8  # of 2022, which the runtimes on older robots read
FLOAT = 1  # onnx.TensorProto.FLOAT


class Graph:
    """Calling it adds a node and gives its output's name. Inputs that are not names become constants."""

    def __init__(self) -> None:
        self.onnx = import_extra("onnx", "export", "ONNX export")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.outputs: dict[str, tuple[int, ...]] = {}  # their shapes, without the batch

    def __call__(self, op: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{op}{len(self.nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(self.onnx.helper.make_node(op, names, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant{len(self.constants)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name


def write_onnx(site: SiteData, path: PathLike) -> None:
    """From `samples` [batch, steps, size, size, 2], as the binner gives them, to `readout` and `latents`.

    Integrate-and-fire networks also give `first_spikes`, the counts [batch, height, width, channels].
    Speck's add `descriptors` [batch, rows, columns, channels], the grid that is matched.
    """
    network, binning, weights, graph = network_of(site), site.preset.binning, site.weights, Graph()
    graph.outputs = {"latents": (network.latents,), "readout": (network.features,)}
    x, convolutions = (
        graph("Transpose", "samples", perm=[0, 1, 4, 2, 3]),
        layers_of(site)[: len(network.layers)],
    )
    flat = graph("Flatten", _NEURONS[network.neuron](graph, x, convolutions, site))
    features = graph("Gemm", flat, weights[f"{READOUT}.weight"].T, weights[f"{READOUT}.bias"], name="readout")
    hidden = graph("LeakyRelu", features, alpha=HEAD_SLOPE)
    graph("Gemm", hidden, weights["mean.weight"].T, weights["mean.bias"], name="latents")

    helper = graph.onnx.helper
    samples, *results = (
        helper.make_tensor_value_info(name, FLOAT, ["batch", *shape])
        for name, shape in (
            {"samples": (binning.steps, binning.size, binning.size, 2)} | graph.outputs
        ).items()
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, site.preset.name, [samples], results, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="spikeplace",
    )
    write_file(path, outputs.ONNX, model.SerializeToString())


def _convolve(graph: Graph, x: str, layer: ExportedLayer) -> str:
    padding = (layer.weight.shape[-1] - 1) // 2
    return graph("Conv", x, layer.weight, layer.bias, strides=[layer.stride] * 2, pads=[padding] * 4)


def _channels_last(graph: Graph, x: str, name: str = "") -> str:
    return graph("Transpose", x, perm=[0, 2, 3, 1], name=name)


def _give(graph: Graph, name: str, x: str, shape: tuple[int, ...]) -> None:
    graph.outputs[_channels_last(graph, x, name)] = shape


def _spike_shape(layer: ExportedLayer) -> tuple[int, ...]:
    return layer.size // layer.stride, layer.size // layer.stride, len(layer.bias)


def _speck(graph: Graph, x: str, layers: list[ExportedLayer], site: SiteData) -> str:
    """What the readout sees."""
    x = graph("ReduceSum", graph("ReduceSum", x, [1], keepdims=0), [1])
    for layer in layers:
        x = graph("Floor", graph("Relu", _convolve(graph, x, layer)))
        if layer is layers[0]:
            _give(graph, "first_spikes", x, _spike_shape(layer))
    _describe(graph, x, site)
    level = graph("Add", graph("ReduceMean", x, axes=[1, 2, 3]), QUIET_SPIKES)
    pooled = graph("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    return graph("Sub", graph("Sqrt", graph("Div", pooled, level)), ROOT_MIDDLE)


def _describe(graph: Graph, spikes: str, site: SiteData) -> None:
    def blurred(x: str, down: np.ndarray, across: np.ndarray) -> str:
        return graph("MatMul", graph("MatMul", down, x), across)

    network = network_of(site)
    rows, columns, channels = network.grid(site.preset.binning.size)
    around = gaussian(columns, CONTRAST_SIGMA)
    level = blurred(graph("ReduceMean", spikes, axes=[1]), around, around.T)
    floor = graph("Add", graph("Mul", graph("ReduceMean", level, axes=[2, 3]), CONTRAST_FLOOR), QUIET_SPIKES)
    x = graph("Add", graph("Div", spikes, graph("Add", level, floor)), ROOT_FLOOR)
    x = graph("Sub", graph("Sqrt", x), ROOT_MIDDLE)
    for depth in range(len(network.descriptor)):
        weight, bias = (site.weights[f"encoder.descriptor.{depth}.{part}"] for part in ("weight", "bias"))
        x = graph("Conv", graph("Relu", x) if depth else x, weight, bias, strides=[2, 1], pads=[1] * 4)
    x = blurred(x, *descriptor_blurs(channels, rows, columns))
    length = graph("Sqrt", graph("Add", graph("ReduceSumSquare", x, axes=[1]), 1.0))
    _give(graph, "descriptors", graph("Div", x, length), (rows, columns, channels))


def _integrate(graph: Graph, x: str, layers: list[ExportedLayer], site: SiteData) -> str:
    """The last layer's spike counts. Resets tie each step to the one before, so steps are unrolled."""
    steps = site.preset.binning.steps
    x = graph("Div", x, graph("Max", graph("ReduceMean", x, axes=[1, 2, 3, 4]), 1e-20))
    for layer in layers:
        currents = _convolve(
            graph, graph("Reshape", x, [-1, layer.weight.shape[1], *[layer.size] * 2]), layer
        )
        currents = graph("Reshape", currents, [-1, steps, len(layer.bias), *[layer.size // 2] * 2])
        membrane: str | float = 0.0
        fired = []
        for step in range(steps):
            membrane = graph("Add", membrane, graph("Gather", currents, [step], axis=1))
            fired.append(graph("GreaterOrEqual", membrane, THRESHOLD))
            membrane = graph("Where", fired[-1], 0.0, membrane) if step + 1 < steps else membrane
        x = graph("Cast", graph("Concat", *fired, axis=1), to=FLOAT)
        if layer is layers[0]:
            _give(graph, "first_spikes", graph("ReduceSum", x, [1], keepdims=0), _spike_shape(layer))
    return _channels_last(graph, graph("ReduceSum", x, [1], keepdims=0))


def _filtered(graph: Graph, x: str, layers: list[ExportedLayer], site: SiteData) -> str:
    """The last layer's filtered spikes at the last step. The filters are one matrix over time."""
    steps = site.preset.binning.steps

    def filtered(x: str, matrix: np.ndarray, channels: int, size: int) -> str:
        over_time = graph("MatMul", matrix, graph("Reshape", x, [-1, steps, channels * size * size]))
        return graph("Reshape", over_time, [-1, channels, size, size])

    matrix = filter_matrix(steps)
    for layer in layers:
        potentials = _convolve(graph, filtered(x, matrix, layer.weight.shape[1], layer.size), layer)
        pooled = graph("MaxPool", potentials, kernel_shape=[2, 2], strides=[2, 2])
        x = graph("Cast", graph("Greater", pooled, 0.0), to=FLOAT)
    return _channels_last(graph, filtered(x, matrix[-1:], len(layers[-1].bias), layers[-1].size // 2))


_NEURONS = {"speck": _speck, "integrate": _integrate, "filtered": _filtered}
