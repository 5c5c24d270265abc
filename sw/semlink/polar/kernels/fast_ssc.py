"""The Fast-SSC schedule on 64 frames at once, bit-exact with the reference."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from semlink.polar.kernels import lanes, memory, nodes, simd, single_frame
from semlink.polar.kernels.jit import in_threads, inlined, kernel
from semlink.polar.kernels.memory import Masks, Vectors
from semlink.polar.kernels.simd import LANES, Vector
from semlink.polar.llr import LLR_LIMIT, LLR_STEP
from semlink.polar.schedule import CHANNEL_LIMIT, Op

if TYPE_CHECKING:
    from semlink.polar.code import PolarCode

GRAIN_LLRS = 1 << 22  # half a millisecond: worth a thread
FEW_FRAMES = 5  # up to here, one at a time is faster than a batch with empty lanes


def decode(code: PolarCode, llr: NDArray[Any], threads: int | None) -> NDArray[np.uint8]:
    """Information bits `(frames, K)` from float or int8 LLRs `(frames, N)`."""
    bits = np.empty((len(llr), max(code.k, LANES)), np.uint8)
    program = (_steps(code), code.n, code.info_positions, code.systematic)

    def work(piece: slice) -> None:
        channel = lanes.as_steps(llr[piece], LLR_STEP)
        few = len(channel) <= FEW_FRAMES and code.n >= LANES
        run = single_frame.decode if few else _decode
        run(channel, *program, bits[piece], *lanes.workspace(code.n))

    in_threads(work, len(llr), GRAIN_LLRS // code.n, threads)
    return np.ascontiguousarray(bits[:, : code.k])


@lru_cache(maxsize=64)
def _steps(code: PolarCode) -> NDArray[np.intp]:
    return np.array(code.schedule, np.intp)


@kernel
def _decode(
    channel: NDArray[np.int8],
    steps: NDArray[np.intp],
    n: int,
    positions: NDArray[np.intp],
    systematic: bool,
    bits: NDArray[np.uint8],
    room: NDArray[np.int8],
    masks: NDArray[np.uint64],
) -> None:
    llrs, x = memory.as_vectors(room), memory.pointer(masks)
    lines_per_step = n // len(steps) + 1
    for first in range(0, len(channel), LANES):
        lanes.load_frames(channel, first, 1, llrs, n, CHANNEL_LIMIT)
        fused = False
        for s in range(len(steps)):
            # The next batch comes in from memory while this one is decoded.
            for line in range(s * lines_per_step, (s + 1) * lines_per_step):
                memory.prefetch(channel, (first + LANES) * n + LANES * line)
            op, length, offset = steps[s, 0], 1 << steps[s, 1], steps[s, 2]
            if fused:
                fused = False
            elif op > Op.G0:
                _decide(op, length, offset, llrs, x)
            else:
                fused = steps[s + 1, 0] == Op.F
                _descend(op, length, offset, llrs, x, fused)
        lanes.gather_information(x, n, positions, systematic)
        lanes.store_frames(masks, bits, first)


@inlined
def _descend(op: int, length: int, offset: int, llrs: Vectors, x: Masks, then_f: bool) -> None:
    """An F or G, and if asked the F after it, while its inputs are still in registers."""
    if then_f:
        for i in range(length // 2):
            j = i + length // 2
            llrs[length + i] = a = _child(op, length, offset, llrs, x, i)
            llrs[length + j] = b = _child(op, length, offset, llrs, x, j)
            llrs[j] = nodes.f(a, b)
    else:
        for i in range(length):
            llrs[length + i] = _child(op, length, offset, llrs, x, i)


@inlined
def _child(op: int, length: int, offset: int, llrs: Vectors, x: Masks, i: int) -> Vector:
    a, b = llrs[2 * length + i], llrs[3 * length + i]
    return nodes.f(a, b) if op == Op.F else nodes.g(a, b, x[offset - length + i], LLR_LIMIT)


@inlined
def _decide(op: int, length: int, offset: int, llrs: Vectors, x: Masks) -> None:
    if op == Op.COMBINE:
        nodes.combine(x, offset, length // 2)
    elif op == Op.RATE0:
        nodes.fill(x, offset, length, np.uint64(0))
    elif op == Op.REP:
        total = simd.full(0, np.int16)
        for i in range(length):
            total = total + simd.astype(llrs[length + i], np.int16)
        nodes.fill(x, offset, length, total < 0)
    else:
        odd = nodes.decide(llrs, length, x, offset)
        if op == Op.SPC:
            nodes.flip_first(llrs, length, x, offset, odd, nodes.least_magnitude(llrs, length))
