"""A network's steps as an ONNX graph. A method named after an operation adds its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from semlink.neural.operations import Values, windows
from semlink.neural.threshold import Threshold

if TYPE_CHECKING:
    from semlink.neural.network import Network

Shapes = Sequence[tuple[int, ...]]  # of each input, without the batch
_PLAIN = {"add": "Add", "multiply": "Mul", "matmul": "MatMul", "tanh": "Tanh"}
_PLAIN |= {"sigmoid": "Sigmoid", "gelu": "Gelu", "softmax": "Softmax", "concatenate": "Concat"}


def float_model(network: Network, shapes: Shapes) -> bytes | None:
    if any(step.op == "threshold" for step in network.steps):
        return None
    graph, names = _Graph(), {name: name for name in network.inputs}
    for step in network.steps:
        inputs = [names[name] for name in step.inputs]
        if step.op in _PLAIN:
            y = graph.node(_PLAIN[step.op], *inputs, **step.options)
        else:
            y = getattr(graph, step.op)(*inputs, **step.arguments)
        names[step.output] = y
    return graph.model(network.inputs, shapes, TensorProto.FLOAT, y)


def integer_model(network: Network, shapes: Shapes) -> bytes | None:
    """A chain from bytes to thresholds, in exact 8-bit arithmetic; None for any other network."""
    graph = _Graph()
    x = previous = network.inputs[0]
    tile = np.zeros((1, *shapes[0]), np.float32)
    zero: int | None = 0  # the byte that stands for 0, or None while x holds int32 sums
    top = 255  # the largest byte in x
    for step in network.steps:
        options = step.arguments
        if step.inputs != (previous,) or (zero is None) != (step.op == "threshold"):
            return None
        if zero is None:
            threshold, zero, top = step.function, -options["offset"], step.function.steps
            if not 0 <= zero <= top <= 255 or (threshold.line is None and threshold.table is None):
                return None
            x = graph.round_line(x, threshold) if threshold.line else graph.look_up(x, threshold)
        elif step.op in ("conv", "dense") and "bias" not in options and _bytes(options["weight"]):
            x, zero = graph.integer_product(x, zero, top, tile.shape[1:], **options), None
        elif step.op in ("max_pool", "reshape"):
            x = getattr(graph, step.op)(x, **options)
        else:
            return None
        previous, tile = step.output, step.function(tile)
    y = graph.node("Sub", graph.node("Cast", x, to=TensorProto.FLOAT), zero or 0)
    return graph.model(network.inputs, shapes, TensorProto.UINT8, y)


def _bytes(weight: Values) -> bool:
    return bool((np.abs(weight) <= 127).all() and (weight == weight.round()).all())


class _Graph:
    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="network")

    def model(self, inputs: Sequence[str], shapes: Shapes, kind: int, output: str) -> bytes:
        for name, shape in zip(inputs, shapes, strict=True):
            self._graph.input.append(helper.make_tensor_value_info(name, kind, ["batch", *shape]))
        self._graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
        opsets = [helper.make_opsetid("", 20)]
        return helper.make_model(
            self._graph, ir_version=9, opset_imports=opsets
        ).SerializeToString()

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a name, None, a NumPy value, a list of integers, or else floats."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = f"#{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        if value is None:
            return ""
        name = f"${len(self._graph.initializer)}"
        dtype = getattr(value, "dtype", np.int64 if isinstance(value, list) else np.float32)
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def integer_product(
        self, x: str, zero: int, top: int, shape: tuple[int, ...], weight: Values, **window: int
    ) -> str:
        """A convolution gathers its patches first: ConvInteger is ten times slower than this."""
        matrix = weight.reshape(-1, weight.shape[-1]).astype(np.int8)
        if window:
            height, width, channels = shape
            numbers = np.arange(1, height * width + 1, dtype=np.float32).reshape(
                1, height, width, 1
            )
            places = windows(numbers, weight.shape[:2], **window)[0].astype(np.int64)
            # Pixel number 0 is the padding.
            pixels = self.reshape(x, [height * width, channels])
            pixels = self.node("Pad", pixels, [0, 1, 0, 0, 0, 0], np.uint8(zero))
            patches = self.node("Gather", pixels, places.ravel(), axis=1)
            x = self.reshape(patches, [*places.shape[:2], len(matrix)])
        # Without VNNI, a processor adds pairs of signed products in 16 bits, and saturates.
        if 2 * top * np.abs(weight).max() < 2**15:
            return self.node("MatMulInteger", x, matrix, np.uint8(zero))
        unsigned = matrix.view(np.uint8) ^ np.uint8(128)
        return self.node("MatMulInteger", x, unsigned, np.uint8(zero), np.uint8(128))

    def round_line(self, x: str, threshold: Threshold) -> str:
        assert threshold.line
        line = self.affine(self.node("Cast", x, to=TensorProto.FLOAT), *threshold.line)
        levels = self.node("QuantizeLinear", line, 1.0, np.uint8(0))
        return self.node("Clip", levels, None, np.uint8(threshold.steps))

    def look_up(self, x: str, threshold: Threshold) -> str:
        low, high = threshold.low.astype(np.int32), threshold.high.astype(np.int32)
        index = self.node("Add", self.node("Min", self.node("Max", x, low), high), threshold.origin)
        levels = self.node("GatherElements", threshold.table, self.regroup(index, [-1]))
        return self.node("Reshape", levels, self.node("Shape", index))

    def _spatial(self, kind: str, x: str, *inputs: Any, **attributes: Any) -> str:
        """ONNX has channels first. Its optimiser cancels the transposes between layers."""
        y = self.node(kind, self.transpose(x, [0, 3, 1, 2]), *inputs, **attributes)
        return self.transpose(y, [0, 2, 3, 1])

    def dense(self, x: str, weight: Values, bias: Values | None = None) -> str:
        return self.affine(self.node("MatMul", x, weight), shift=bias)

    def conv(
        self, x: str, stride: int, padding: int, weight: Values, bias: Any = None, group: int = 1
    ) -> str:
        options = {"strides": [stride] * 2, "pads": [padding] * 4, "group": group}
        return self._spatial("Conv", x, weight.transpose(3, 2, 0, 1), bias, **options)

    def depthwise_conv(self, x: str, weight: Values, **rest: Any) -> str:
        return self.conv(x, weight=weight[:, :, None], group=weight.shape[2], **rest)

    def conv_transpose(
        self, x: str, stride: int, padding: int, extra: int, weight: Values, bias: Values
    ) -> str:
        options = {"strides": [stride] * 2, "pads": [padding] * 4, "output_padding": [extra] * 2}
        return self._spatial("ConvTranspose", x, weight.transpose(2, 3, 0, 1), bias, **options)

    def max_pool(self, x: str, size: int) -> str:
        return self._spatial("MaxPool", x, kernel_shape=[size] * 2, strides=[size] * 2)

    def average_pool(self, x: str, size: int) -> str:
        return self._spatial("AveragePool", x, kernel_shape=[size] * 2, strides=[size] * 2)

    def upsample(self, x: str, factor: int) -> str:
        options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self._spatial("Resize", x, None, (1, 1, factor, factor), **options)

    def pixel_shuffle(self, x: str, factor: int) -> str:
        return self._spatial("DepthToSpace", x, blocksize=factor, mode="CRD")

    def affine(self, x: str, scale: Values | None = None, shift: Values | None = None) -> str:
        y = x if scale is None else self.node("Mul", x, scale)
        return y if shift is None else self.node("Add", y, shift)

    def power(self, x: str, exponent: float) -> str:
        return self.node("Pow", x, exponent)

    def clip(self, x: str, low: float | None, high: float | None) -> str:
        return self.node("Relu", x) if (low, high) == (0, None) else self.node("Clip", x, low, high)

    def leaky_relu(self, x: str, slope: Values) -> str:
        return self.node("PRelu", x, slope)

    def silu(self, x: str) -> str:
        return self.node("Mul", x, self.node("Sigmoid", x))

    def standardise(self, x: str, axes: list[int], epsilon: float) -> str:
        centred = self.node("Sub", x, self.mean(x, axes))
        variance = self.node("Add", self.mean(self.node("Mul", centred, centred), axes), epsilon)
        return self.node("Div", centred, self.node("Sqrt", variance))

    def mean(self, x: str, axes: list[int]) -> str:
        return self.node("ReduceMean", x, list(axes))

    def reshape(self, x: str, shape: list[int]) -> str:
        return self.regroup(x, [0, *shape])

    def regroup(self, x: str, shape: list[int]) -> str:
        return self.node("Reshape", x, list(shape))

    def transpose(self, x: str, axes: list[int]) -> str:
        return self.node("Transpose", x, perm=axes)

    def crop(self, x: str, axis: int, start: int, stop: int) -> str:
        return self.node("Slice", x, [start], [stop], [axis])
