"""Which layers of an exported encoder cannot be compiled, and what to use in their place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from onnx import NodeProto
from onnx.helper import get_attribute_value
from qonnx.core.modelwrapper import ModelWrapper

from semlink_hw.finn.layers import SMALL_MAP

PIXEL_SCALE = 1 / 255
BITS = range(2, 9)
AFFINE = ("BatchNormalization", "Add", "Sub", "Mul", "Div")
PRODUCTS = ("Conv", "Gemm", "MatMul")
RESHAPES = ("Flatten", "Reshape", "Transpose")
SCALE_KEEPING = ("MaxPool", *RESHAPES)
WAYS_ROUND = {
    ("AveragePool", "GlobalAveragePool", "ReduceMean", "Trunc"): (
        "use MaxPool2d, or a QuantConv2d with a stride"
    ),
    ("ConvTranspose", "Resize", "DepthToSpace"): "upsample in the decoder",
    ("Concat", "Split", "Slice"): "join branches by adding them, each after its own QuantConv2d",
    ("Pad",): "use the zero padding of QuantConv2d",
    ("LayerNormalization", "InstanceNormalization", "GroupNormalization"): "use BatchNorm",
    ("Softmax",): "put attention in the decoder",
    ("Elu", "Erf", "Gelu", "HardSwish", "LeakyRelu", "PRelu", "Selu", "Sigmoid", "Tanh", "Clip"): (
        "use QuantReLU, or a signed QuantIdentity, which also clips"
    ),
    ("BipolarQuant",): "quantise to at least 2 bits",
}


def problems(model: ModelWrapper) -> list[str]:
    """One line for each fault of a tidied QONNX graph; none if it can be compiled."""
    graph = model.graph
    if (len(graph.input), len(graph.output)) != (1, 1):
        return ["The encoder must have one input and one output."]
    shape = model.get_tensor_shape(graph.input[0].name)
    if len(shape) != 4 or shape[0] != 1:
        return [f"The input has the shape {shape}: export with (1, channels, height, width)."]
    found = [
        f"{node.op_type} '{node.name}': {problem}."
        for node in graph.node
        for problem in RULES.get(node.op_type, _unknown)(model, node)
    ]
    if _pixel_quantiser(model) is None:
        found.append(
            "The input: begin with an unsigned 8-bit QuantIdentity of constant scale 1/255, "
            "so that its integers are the pixels."
        )
    if not _is(source(model, graph.output[0].name, through=SCALE_KEEPING), "Quant"):
        found.append("The output: end with a QuantReLU or QuantIdentity, which gives the latents.")
    if not any(node.op_type in PRODUCTS for node in graph.node):
        found.append("The encoder has no layer with weights: add a QuantConv2d or a QuantLinear.")
    return found


def _pixel_quantiser(model: ModelWrapper) -> NodeProto | None:
    """The first node, if it turns values from 0 to 1 into the pixels 0 to 255."""
    node = model.find_consumer(model.graph.input[0].name)
    if _is(node, "Relu"):
        node = model.find_consumer(node.output[0])
    if not _is(node, "Quant") or attribute(node, "signed") or attribute(node, "narrow"):
        return None
    scale, _, bits = map(model.get_initializer, node.input[1:])
    return node if bits == 8 and np.allclose(scale, PIXEL_SCALE, rtol=1e-4, atol=0) else None


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((get_attribute_value(a) for a in node.attribute if a.name == name), default)


def _is(node: NodeProto | None, op_type: str) -> bool:
    return node is not None and node.op_type == op_type


def source(model: ModelWrapper, tensor: str, through: tuple[str, ...]) -> Any:
    """The node that makes a tensor, looking back past nodes of the types in `through`."""
    node = model.find_producer(tensor)
    while node is not None and node.op_type in through:
        node = model.find_producer(node.input[0])
    return node


def _joins(model: ModelWrapper, node: NodeProto) -> bool:
    return all(model.get_initializer(name) is None for name in node.input)


def _quantiser(model: ModelWrapper, tensor: str) -> NodeProto | None:
    """The quantiser whose steps a tensor is a whole number of, if there is one."""
    node = source(model, tensor, through=SCALE_KEEPING)
    if _is(node, "Add") and _joins(model, node):
        return _quantiser(model, node.input[0])
    return node if _is(node, "Quant") else None


def _unknown(model: ModelWrapper, node: NodeProto) -> Iterator[str]:
    ways = (way for op_types, way in WAYS_ROUND.items() if node.op_type in op_types)
    yield f"this has no hardware; {next(ways, 'move it to the decoder')}"


def _quant(model: ModelWrapper, node: NodeProto) -> Iterator[str]:
    if model.get_initializer(node.input[0]) is not None:
        return  # a weight's is judged with its layer, and a bias may have any width
    scale, zero, bits = map(model.get_initializer, node.input[1:])
    if scale is None or scale.size > 1 or np.any(zero):
        yield "give the activation one fixed scale and no zero point, and call eval() first"
    if bits not in BITS:
        yield "give the activation 2 to 8 bits"
    after_relu = _is(model.find_producer(node.input[0]), "Relu")
    if after_relu and (attribute(node, "signed") or attribute(node, "narrow")):
        yield "a ReLU's quantiser must be unsigned with its full range, as that of QuantReLU is"


def _relu(model: ModelWrapper, node: NodeProto) -> Iterator[str]:
    if not _is(model.find_consumer(node.output[0]), "Quant"):
        yield "its output is not quantised; use QuantReLU"


def _product(model: ModelWrapper, node: NodeProto) -> Iterator[str]:
    weights = source(model, node.input[1], through=("Transpose",))
    if not _is(weights, "Quant") or model.get_initializer(weights.input[0]) is None:
        yield "its weights are not quantised constants; use QuantConv2d or QuantLinear"
    else:
        _, zero, bits = map(model.get_initializer, weights.input[1:])
        if bits not in BITS:
            yield "give the weights 2 to 8 bits"
        if np.any(zero) or not (attribute(weights, "signed") and attribute(weights, "narrow")):
            yield "its weights must be signed and of narrow range, which is Brevitas's default"
    if _quantiser(model, node.input[0]) is None:
        yield "its input is not quantised; put a QuantReLU or QuantIdentity right before it"


def _dense(model: ModelWrapper, node: NodeProto) -> Iterator[str]:
    yield from _product(model, node)
    if len(model.get_tensor_shape(node.input[0])) != 2:
        yield "flatten its input, or use a 1x1 QuantConv2d"


def _conv(model: ModelWrapper, node: NodeProto) -> Iterator[str]:
    yield from _product(model, node)
    kernel = model.get_tensor_shape(node.input[1])[2:]
    sizes = (kernel, attribute(node, "strides", [1]), attribute(node, "pads", [0]))
    if len(kernel) != 2 or any(len(set(size)) > 1 for size in sizes):
        yield "use a square kernel, with the same stride and padding in every direction"
    skips = max(attribute(node, "strides", [1])) > min(kernel)
    if skips and min(model.get_tensor_shape(node.output[0])[2:]) < SMALL_MAP:
        yield "on a map this small, make the kernel at least as large as the stride"
    if attribute(node, "auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID"):
        yield "give the padding as a number"
    if attribute(node, "group", 1) != 1:
        yield "grouped and depthwise convolutions have no hardware; use groups=1"
    if set(attribute(node, "dilations", [1])) != {1}:
        yield "use a larger kernel in place of dilation"


def _max_pool(model: ModelWrapper, node: NodeProto) -> Iterator[str]:
    sizes = {*attribute(node, "kernel_shape"), *attribute(node, "strides", [1])}
    dilated = set(attribute(node, "dilations", [1])) != {1}
    if (
        len(sizes) > 1
        or dilated
        or any(attribute(node, "pads", ()))
        or attribute(node, "ceil_mode")
    ):
        yield "use MaxPool2d(size) with no other option"
    if _quantiser(model, node.input[0]) is None:
        yield "pool after the quantised activation"


def _affine(model: ModelWrapper, node: NodeProto) -> Iterator[str]:
    if not _joins(model, node):
        return
    if node.op_type != "Add":
        yield "two branches can only be added"
        return
    left, right = (_quantiser(model, name) for name in node.input)
    if model.get_initializer((right or node).input[0]) is not None:
        return  # a quantised bias
    if model.get_tensor_shape(node.input[0]) != model.get_tensor_shape(node.input[1]):
        yield "its two inputs must have the same shape"
    scales = [model.get_initializer(q.input[1]) for q in (left, right) if q]
    if len(scales) < 2 or not np.array_equal(*scales):
        yield "pass both branches through one and the same QuantIdentity, to share its scale"


RULES: dict[str, Callable[[ModelWrapper, NodeProto], Iterator[str]]] = {
    "Quant": _quant,
    "Relu": _relu,
    "Conv": _conv,
    "Gemm": _dense,
    "MatMul": _dense,
    "MaxPool": _max_pool,
    **dict.fromkeys(AFFINE, _affine),
    **dict.fromkeys(RESHAPES, lambda model, node: iter(())),  # judged once streamlined
}
