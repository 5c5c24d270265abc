"""The Fast-SSC schedule on one frame at a time, for batches that would leave most lanes empty.

Here a lane is a bit position. A node of up to 64 LLRs lies at the start of `llrs[stage]`, a node
of w whole vectors at `llrs[5 + w : 5 + 2 * w]`, and each mask of `x` holds 64 bits of the codeword.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from semlink.polar.kernels import lanes, memory, nodes, simd
from semlink.polar.kernels.jit import inlined, kernel
from semlink.polar.kernels.memory import Masks, Vectors
from semlink.polar.kernels.simd import LANES, Mask, where
from semlink.polar.llr import LLR_LIMIT
from semlink.polar.schedule import CHANNEL_LIMIT, Op


@kernel
def decode(
    channel: NDArray[np.int8],
    steps: NDArray[np.intp],
    n: int,
    positions: NDArray[np.intp],
    systematic: bool,
    bits: NDArray[np.uint8],
    room: NDArray[np.int8],
    masks: NDArray[np.uint64],
) -> None:
    llrs, x, words = memory.as_vectors(room), memory.pointer(masks), n // LANES
    for frame in range(len(channel)):
        for i in range(words):
            llr = nodes.clip(memory.load(channel, frame * n + i * LANES), CHANNEL_LIMIT)
            llrs[5 + words + i], x[i] = lanes.coarsen(llr), 0
        for s in range(len(steps)):
            op, stage, offset = steps[s, 0], steps[s, 1], steps[s, 2]
            if stage > 6 or (stage == 6 and op <= Op.G0):
                _whole_vectors(op, 1 << (stage - 6), offset >> 6, llrs, x)
            else:
                x[offset >> 6] = _within_vector(op, stage, offset & 63, llrs, x[offset >> 6])
        if not systematic:
            _transform(x, words)
        for i in range(words):
            memory.store(room, i * LANES, where(x[i], 1, simd.full(0, np.int8)))
        for i in range(len(positions)):
            bits[frame, i] = memory.pointer(room)[positions[i]]


@inlined
def _whole_vectors(op: int, words: int, word: int, llrs: Vectors, x: Masks) -> None:
    node, a, b = 5 + words, 5 + 2 * words, 5 + 3 * words
    if op == Op.F:
        for i in range(words):
            llrs[node + i] = nodes.f(llrs[a + i], llrs[b + i])
    elif op <= Op.G0:
        for i in range(words):
            llrs[node + i] = nodes.g(llrs[a + i], llrs[b + i], x[word - words + i], LLR_LIMIT)
    elif op == Op.RATE1:
        for i in range(words):
            x[word + i] = llrs[node + i] < 0
    elif op == Op.COMBINE:
        nodes.combine(x, word, words // 2)


@inlined
def _within_vector(op: int, stage: int, shift: int, llrs: Vectors, x: Mask) -> Mask:
    """A step on the node at bit `shift` of the mask `x`; returns the new mask."""
    length = 1 << stage
    if op <= Op.G0:
        a = llrs[stage + 1]
        b = simd.exchange(a, 32) if length == 32 else simd.permute(a, simd.lane_numbers() ^ length)
        llrs[stage] = (
            nodes.f(a, b) if op == Op.F else nodes.g(a, b, x >> (shift - length), LLR_LIMIT)
        )
        return x
    if op == Op.COMBINE:
        return x ^ ((x >> length // 2) & (_first(length // 2) << shift))
    if op == Op.RATE0:
        return x
    llr, node = llrs[stage], _first(length)
    if op == Op.REP:
        total = simd.total(simd.astype(where(~node, 0, llr), np.int16))
        return x | node << shift if total < 0 else x
    bits = node & (llr < 0)
    if op == Op.SPC:
        magnitude = where(~node, 127, nodes.magnitude(llr))
        weakest = magnitude == simd.least(magnitude)
        odd = np.uint64(simd.total(where(bits, 1, simd.full(0, np.int8))) & 1)
        bits ^= odd * (weakest & ~(weakest - np.uint64(1)))
    return x | bits << shift


@inlined
def _transform(x: Masks, words: int) -> None:
    for span in (1, 2, 4, 8, 16, 32):
        lower_halves = simd.lane_numbers() & span == 0
        for i in range(words):
            x[i] ^= x[i] >> span & lower_halves
    nodes.transform(x, words)


@inlined
def _first(count: int) -> Mask:
    return ~np.uint64(0) >> (LANES - count)
