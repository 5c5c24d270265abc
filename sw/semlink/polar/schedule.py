"""Compiles a frozen set into the Fast-SSC schedule that every fixed-point decoder runs.

A node of the decoding tree at `stage` s covers the 2**s bits from `offset`. A decoder keeps one
vector of LLRs for each stage, and one codeword estimate `x`, which it builds in place.

The arithmetic is part of the contract, since all decoders must agree bit for bit:

- Channel LLRs are int8 in steps of 0.5, positive for bit 0. Their magnitude is clipped to
  CHANNEL_LIMIT and, from CHANNEL_KNEE up, rounded down to even. That leaves 16 magnitudes, so an
  LLR reaches the hardware in five bits. Plain clipping to five bits loses a sixth more frames.
- Only G and G0 can grow, and they saturate at +-LLR_LIMIT, in six bits.
- An LLR of zero, or a repetition sum of zero, decides bit 0.
- Of several least reliable bits, a parity check flips the first.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.errors import SemlinkError

CHANNEL_KNEE = 8
CHANNEL_LIMIT = 22
# Longer nodes of these kinds are split, so that the hardware decides each in one pass.
LONGEST_REP = 16
LONGEST_SPC = 64


class Op(IntEnum):
    """What a step does to its node. `a` and `b` are the halves of the parent's LLRs."""

    F = 0  # a left child's LLRs: sign(a) sign(b) min(|a|, |b|)
    G = 1  # a right child's LLRs: b + a, or b - a where the left sibling's bit is 1
    G0 = 2  # G after a left sibling that is all frozen: b + a
    RATE0 = 3  # all frozen: x = 0. It needs no LLRs, so no F or G comes before it.
    RATE1 = 4  # none frozen: x = llr < 0
    REP = 5  # only the last is free: every x = sum(llr) < 0, and the sum does not saturate
    SPC = 6  # only the first is frozen: as RATE1, then odd parity flips the least reliable bit
    COMBINE = 7  # both children are decided: x's left half ^= its right half


class Step(NamedTuple):
    """One operation on the node of 2**stage bits that starts at bit `offset`."""

    op: Op
    stage: int
    offset: int


def compile_schedule(frozen: ArrayLike) -> tuple[Step, ...]:
    """The steps that decode the code with this boolean mask, in order.

    The root is always split, so a leaf's LLRs come from an F, G or G0 and never from the channel.
    """
    mask = np.asarray(frozen, dtype=bool)
    if mask.ndim != 1 or mask.size < 2 or mask.size & (mask.size - 1):
        raise SemlinkError(
            f"A frozen mask is one row whose length is a power of two, not of shape {mask.shape}."
        )
    return tuple(_split(mask, mask.size.bit_length() - 1, 0))


def _split(frozen: NDArray[np.bool_], stage: int, offset: int) -> Iterator[Step]:
    half = frozen.size // 2
    left, right = frozen[:half], frozen[half:]
    yield from _child(Op.F, left, stage - 1, offset)
    yield from _child(Op.G0 if left.all() else Op.G, right, stage - 1, offset + half)
    yield Step(Op.COMBINE, stage, offset)


def _child(descent: Op, frozen: NDArray[np.bool_], stage: int, offset: int) -> Iterator[Step]:
    leaf = _leaf(frozen)
    if leaf is not Op.RATE0:
        yield Step(descent, stage, offset)
    if leaf is None:
        yield from _split(frozen, stage, offset)
    else:
        yield Step(leaf, stage, offset)


def _leaf(frozen: NDArray[np.bool_]) -> Op | None:
    """The operation that decides this node at once, if there is one."""
    length, count = frozen.size, np.count_nonzero(frozen)
    if count == length:
        return Op.RATE0
    if count == 0:
        return Op.RATE1
    if count == length - 1 and not frozen[-1] and length <= LONGEST_REP:
        return Op.REP
    if count == 1 and frozen[0] and length <= LONGEST_SPC:
        return Op.SPC
    return None
