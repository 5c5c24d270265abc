"""PyTorch's ATen operations, each as steps of the NumPy interpreter.

A rule takes the `Lowering`, and then the arguments of its operation.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from semlink_models.lowering import BATCH, Lowering, Unsupported, Value

Pair = Sequence[int]
RULES: dict[str, Callable[..., Any]] = {
    "relu": lambda to, x: to.emit("clip", x, low=0, high=None),
    "relu6": lambda to, x: to.emit("clip", x, low=0, high=6),
    "hardtanh": lambda to, x, low=-1, high=1: to.emit("clip", x, low=low, high=high),
    "clamp": lambda to, x, low=None, high=None: to.emit("clip", x, low=low, high=high),
    "sigmoid": lambda to, x: to.emit("sigmoid", x),
    "silu": lambda to, x: to.emit("silu", x),
    "tanh": lambda to, x: to.emit("tanh", x),
    "gelu": lambda to, x, approximate="none": to.emit("gelu", x),
    "leaky_relu": lambda to, x, slope=0.01: to.elementwise("leaky_relu", x, slope=slope),
    "prelu": lambda to, x, slope: to.elementwise("leaky_relu", x, slope=_per_channel(x, slope)),
    "softmax": lambda to, x, dim, dtype=None: to.emit("softmax", x, axis=x.axis(dim)),
    "square": lambda to, x: to.emit("multiply", x, x),
    "sqrt": lambda to, x: to.emit("power", x, exponent=0.5),
    "rsqrt": lambda to, x: to.emit("power", x, exponent=-0.5),
    "reciprocal": lambda to, x: to.emit("power", x, exponent=-1.0),
    "neg": lambda to, x: _multiply(to, x, -1),
    "sub": lambda to, x, y, alpha=1: _add(to, x, y, -alpha),
    "rsub": lambda to, x, y, alpha=1: _add(to, y, x, -alpha),
    "pixel_shuffle": lambda to, x, factor: to.spatial("pixel_shuffle", x, factor=factor),
}
RULES |= dict.fromkeys(
    ("alias", "clone", "contiguous", "detach", "dropout", "feature_dropout", "to"),
    lambda to, x, *_, **__: x,
)
RULES |= dict.fromkeys(
    ("flatten", "reshape", "squeeze", "unflatten", "unsqueeze", "view"),
    lambda to, x, *_: to.reshaped(x, to.shape),
)


def rule(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def _require(condition: object, way_round: str) -> None:
    if not condition:
        raise Unsupported(way_round)


def _square(sizes: Pair) -> int:
    _require(len(set(sizes)) == 1, "use the same size, stride and padding down and across")
    return sizes[0]


def _per_channel(x: Value, constant: Tensor | None) -> Tensor | None:
    return None if constant is None else constant.view(-1, *[1] * (len(x.shape) - 2))


@rule("add")
def _add(to: Lowering, x: Any, y: Any, alpha: float = 1) -> Value:
    if alpha != 1:
        y = _multiply(to, y, alpha) if isinstance(y, Value) else alpha * y
    return _commutative(to, "add", "shift", x, y)


@rule("mul")
def _multiply(to: Lowering, x: Any, y: Any) -> Value:
    return _commutative(to, "multiply", "scale", x, y)


def _commutative(to: Lowering, op: str, role: str, x: Any, y: Any) -> Value:
    x, y = (x, y) if isinstance(x, Value) else (y, x)
    if isinstance(y, Value):
        return replace(
            to.emit(op, *to.aligned(x, y)), shape=torch.broadcast_shapes(x.shape, y.shape)
        )
    return to.elementwise("affine", x, **{role: y})


@rule("div")
def _divide(to: Lowering, x: Any, y: Any, rounding_mode: str | None = None) -> Value:
    _require(rounding_mode is None, "divide without rounding")
    return _multiply(to, x, to.emit("power", y, exponent=-1.0) if isinstance(y, Value) else 1 / y)


@rule("pow")
def _power(to: Lowering, x: Any, exponent: Any) -> Value:
    _require(isinstance(exponent, int | float), "use a plain number as the exponent")
    return to.emit("power", x, exponent=exponent)


@rule("linear")
def _linear(to: Lowering, x: Value, weight: Tensor, bias: Tensor | None = None) -> Value:
    _require(isinstance(weight, Tensor), "use weights that do not depend on the input")
    x = x if x.axis(-1) == len(x.shape) - 1 else to.plain(x)
    return replace(to.emit("dense", x, weight=weight.T, bias=bias), shape=to.shape)


@rule("matmul", "bmm", "mm")
def _matmul(to: Lowering, x: Any, y: Any) -> Value:
    if isinstance(y, Tensor) and y.ndim == 2:
        return _linear(to, x, y.T)
    _require(isinstance(x, Value) and isinstance(y, Value), "use nn.Linear")
    _require(len(x.shape) == len(y.shape), "give both factors the same number of axes")
    return replace(to.emit("matmul", to.plain(x), to.plain(y)), shape=to.shape)


@rule("scaled_dot_product_attention")
def _attention(to: Lowering, q: Value, k: Value, v: Value, *rest: Any, scale: Any = None) -> Value:
    _require(all(isinstance(x, float | bool | None) and not x for x in rest), "use no mask")
    q = to.elementwise("affine", q, scale=scale or q.shape[-1] ** -0.5)
    scores = _matmul(to, q, _transpose(to, k, -1, -2))
    return _matmul(to, to.emit("softmax", scores, axis=-1), v)


@rule("conv2d")
def _conv(
    to: Lowering,
    x: Value,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = (1,),
    padding: Pair | str = (0,),
    dilation: Pair = (1,),
    groups: int = 1,
) -> Value:
    _require(isinstance(weight, Tensor), "use weights that do not depend on the input")
    _require(set(dilation) == {1}, "use a larger kernel in place of dilation")
    if isinstance(padding, str):
        _require(padding == "valid" or _square(weight.shape[2:]) % 2, "use a kernel of odd size")
        padding = [weight.shape[2] // 2 if padding == "same" else 0]
    options = {"stride": _square(stride), "padding": _square(padding)}
    kernel = weight.permute(2, 3, 1, 0)
    if groups == 1:
        return to.spatial("conv", x, **options, weight=kernel, bias=bias)
    _require(groups == x.shape[1] == len(weight), "use one group, or one for each channel")
    bias = torch.zeros(groups) if bias is None else bias
    return to.spatial("depthwise_conv", x, **options, weight=kernel[:, :, 0], bias=bias)


@rule("conv_transpose2d")
def _conv_transpose(
    to: Lowering,
    x: Value,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = (1,),
    padding: Pair = (0,),
    extra: Pair = (0,),
    groups: int = 1,
    dilation: Pair = (1,),
) -> Value:
    _require(groups == 1 and set(dilation) == {1}, "use one group and no dilation")
    options = {"stride": _square(stride), "padding": _square(padding), "extra": _square(extra)}
    bias = torch.zeros(weight.shape[1]) if bias is None else bias
    return to.spatial("conv_transpose", x, **options, weight=weight.permute(2, 3, 0, 1), bias=bias)


def _pool(op: str) -> Callable[..., Value]:
    def pool(to: Lowering, x: Value, kernel: Pair, stride: Pair = (), *rest: Any) -> Value:
        size = _square(kernel)
        whole = list(to.shape[2:]) == [n // size for n in x.shape[2:]]
        abutting = _square(stride or kernel) == size and not (rest and any(rest[0]))
        _require(whole and abutting, "pool with a stride equal to the size, and no padding")
        return to.spatial(op, x, size=size)

    return pool


RULES |= {"max_pool2d": _pool("max_pool"), "avg_pool2d": _pool("average_pool")}


@rule("adaptive_avg_pool2d")
def _global_pool(to: Lowering, x: Value, size: Pair) -> Value:
    _require(set(size) == {1}, "pool to a size of 1, or use nn.AvgPool2d")
    return _mean(to, x, [2, 3])


@rule("upsample_nearest2d")
def _upsample(to: Lowering, x: Value, *_: Any) -> Value:
    factor = to.shape[2] // x.shape[2]
    _require(list(to.shape[2:]) == [factor * n for n in x.shape[2:]], "enlarge by a whole factor")
    return to.spatial("upsample", x, factor=factor)


@rule("mean")
def _mean(to: Lowering, x: Value, dims: Pair = (0,), *_: Any) -> Value:
    _require(all(x.shape[d] % BATCH for d in dims), "treat each tile alone, not the batch")
    axes = [x.axis(d) for d in dims]
    kept = [1 if x.axis(d) in axes else size for d, size in enumerate(x.shape)]
    return to.reshaped(replace(to.emit("mean", x, axes=axes), shape=kept), to.shape)


@rule("sum")
def _sum(to: Lowering, x: Value, dims: Pair = (0,), *_: Any) -> Value:
    return _multiply(to, _mean(to, x, dims), math.prod(x.shape[d] for d in dims))


@rule("batch_norm")
def _batch_norm(to: Lowering, x: Value, *arguments: Any) -> Value:
    weight, bias, mean, variance, from_batch, _, epsilon, _ = arguments
    _require(not from_batch, "let it track running statistics")
    scale = (1 if weight is None else weight) / (variance + epsilon).sqrt()
    shift = (0 if bias is None else bias) - mean * scale
    return to.elementwise("affine", x, scale=_per_channel(x, scale), shift=_per_channel(x, shift))


@rule("layer_norm")
def _layer_norm(
    to: Lowering, x: Value, shape: Pair, weight: Any = None, bias: Any = None, *rest: Any
) -> Value:
    axes = [x.axis(d) for d in range(-len(shape), 0)]
    y = to.emit("standardise", x, axes=axes, epsilon=rest[0] if rest else 1e-5)
    return to.elementwise("affine", y, scale=weight, shift=bias)


@rule("group_norm")
def _group_norm(
    to: Lowering, x: Value, groups: int, weight: Any = None, bias: Any = None, *rest: Any
) -> Value:
    y = to.reshaped(x, (BATCH, groups, math.prod(x.shape[1:]) // groups))
    y = to.emit("standardise", y, axes=[y.axis(2)], epsilon=rest[0] if rest else 1e-5)
    scale, shift = _per_channel(x, weight), _per_channel(x, bias)
    return to.elementwise("affine", to.reshaped(y, x.shape), scale=scale, shift=shift)


@rule("permute")
def _permute(to: Lowering, x: Value, dims: Pair) -> Value:
    """This takes no step: only the record of how the value is stored changes."""
    dims = [d % len(dims) for d in dims]
    return Value(x.name, [x.shape[d] for d in dims], tuple(dims.index(d) for d in x.order))


@rule("transpose")
def _transpose(to: Lowering, x: Value, first: int, second: int) -> Value:
    dims = list(range(len(x.shape)))
    dims[first], dims[second] = dims[second], dims[first]
    return _permute(to, x, dims)


@rule("movedim")
def _movedim(to: Lowering, x: Value, source: Any, destination: Any) -> Value:
    return _permute(to, x, torch.empty(*range(len(x.shape))).movedim(source, destination).shape)


@rule("slice")
def _slice(to: Lowering, x: Value, dim: int, start: Any, stop: Any, step: int = 1) -> Value:
    start, stop, _ = slice(start, stop).indices(x.shape[dim])
    _require(step == 1, "slice with a step of 1")
    if stop - start == x.shape[dim]:
        return x
    shape = list(x.shape)
    shape[dim] = stop - start
    return replace(to.emit("crop", x, axis=x.axis(dim), start=start, stop=stop), shape=shape)


@rule("select")
def _select(to: Lowering, x: Value, dim: int, index: int) -> Value:
    return to.reshaped(_slice(to, x, dim, index, index + 1 or None), to.shape)


@rule("chunk", "split")
def _split(to: Lowering, x: Value, _: int, dim: int = 0) -> list[Value]:
    size = to.shape[dim]
    return [_slice(to, x, dim, start, start + size) for start in range(0, x.shape[dim], size)]


@rule("cat")
def _concatenate(to: Lowering, parts: list[Any], dim: int = 0) -> Value:
    _require(all(isinstance(x, Value) for x in parts), "add the constant instead of joining it")
    parts = to.aligned(*parts)
    return replace(to.emit("concatenate", *parts, axis=parts[0].axis(dim)), shape=to.shape)
