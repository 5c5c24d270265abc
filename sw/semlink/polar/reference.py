"""The integer Fast-SSC decoder in NumPy: the truth for the RTL and for every faster decoder."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from semlink.polar.llr import LLR_LIMIT
from semlink.polar.schedule import CHANNEL_KNEE, CHANNEL_LIMIT, Op, Step

BATCH_FRAMES = 512  # enough to hide Python's cost per step, few enough to stay in the cache


def decode_codewords(llr: NDArray[np.int8], schedule: Sequence[Step]) -> NDArray[np.uint8]:
    """Codeword estimates `(frames, N)` from LLRs `(frames, N)` in steps of 0.5.

    A systematic code's information bits are the estimate's unfrozen positions. Otherwise they
    are those of its polar transform.
    """
    codewords = np.empty(llr.shape, np.uint8)
    for start in range(0, len(llr), BATCH_FRAMES):
        batch = slice(start, start + BATCH_FRAMES)
        channel = compand(np.ascontiguousarray(llr[batch].T))
        codewords[batch] = _run(channel, schedule).T
    return codewords


def compand(llr: NDArray[np.int8]) -> NDArray[np.int8]:
    """Channel LLRs as the decoder sees them: magnitudes 0, 1 ... 7, then 8, 10 ... 22."""
    magnitude = np.abs(llr.clip(-CHANNEL_LIMIT, CHANNEL_LIMIT))
    magnitude &= ~(magnitude >= CHANNEL_KNEE).view(np.int8)
    return magnitude * (llr >> 7 | 1)


def _run(channel: NDArray[np.int8], schedule: Sequence[Step]) -> NDArray[np.bool_]:
    """Frames lie along the last axis, so that even the smallest node is a long vector."""
    llrs = {len(channel): channel}  # by the node's length
    x = np.zeros(channel.shape, bool)
    for op, stage, offset in schedule:
        length = 1 << stage
        bits = x[offset : offset + length]
        if op in (Op.F, Op.G, Op.G0):
            a, b = llrs[2 * length][:length], llrs[2 * length][length:]
            llrs[length] = _f(a, b) if op is Op.F else _g(a, b, x[offset - length : offset])
        elif op is Op.RATE1:
            bits[:] = llrs[length] < 0
        elif op is Op.REP:
            bits[:] = llrs[length].sum(axis=0, dtype=np.int16) < 0
        elif op is Op.SPC:
            bits[:] = _parity_check(llrs[length])
        elif op is Op.COMBINE:
            bits[: length // 2] ^= bits[length // 2 :]
    return x


def _f(a: NDArray[np.int8], b: NDArray[np.int8]) -> NDArray[np.int8]:
    # The signed minimum of the magnitudes, without taking signs apart.
    return np.maximum(np.minimum(a, b), -np.maximum(a, b))


def _g(a: NDArray[np.int8], b: NDArray[np.int8], left: NDArray[np.bool_]) -> NDArray[np.int8]:
    return (b + a * (1 - 2 * left.view(np.int8))).clip(-LLR_LIMIT, LLR_LIMIT)


def _parity_check(llr: NDArray[np.int8]) -> NDArray[np.bool_]:
    bits = llr < 0
    weakest = np.abs(llr).argmin(axis=0)
    bits[weakest, np.arange(llr.shape[1])] ^= np.logical_xor.reduce(bits, axis=0)
    return bits
