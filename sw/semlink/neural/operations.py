"""The operations that a network may use. Pictures are `(batch, height, width, channels)`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Values = NDArray[np.float32]
OPERATIONS: dict[str, Callable[..., Values]] = {}


def operation(function: Callable[..., Values]) -> Callable[..., Values]:
    OPERATIONS[function.__name__] = function
    return function


@operation
def dense(x: Values, *, weight: NDArray[Any], bias: NDArray[Any] | None = None) -> Values:
    """`weight` is `(inputs, outputs)`, applied along the last axis."""
    y = x.reshape(-1, len(weight)) @ weight.astype(np.float32, copy=False)
    if bias is not None:
        y += bias
    return y.reshape(*x.shape[:-1], -1)


@operation
def conv(
    x: Values, *, stride: int, padding: int, weight: NDArray[Any], bias: NDArray[Any] | None = None
) -> Values:
    """`weight` is `(height, width, inputs, outputs)`; the padding is zeros on every side."""
    padded = np.pad(x, ((0, 0), (padding, padding), (padding, padding), (0, 0)))
    windows = sliding_window_view(padded, weight.shape[:2], (1, 2))[:, ::stride, ::stride]
    patches = np.moveaxis(windows, 3, -1).reshape(*windows.shape[:3], -1)
    return dense(patches, weight=weight.reshape(-1, weight.shape[-1]), bias=bias)


@operation
def threshold(x: Values, *, offset: int, thresholds: NDArray[Any]) -> Values:
    """`offset` plus how many of its channel's rising `(channels, steps)` thresholds x reaches."""
    levels = [np.searchsorted(row, x[..., c], "right") for c, row in enumerate(thresholds)]
    return np.stack(levels, axis=-1).astype(np.float32) + offset


@operation
def max_pool(x: Values, *, size: int) -> Values:
    batch, height, width, channels = x.shape
    rows, columns = height // size, width // size
    cells = x[:, : rows * size, : columns * size].reshape(
        batch, rows, size, columns, size, channels
    )
    return cells.max(axis=(2, 4))


@operation
def add(x: Values, y: Values) -> Values:
    return x + y


@operation
def reshape(x: Values, *, shape: list[int]) -> Values:
    """`shape` leaves out the batch."""
    return x.reshape(len(x), *shape)
