"""Node operations. A lane belongs to one frame, or to one path of a list.

The LLRs of the current node of length n are the vectors `llrs[n : 2 * n]`, so its parent's follow
at once. The codeword estimate `x` is one mask for each bit position.
"""

from __future__ import annotations

import numpy as np

from semlink.polar.kernels.jit import inlined
from semlink.polar.kernels.memory import Masks, Vectors
from semlink.polar.kernels.simd import Mask, Vector, maximum, minimum, where


@inlined
def magnitude(llr: Vector) -> Vector:
    return maximum(llr, llr * -1)


@inlined
def clip(llr: Vector, limit: int) -> Vector:
    return maximum(minimum(llr, limit), -limit)


@inlined
def f(a: Vector, b: Vector) -> Vector:
    return maximum(minimum(a, b), maximum(a, b) * -1)


@inlined
def g(a: Vector, b: Vector, left: Mask, limit: int) -> Vector:
    return clip(where(left, b - a, b + a), limit)


@inlined
def combine(x: Masks, offset: int, half: int) -> None:
    for i in range(offset, offset + half):
        x[i] = x[i] ^ x[i + half]


@inlined
def transform(x: Masks, n: int) -> None:
    half = n // 2
    while half:
        for offset in range(0, n, 2 * half):
            combine(x, offset, half)
        half //= 2


@inlined
def fill(x: Masks, offset: int, length: int, bit: Mask) -> None:
    for i in range(offset, offset + length):
        x[i] = bit


@inlined
def decide(llrs: Vectors, length: int, x: Masks, offset: int) -> Mask:
    """Take each bit from the sign of its LLR; returns the lanes whose parity is odd."""
    odd = np.uint64(0)
    for i in range(length):
        x[offset + i] = bit = llrs[length + i] < 0
        odd ^= bit
    return odd


@inlined
def least_magnitude(llrs: Vectors, length: int) -> Vector:
    least = magnitude(llrs[length])
    for i in range(1, length):
        least = minimum(least, magnitude(llrs[length + i]))
    return least


@inlined
def flip_first(
    llrs: Vectors, length: int, x: Masks, offset: int, lanes: Mask, wanted: Vector | int
) -> None:
    """In `lanes`, flip the first bit whose LLR has the `wanted` magnitude."""
    for i in range(length):
        found = lanes & (magnitude(llrs[length + i]) == wanted)
        x[offset + i] ^= found
        lanes ^= found
