"""The same steps as an ONNX graph, which ONNX Runtime runs several times faster on a PC."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from semlink.neural.operations import Values

if TYPE_CHECKING:
    from semlink.neural.network import Network

_PLAIN = {"add": "Add", "multiply": "Mul", "matmul": "MatMul", "tanh": "Tanh"}
_PLAIN |= {"sigmoid": "Sigmoid", "gelu": "Gelu", "softmax": "Softmax", "concatenate": "Concat"}


def onnx_runner(network: Network) -> Callable[..., Values] | None:
    """None if ONNX Runtime is not installed, or for an integer network, which it is slower at."""
    installed = find_spec("onnx") and find_spec("onnxruntime")
    if not installed or any(step.op == "threshold" for step in network.steps):
        return None

    @cache
    def session(*shapes: tuple[int, ...]) -> Any:
        import onnxruntime

        # NumPy goes first, since it has the clearer message for an input of the wrong shape.
        network.on_numpy(*(np.zeros((1, *shape)) for shape in shapes))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(
            os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0
        )
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = _Graph().model(network, shapes)
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(*inputs: Values) -> Values:
        feed = dict(zip(network.inputs, inputs, strict=True))
        return session(*(x.shape[1:] for x in inputs)).run(None, feed)[0]

    return run


class _Graph:
    """Each method named after an operation adds its nodes, and returns its output's name."""

    def __init__(self) -> None:
        import onnx

        self._onnx, self._graph = onnx, onnx.GraphProto(name="network")

    def model(self, network: Network, shapes: tuple[tuple[int, ...], ...]) -> bytes:
        helper, real = self._onnx.helper, self._onnx.TensorProto.FLOAT
        for name, shape in zip(network.inputs, shapes, strict=True):
            self._graph.input.append(helper.make_tensor_value_info(name, real, ["batch", *shape]))
        names = {name: name for name in network.inputs}
        for step in network.steps:
            inputs = [names[name] for name in step.inputs]
            if step.op in _PLAIN:
                y = self.node(_PLAIN[step.op], *inputs, **step.options)
            else:
                y = getattr(self, step.op)(*inputs, **step.arguments)
            names[step.output] = y
        self._graph.output.append(helper.make_tensor_value_info(y, real, None))
        opsets = [helper.make_opsetid("", 20)]
        return helper.make_model(
            self._graph, ir_version=9, opset_imports=opsets
        ).SerializeToString()

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a name, None, a list of integers, or else floats."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = f"#{len(self._graph.node)}"
        self._graph.node.append(self._onnx.helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        if value is None:
            return ""
        name = f"${len(self._graph.initializer)}"
        array = np.asarray(value, np.int64 if isinstance(value, list) else np.float32)
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(array, name))
        return name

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
