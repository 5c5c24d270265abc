"""The fixed-point form of channel LLRs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.errors import SemlinkError

LLR_STEP = 0.5
LLR_LIMIT = 31  # in steps: six bits, symmetric


def as_llr(llr: ArrayLike) -> NDArray[Any]:
    """`llr` as an array, if it holds floats or int8 steps."""
    llr = np.asarray(llr)
    if llr.dtype.kind != "f" and llr.dtype != np.int8:
        raise SemlinkError(
            f"LLRs must be floats, or int8 in steps of {LLR_STEP}, not {llr.dtype}. "
            "Convert them with `.astype(float)`."
        )
    return llr


def refuse_nan(llr: NDArray[Any]) -> None:
    if np.isnan(llr.min(initial=0)):
        raise SemlinkError("Some LLRs are NaN. Use 0 for a bit that was not received.")


def quantise_llr(llr: ArrayLike) -> NDArray[np.int8]:
    """LLRs of any shape in steps of 0.5, rounded to even and saturated at 31 steps.

    An int8 array is in steps already and comes back as it is.
    """
    llr = as_llr(llr)
    if llr.dtype == np.int8:
        return llr
    refuse_nan(llr)
    steps = llr.clip(-LLR_LIMIT * LLR_STEP, LLR_LIMIT * LLR_STEP)
    steps *= 1 / LLR_STEP
    return np.rint(steps).astype(np.int8)
