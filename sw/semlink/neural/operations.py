"""The operations that a network may use. Pictures are `(batch, height, width, channels)`.

None of them writes to its inputs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from semlink.neural.threshold import Threshold

Values = NDArray[np.float32]
# A function of inputs, options and weights; or a class, built once from the last two.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "threshold": Threshold,
    "add": np.add,
    "multiply": np.multiply,
    "matmul": np.matmul,
    "tanh": np.tanh,
}


def operation(function: Callable[..., Values]) -> Callable[..., Values]:
    OPERATIONS[function.__name__] = function
    return function


@operation
def dense(x: Values, *, weight: Values, bias: Values | None = None) -> Values:
    """`weight` is `(inputs, outputs)`, applied along the last axis."""
    y = (x.reshape(-1, x.shape[-1]) @ weight).reshape(*x.shape[:-1], -1)
    if bias is not None:
        y += bias
    return y


@operation
def conv(
    x: Values, *, stride: int, padding: int, weight: Values, bias: Values | None = None
) -> Values:
    """`weight` is `(height, width, inputs, outputs)`; the padding is zeros on every side."""
    view = windows(x, weight.shape[:2], stride, padding)
    patches = view.reshape(*view.shape[:3], -1)
    return dense(patches, weight=weight.reshape(-1, weight.shape[-1]), bias=bias)


@operation
def depthwise_conv(x: Values, *, stride: int, padding: int, weight: Values, bias: Values) -> Values:
    """As `conv`, but each channel has a kernel of its own: `(height, width, channels)`."""
    view = windows(x, weight.shape[:2], stride, padding)
    return np.einsum("nyxijc,ijc->nyxc", view, weight) + bias


@operation
def conv_transpose(
    x: Values, *, stride: int, padding: int, extra: int, weight: Values, bias: Values
) -> Values:
    """Each pixel spreads a kernel `(height, width, inputs, outputs)` over a larger picture.

    That gains `extra` rows and columns at its far end, and then loses `padding` on every side.
    """
    rows, columns = ((n - 1) * stride + 1 for n in x.shape[1:3])
    height, width = rows + len(weight) - 1 + extra, columns + weight.shape[1] - 1 + extra
    y = np.zeros((len(x), height, width, len(bias)), np.float32)
    for i, j in np.ndindex(*weight.shape[:2]):
        y[:, i : i + rows : stride, j : j + columns : stride] += dense(x, weight=weight[i, j])
    return y[:, padding : height - padding, padding : width - padding] + bias


def windows(x: Values, kernel: tuple[int, ...], stride: int, padding: int) -> Values:
    """A view `(batch, rows, columns, kernel height, kernel width, channels)`."""
    if padding:
        batch, height, width, channels = x.shape
        padded = np.zeros((batch, height + 2 * padding, width + 2 * padding, channels), np.float32)
        padded[:, padding:-padding, padding:-padding] = x
        x = padded
    view = sliding_window_view(x, kernel, (1, 2))  # type: ignore[call-overload]
    return np.moveaxis(view[:, ::stride, ::stride], 3, -1)


@operation
def max_pool(x: Values, *, size: int) -> Values:
    return reduce(np.maximum, _cell_members(x, size))


@operation
def average_pool(x: Values, *, size: int) -> Values:
    return reduce(np.add, _cell_members(x, size)) / size**2


def _cell_members(x: Values, size: int) -> Iterator[Values]:
    """For each place within a cell, that pixel of every whole cell."""
    height, width = (n - n % size for n in x.shape[1:3])
    return (x[:, i:height:size, j:width:size] for i, j in product(range(size), repeat=2))


@operation
def upsample(x: Values, *, factor: int) -> Values:
    return x.repeat(factor, 2).repeat(factor, 1)


@operation
def pixel_shuffle(x: Values, *, factor: int) -> Values:
    """Channels become a `factor` by `factor` block of pixels, in PyTorch's order."""
    batch, height, width, _ = x.shape
    blocks = x.reshape(batch, height, width, -1, factor, factor).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, height * factor, width * factor, -1)


@operation
def affine(x: Values, *, scale: Values | None = None, shift: Values | None = None) -> Values:
    y = x if scale is None else x * scale
    return y if shift is None else y + shift


@operation
def power(x: Values, *, exponent: float) -> Values:
    return x**exponent


@operation
def clip(x: Values, *, low: float | None, high: float | None) -> Values:
    return np.clip(x, low, high)


@operation
def leaky_relu(x: Values, *, slope: Values) -> Values:
    return np.maximum(x, 0) + slope * np.minimum(x, 0)


@operation
def sigmoid(x: Values) -> Values:
    y = np.tanh(0.5 * x)  # unlike exp, this cannot overflow
    y *= 0.5
    y += 0.5
    return y


@operation
def silu(x: Values) -> Values:
    half = 0.5 * x
    y = np.tanh(half)
    y *= half
    y += half
    return y


@operation
def gelu(x: Values) -> Values:
    """NumPy has no erf. This is formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7."""
    t = 1 / (1 + 0.3275911 * 0.5**0.5 * np.abs(x))
    series = 1.421413741 + t * (-1.453152027 + t * 1.061405429)
    tail = 0.5 * t * (0.254829592 + t * (-0.284496736 + t * series)) * np.exp(-0.5 * x * x)
    return np.maximum(x, 0) - np.abs(x) * tail


@operation
def softmax(x: Values, *, axis: int) -> Values:
    y = np.exp(x - x.max(axis, keepdims=True))
    y /= y.sum(axis, keepdims=True)
    return y


@operation
def standardise(x: Values, *, axes: list[int], epsilon: float) -> Values:
    """Zero mean and unit variance over `axes`."""
    centred = x - mean(x, axes=axes)
    return centred / np.sqrt(mean(centred * centred, axes=axes) + epsilon)


@operation
def mean(x: Values, *, axes: list[int]) -> Values:
    """The axes stay, with a length of 1."""
    return x.mean(tuple(axes), keepdims=True)


@operation
def reshape(x: Values, *, shape: list[int]) -> Values:
    """`shape` leaves out the batch."""
    return x.reshape(len(x), *shape)


@operation
def regroup(x: Values, *, shape: list[int]) -> Values:
    """A reshape that may move or merge the batch, as attention does. Its place is marked -1."""
    return x.reshape(shape)


@operation
def transpose(x: Values, *, axes: list[int]) -> Values:
    return x.transpose(axes)


@operation
def crop(x: Values, *, axis: int, start: int, stop: int) -> Values:
    return x[(slice(None),) * axis + (slice(start, stop),)]


@operation
def concatenate(*parts: Values, axis: int) -> Values:
    return np.concatenate(parts, axis)
