"""Reading FINN's streamlined graph as a NumPy network and as the shape of its hardware."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx

from semlink.neural import Network, Step
from semlink_hw.finn.layers import Layer, Tensor
from semlink_hw.finn.rules import PIXEL_SCALE, RESHAPES, SCALE_KEEPING, attribute, source
from semlink_hw.finn.streamlining import Uncompilable, checked_graph, streamlined_graph

EXACT_SUMS = 2**24  # float32 holds every integer up to here


@dataclass(frozen=True)
class Encoder:
    """Three views of one integer encoder. A layer's name is that of its output in each."""

    graph: ModelWrapper
    network: Network
    layers: tuple[Layer, ...]

    @classmethod
    def read(cls, qonnx: Path) -> Encoder:
        exported = checked_graph(qonnx)
        graph = streamlined_graph(exported)
        reader = _Reader(graph)
        for node in graph.graph.node:
            reader.read(node)
        network = reader.finish()
        for old, layer in reader.layers.items():
            graph.rename_tensor(old, layer.name)
        layers = tuple(reader.layers.values())
        _confirm(exported, network, layers[0].input.shape)
        return cls(graph, network, layers)


def _confirm(exported: ModelWrapper, network: Network, tile_shape: tuple[int, int, int]) -> None:
    """FINN's rewriting is not proven for every graph, so try the result against the export.

    Float arithmetic may round a tie the other way, so this looks only for gross errors.
    """
    pixels, latents = exported.graph.input[0].name, exported.graph.output[0].name
    scale = exported.get_initializer(source(exported, latents, through=SCALE_KEEPING).input[1])
    for tile in np.random.default_rng(0).integers(256, size=(4, 1, *tile_shape)):
        x = (tile.transpose(0, 3, 1, 2) * PIXEL_SCALE).astype(np.float32)
        expected = np.round(execute_onnx(exported, {pixels: x})[latents] / scale)
        expected = expected.transpose(0, 2, 3, 1) if expected.ndim == 4 else expected
        errors = np.abs(expected.ravel() - network(tile).ravel())
        if np.mean(errors <= 1 + np.ptp(expected) // 32) >= 0.9:
            return
    raise Uncompilable(
        "FINN's integer graph does not give the exported encoder's latents. "
        "Try it without its most unusual layer, and please report it."
    )


class _Reader:
    """Walks the graph in order.

    Transposes and reshapes move no data in hardware. So for each of the graph's tensors it keeps
    the stream that carries it, and the place of each element in that stream.
    """

    def __init__(self, model: ModelWrapper) -> None:
        self.model = model
        self.steps: list[Step] = []
        self.layers: dict[str, Layer] = {}
        name = model.graph.input[0].name
        _, channels, height, width = model.get_tensor_shape(name)
        pixels = Tensor("pixels", (height, width, channels), 0, 255)
        self.streams = {name: pixels}
        self.places = {name: _places(pixels).transpose(0, 3, 1, 2)}

    def read(self, node: NodeProto) -> None:
        if node.op_type in RESHAPES:
            self._rearrange(node)
        elif node.op_type == "MatMul" and self.model.get_tensor_shape(node.output[0])[2:]:
            self._conv(node)
        elif node.op_type == "MatMul":
            self._dense(node)
        elif node.op_type == "MultiThreshold":
            self._threshold(node)
        elif node.op_type == "MaxPoolNHWC":
            self._max_pool(node)
        elif node.op_type == "Add" and node.input[1] in self.streams:
            self._add(node)
        elif node.op_type != "Im2Col":  # which is read with its MatMul
            raise Uncompilable(
                f"A constant {node.op_type} after {self.streams[node.input[0]].name} cannot become "
                "part of a threshold: scale and shift only between a layer and its activation."
            )

    def finish(self) -> Network:
        name = self.model.graph.output[0].name
        latents, places = self.streams[name], self.places[name]
        places = places.transpose(0, 2, 3, 1) if places.ndim == 4 else places
        if np.any(np.diff(places.ravel()) != 1):
            raise Uncompilable(
                "The output: the hardware emits a feature map with its channels last, so return "
                "the map as it is, or `map.permute(0, 2, 3, 1).flatten(1)`."
            )
        self.steps.append(Step("reshape", (latents.name,), "latents", {"shape": [latents.size]}))
        return Network(("pixels",), tuple(self.steps))

    def _rearrange(self, node: NodeProto) -> None:
        places, output = self.places[node.input[0]], node.output[0]
        self.streams[output] = self.streams[node.input[0]]
        if node.op_type == "Transpose":
            self.places[output] = places.transpose(attribute(node, "perm"))
        else:
            self.places[output] = places.reshape(self.model.get_tensor_shape(output))

    def _stream(self, name: str, *, channels_first: bool = False) -> Tensor:
        """The stream behind a tensor that must still be the feature map which was produced."""
        stream, places = self.streams[name], self.places[name]
        if channels_first and places.ndim == 4:
            places = places.transpose(0, 2, 3, 1)
        expected = _places(stream)
        if not np.array_equal(places, expected[0, 0] if places.ndim == 2 else expected):
            raise Uncompilable(
                f"The values of {stream.name} are rearranged, which streaming hardware cannot do: "
                "reshape only to flatten, right before a QuantLinear."
            )
        return stream

    def _conv(self, node: NodeProto) -> None:
        window = self.model.find_producer(node.input[0])
        if window.op_type == "Im2Col":
            names = ("kernel_size", "stride", "pad_amount")
            kernel, stride, padding = (attribute(window, name)[0] for name in names)
        else:  # a plain 1x1 convolution
            window, kernel, stride, padding = node, 1, 1, 0
        x = self._stream(window.input[0])
        layer = replace(
            self._product(node, "conv", x), kernel=kernel, stride=stride, padding=padding
        )
        weight = self.model.get_initializer(node.input[1]).reshape(kernel, kernel, x.channels, -1)
        options = {"stride": stride, "padding": padding}
        self._emit(node, layer, options, {"weight": weight.astype(np.int8)})

    def _dense(self, node: NodeProto) -> None:
        x = self.streams[node.input[0]]
        layer = self._product(node, "dense", x)
        # Its rows are put in the order of the stream, however the graph flattened the input.
        order = np.argsort(self.places[node.input[0]].ravel())
        weight = self.model.get_initializer(node.input[1])[order]
        flat = f"{layer.name}_input"
        self.steps.append(Step("reshape", (x.name,), flat, {"shape": [x.size]}))
        self._emit(node, layer, {}, {"weight": weight.astype(np.int8)}, (flat,))

    def _product(self, node: NodeProto, op: str, x: Tensor) -> Layer:
        """A layer whose output has room for the sums of any weights of this shape."""
        weight = self.model.get_initializer(node.input[1])
        bits = self.model.get_tensor_datatype(node.input[1]).bitwidth()
        largest = max(x.high, -x.low)
        bound = len(weight) * (2 ** (bits - 1) - 1) * largest
        bound = max(bound, 2 ** (bits + x.bits - 2))  # FINN wants room for one full product
        shape = self.model.get_tensor_shape(node.output[0])
        output = self._tensor(op, (1, 1, *shape[1:])[-3:], -bound, bound)
        if np.abs(weight).sum(axis=0, dtype=np.float64).max() * largest > EXACT_SUMS:
            raise Uncompilable(
                f"The sums of {output.name} could pass 2**24, and float32 would round them: "
                "give it fewer inputs, or fewer bits in its weights or its input."
            )
        return Layer(op, (x,), output, weight_bits=bits)

    def _threshold(self, node: NodeProto) -> None:
        channels_first = attribute(node, "data_layout") != b"NHWC"
        x = self._stream(node.input[0], channels_first=channels_first)
        offset = round(attribute(node, "out_bias", 0))
        rows = self.model.get_initializer(node.input[1]).astype(np.float64)
        rows = np.sort(rows.clip(x.low, x.high + 1)).astype(np.int32)
        output = self._tensor("threshold", x.shape, offset, offset + rows.shape[1])
        layer = Layer("threshold", (x,), output, shared=len(rows) == 1)
        rows = np.broadcast_to(rows, (x.channels, layer.steps)).copy()
        self._emit(node, layer, {"offset": offset}, {"thresholds": rows})
        self.places[node.output[0]] = self.places[node.input[0]]

    def _max_pool(self, node: NodeProto) -> None:
        x = self._stream(node.input[0])
        size = attribute(node, "kernel_shape")[0]
        shape = (x.shape[0] // size, x.shape[1] // size, x.channels)
        output = self._tensor("max_pool", shape, x.low, x.high)
        self._emit(node, Layer("max_pool", (x,), output, size, size), {"size": size}, {})

    def _add(self, node: NodeProto) -> None:
        x, y = (self.streams[name] for name in node.input)
        places = [self.places[name] for name in node.input]
        if x.shape != y.shape or not np.array_equal(places[0], places[1]):
            raise Uncompilable(f"{x.name} and {y.name} are rearranged before they are added.")
        output = self._tensor("add", x.shape, x.low + y.low, x.high + y.high)
        self._emit(node, Layer("add", (x, y), output), {}, {})
        self.places[node.output[0]] = places[0]

    def _tensor(self, op: str, shape: tuple[int, ...], low: int, high: int) -> Tensor:
        earlier = Counter(layer.op for layer in self.layers.values())
        height, width, channels = shape
        return Tensor(f"{op}{earlier[op]}", (height, width, channels), low, high)

    def _emit(
        self,
        node: NodeProto,
        layer: Layer,
        options: dict[str, Any],
        weights: dict[str, NDArray[Any]],
        inputs: tuple[str, ...] | None = None,
    ) -> None:
        name = node.output[0]
        self.layers[name], self.streams[name] = layer, layer.output
        self.places[name] = np.arange(layer.output.size).reshape(self.model.get_tensor_shape(name))
        inputs = inputs or tuple(x.name for x in layer.inputs)
        self.steps.append(Step(layer.op, inputs, layer.name, options, weights))


def _places(stream: Tensor) -> NDArray[Any]:
    return np.arange(stream.size).reshape(1, *stream.shape)
