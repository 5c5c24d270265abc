"""Between a caller's rows of LLRs and bits, and the decoders' lanes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from semlink.polar.kernels import memory, nodes, simd
from semlink.polar.kernels.jit import inlined, kernel
from semlink.polar.kernels.memory import Masks, Vectors
from semlink.polar.kernels.simd import LANES, Vector
from semlink.polar.llr import refuse_nan
from semlink.polar.schedule import CHANNEL_KNEE, CHANNEL_LIMIT


def as_steps(llr: NDArray[Any], step: float) -> NDArray[np.int8]:
    """Contiguous int8 rows, at least one vector wide. Floats are rounded to multiples of `step`."""
    if llr.dtype != np.int8:
        floats = np.ascontiguousarray(llr, np.float32 if llr.itemsize <= 4 else np.float64)
        llr = np.empty(llr.shape, np.int8)
        if _round(floats.ravel(), floats.dtype.type(1 / step), llr.ravel()):
            refuse_nan(floats)
    if llr.shape[1] < LANES:
        llr = np.pad(llr, ((0, 0), (0, LANES - llr.shape[1])))
    return np.ascontiguousarray(llr)


@kernel
def _round(values: NDArray[Any], scale: float, steps: NDArray[np.int8]) -> bool:
    """Returns whether a value was NaN."""
    nan = False
    for i in range(len(values)):
        nan |= np.isnan(values[i])
        steps[i] = np.rint(min(max(values[i] * scale, np.float32(-127)), np.float32(127)))
    return nan


def workspace(n: int) -> tuple[NDArray[np.int8], NDArray[np.uint64]]:
    """Memory for the LLRs of every stage, with slack to align them, and for the codeword."""
    n = max(n, LANES)
    return np.empty((2 * n + 1) * LANES, np.int8), np.empty(n, np.uint64)


@inlined
def load_frames(
    llr: NDArray[np.int8], first: int, copies: int, llrs: Vectors, n: int, limit: int
) -> None:
    """Transpose the frames from `first` on into the root node, each into `copies` lanes.

    LLRs are clipped to `limit`; the hardware's CHANNEL_LIMIT also brings its coarse upper steps.
    """
    frames, width = llr.shape
    rows = memory.local_vectors(8)
    # Two zips of eight make the transpose. Reading 64 rows at once would overflow a cache set.
    for low in range(8):
        for column in range(0, width, LANES):
            for high in range(8):
                frame = min(first + (8 * high + low) // copies, frames - 1)
                row = nodes.clip(memory.load(llr, frame * width + column), limit)
                rows[high] = coarsen(row) if limit == CHANNEL_LIMIT else row
            memory.interleave(rows, 0, llrs, n + column + low, 8)
    for start in range(n, n + width, 8):
        memory.interleave(llrs, start, llrs, start, 1)


@inlined
def coarsen(llr: Vector) -> Vector:
    """Round the magnitudes from CHANNEL_KNEE up down to even."""
    even = simd.where(llr < 0, llr + 1, llr) & -2
    return simd.where(nodes.magnitude(llr) < CHANNEL_KNEE, llr, even)


@inlined
def gather_information(x: Masks, n: int, positions: NDArray[np.intp], systematic: bool) -> None:
    """Turn the codeword in `x` into its information bits, at the start of `x`."""
    if not systematic:
        nodes.transform(x, n)
    for i in range(len(positions)):
        x[i] = x[positions[i]]


@inlined
def store_frames(masks: NDArray[np.uint64], bits: NDArray[np.uint8], first: int) -> None:
    """Transpose one mask for each column into the rows of `bits` from `first` on."""
    frames, width = bits.shape
    tile = memory.local_vectors(8)
    for start in range(0, width, LANES):
        column = min(start, width - LANES)
        for i in range(8):
            tile[i] = memory.load(masks, column + 8 * i)
        # Three zips restore the order, so two unzip: one vector for each byte of a mask.
        memory.interleave(tile, 0, tile, 0, 1)
        memory.interleave(tile, 0, tile, 0, 1)
        for lane in range(min(LANES, frames - first)):
            memory.store(bits, (first + lane) * width + column, tile[lane >> 3] >> (lane & 7) & 1)
