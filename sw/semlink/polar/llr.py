"""The fixed-point form of channel LLRs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.errors import SemlinkError

LLR_STEP = 0.5
LLR_LIMIT = 31  # in steps: six bits, symmetric


def check_llr(llr: ArrayLike) -> NDArray[Any]:
    """`llr` as an array, if it holds floats without NaN, or int8 steps."""
    llr = np.asarray(llr)
    if llr.dtype == np.int8:
        return llr
    if llr.dtype.kind != "f":
        raise SemlinkError(
            f"LLRs must be floats, or int8 in steps of {LLR_STEP}, not {llr.dtype}. "
            "Convert them with `.astype(float)`."
        )
    if llr.size and np.isnan(llr.min()):
        where = tuple(np.argwhere(np.isnan(llr))[0].tolist())
        raise SemlinkError(f"The LLR at {where} is NaN. Use 0 for a bit that was not received.")
    return llr


def quantise_llr(llr: ArrayLike) -> NDArray[np.int8]:
    """LLRs of any shape in steps of 0.5, rounded to even and saturated at 31 steps.

    An int8 array is in steps already and comes back as it is.
    """
    llr = check_llr(llr)
    if llr.dtype == np.int8:
        return llr
    steps = llr.clip(-LLR_LIMIT * LLR_STEP, LLR_LIMIT * LLR_STEP)
    steps *= 1 / LLR_STEP
    return np.rint(steps).astype(np.int8)
