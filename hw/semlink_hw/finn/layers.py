"""The shape of an integer encoder: all that its hardware depends on, and none of its weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod

# With fewer rows or columns of output, only FINN's serial window works, and only with no gaps.
SMALL_MAP = 3


@dataclass(frozen=True)
class Tensor:
    """One tile's integers from `low` to `high`. They stream by row, then column, then channel."""

    name: str
    shape: tuple[int, int, int]  # height, width, channels
    low: int
    high: int

    @property
    def channels(self) -> int:
        return self.shape[2]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def pixels(self) -> int:
        return self.size // self.channels

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def bits(self) -> int:
        return max(self.high, -self.low - 1).bit_length() + self.signed


@dataclass(frozen=True)
class Layer:
    """One step of the encoder, with `op` as in `semlink.neural.operations`."""

    op: str  # conv, dense, threshold, max_pool or add
    inputs: tuple[Tensor, ...]
    output: Tensor
    kernel: int = 1
    stride: int = 1
    padding: int = 0
    weight_bits: int = 0  # signed, without the most negative value
    shared: bool = False  # one row of thresholds serves every channel

    @property
    def name(self) -> str:
        return self.output.name

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @property
    def multiplies(self) -> bool:
        return self.op in ("conv", "dense")

    @property
    def slides(self) -> bool:
        """Whether a sliding window must gather the inputs of each product."""
        return self.op == "conv" and (self.kernel, self.stride, self.padding) != (1, 1, 0)

    @property
    def fan_in(self) -> int:
        """How many products make one output."""
        return self.input.size if self.op == "dense" else self.kernel**2 * self.input.channels

    @property
    def steps(self) -> int:
        """How many thresholds a channel has."""
        return self.output.high - self.output.low

    @property
    def threshold_bits(self) -> int:
        """Enough for a threshold that no input reaches."""
        return replace(self.input, high=self.input.high + 1).bits
