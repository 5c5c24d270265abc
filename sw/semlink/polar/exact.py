"""Successive cancellation in floating point: the oracle for the fixed-point decoders."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.polar.code import PolarCode
from semlink.polar.llr import LLR_STEP, refuse_nan

BATCH_LLRS = 1 << 20
CERTAIN = 1e30  # stands for an infinite LLR, whose differences would be NaN

Floats = NDArray[np.float64]


def decode_exact(code: PolarCode, llr: ArrayLike) -> NDArray[np.uint8]:
    """Information bits `(frames, K)` by SC with the exact check-node rule. Zero decides bit 0."""
    return _decode(code, llr, _box_plus)


def decode_min_sum(code: PolarCode, llr: ArrayLike) -> NDArray[np.uint8]:
    """As `decode_exact`, with the min-sum rule that the fixed-point decoders approximate."""
    return _decode(code, llr, _min_sum)


FLOAT_DECODERS = {"exact": decode_exact, "min-sum": decode_min_sum}


def _min_sum(a: Floats, b: Floats) -> Floats:
    return np.maximum(np.minimum(a, b), -np.maximum(a, b))


def _box_plus(a: Floats, b: Floats) -> Floats:
    """2 atanh(tanh(a / 2) tanh(b / 2)), in a form that holds for large LLRs too."""
    return _min_sum(a, b) + np.log((1 + _decay(a + b)) / (1 + _decay(a - b)))


def _decay(llr: Floats) -> Floats:
    # Beyond 40 the result vanishes beside 1, and an underflow would be slow.
    return np.exp(-np.minimum(np.abs(llr), 40))


def _decode(
    code: PolarCode, llr: ArrayLike, check_node: Callable[[Floats, Floats], Floats]
) -> NDArray[np.uint8]:
    def codeword(node: Floats, frozen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if frozen.all():
            return np.zeros(node.shape, bool)
        # Without frozen bits or ties, SC arrives at the signs of the LLRs.
        if len(node) == 1 or (not frozen.any() and node.all()):
            return node < 0
        half = len(node) // 2
        a, b = node[:half], node[half:]
        left = codeword(check_node(a, b), frozen[:half])
        right = codeword(b + a * (1 - 2 * left.view(np.int8)), frozen[half:])
        return np.concatenate([left ^ right, right])

    llr = code.check_llr(llr)
    refuse_nan(llr)
    scale = LLR_STEP if llr.dtype == np.int8 else 1.0
    codewords, frames = np.empty(llr.shape, np.uint8), BATCH_LLRS // code.n
    for start in range(0, len(llr), frames):
        root = llr[start : start + frames].T.astype(np.float64, order="C") * scale
        codewords[start : start + frames] = codeword(root.clip(-CERTAIN, CERTAIN), code.frozen).T
    return code.information(codewords)
