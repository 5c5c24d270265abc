"""The steps of a network in the making, and how each PyTorch tensor is stored in it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from semlink.neural import Step

# Tracing uses this batch. It is prime, so the one axis that it divides is the one that holds it.
BATCH = 1009
Order = tuple[int, ...]


class Unsupported(Exception):
    """The message, if there is one, is a way round."""


@dataclass(frozen=True)
class Value:
    """A tensor of PyTorch's `shape`, which the network stores as `tensor.permute(order)`."""

    name: str
    shape: Sequence[int]
    order: Order

    def axis(self, dim: int) -> int:
        return self.order.index(dim % len(self.shape))


def channels_last(rank: int) -> Order:
    return (0, 2, 3, 1) if rank == 4 else tuple(range(rank))


class Lowering:
    """Collects steps. One that holds a parameter is named after it, so that it can be read back."""

    def __init__(self, parameters: Mapping[str, Tensor]) -> None:
        self._names = {parameter.data_ptr(): name for name, parameter in parameters.items()}
        self._steps: list[Step] = []
        self.shape: Sequence[int] = ()  # of the result of the operation in hand

    def finish(self, output: Value) -> tuple[Step, ...]:
        """The steps that `output` depends on."""
        output = self.ordered(output, channels_last(len(output.shape)))
        if not self._steps or self._steps[-1].output != output.name:
            self.emit("affine", output)
        needed, kept = {self._steps[-1].output}, []
        for step in reversed(self._steps):
            if step.output in needed:
                needed.update(step.inputs)
                kept.append(step)
        return tuple(reversed(kept))

    def emit(self, op: str, *inputs: Value, **arguments: Any) -> Value:
        """Add a step whose output is laid out like its first input. Tensors become its weights."""
        tensors = {key: value for key, value in arguments.items() if isinstance(value, Tensor)}
        options = {key: value for key, value in arguments.items() if key not in tensors}
        name = next((self._names.get(t.data_ptr(), op) for t in tensors.values()), op)
        weights = {key: np.array(t.detach().float().numpy()) for key, t in tensors.items()}
        output = f"{name}:{len(self._steps)}"
        self._steps.append(Step(op, tuple(x.name for x in inputs), output, options, weights))
        return replace(inputs[0], name=output)

    def ordered(self, x: Value, order: Order) -> Value:
        if x.order == order:
            return x
        return replace(self.emit("transpose", x, axes=[x.axis(d) for d in order]), order=order)

    def plain(self, x: Value) -> Value:
        return self.ordered(x, tuple(range(len(x.shape))))

    def reshaped(self, x: Value, shape: Sequence[int]) -> Value:
        if tuple(shape) == tuple(x.shape):
            return x
        marked = [size if size % BATCH else -1 for size in shape]
        return Value(
            self.emit("regroup", self.plain(x), shape=marked).name, shape, tuple(range(len(shape)))
        )

    def spatial(self, op: str, x: Value, **arguments: Any) -> Value:
        return replace(
            self.emit(op, self.ordered(x, channels_last(4)), **arguments), shape=self.shape
        )

    def aligned(self, *values: Value) -> list[Value]:
        """The values at one rank, and in the order of the largest."""
        raised = [self._raised(x, max(len(x.shape) for x in values)) for x in values]
        order = max(raised, key=lambda x: math.prod(x.shape)).order
        return [self.ordered(x, order) for x in raised]

    def elementwise(self, op: str, x: Value, **constants: Any) -> Value:
        """A step with constants that broadcast against `x` as they do in PyTorch."""
        tensors = {key: torch.as_tensor(c) for key, c in constants.items() if c is not None}
        shape = torch.broadcast_shapes(x.shape, *(t.shape for t in tensors.values()))
        x = self._raised(x, len(shape))
        weights = {
            key: _one_tile(t[(None,) * (len(shape) - t.ndim)].permute(x.order))
            for key, t in tensors.items()
        }
        return replace(self.emit(op, x, **weights), shape=shape)

    def _raised(self, x: Value, rank: int) -> Value:
        return self.reshaped(x, (1,) * (rank - len(x.shape)) + tuple(x.shape))


def _one_tile(constant: Tensor) -> Tensor:
    """A constant that was repeated for the batch, cut back so that it broadcasts."""
    return constant[tuple(slice(1 if size == BATCH else None) for size in constant.shape)]
