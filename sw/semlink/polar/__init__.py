"""Polar codes: construction, encoding and decoding.

Codes are in natural order, `x = u F^n` with `F = [[1, 0], [1, 1]]`, and frozen bits are 0.
A positive LLR means bit 0.
"""

from semlink.polar.acceleration import accelerate
from semlink.polar.code import PolarCode
from semlink.polar.construction import gaussian_approximation, nr_5g
from semlink.polar.exact import decode_exact, decode_min_sum
from semlink.polar.list_decoder import ListDecoder
from semlink.polar.llr import LLR_LIMIT, LLR_STEP, quantise_llr

__all__ = [
    "LLR_LIMIT",
    "LLR_STEP",
    "ListDecoder",
    "PolarCode",
    "accelerate",
    "decode_exact",
    "decode_min_sum",
    "gaussian_approximation",
    "nr_5g",
    "quantise_llr",
]
