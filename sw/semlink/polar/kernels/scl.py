"""List decoding, with the L paths of 64 / L frames side by side in the lanes.

A fork copies no path. It gives a vector of *sources*, the lane that each lane now continues, and
older LLRs and bits are permuted by it only when a G or a combine next reads them.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from semlink.polar.kernels import lanes, memory, nodes, simd
from semlink.polar.kernels.jit import in_threads, inlined, kernel
from semlink.polar.kernels.memory import Masks, Vectors
from semlink.polar.kernels.simd import LANES, Mask, Vector, permute, where
from semlink.polar.schedule import Op, Step

if TYPE_CHECKING:
    from semlink.polar.code import PolarCode
    from semlink.polar.crc import Crc

GRAIN_LLRS = 1 << 21  # over all paths: a millisecond, and worth a thread
LIMIT = 125  # of an LLR's magnitude; the two above it are marks
PARITY_BIT = 126
SETTLED = 127
WORST_METRIC = 511  # relative to the best path, so that a metric, a flip and a lane fit an int16


def decode(
    code: PolarCode, crc: Crc | None, llr: NDArray[np.int8], size: int, threads: int | None
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Each frame's best information bits `(frames, K)`, and whether they pass the CRC."""
    bits, passed = np.empty((len(llr), code.k), np.uint8), np.empty(len(llr), bool)
    program = (_steps(code), code.n, code.info_positions, code.systematic, _checks(crc, code.k))

    def work(piece: slice) -> None:
        _decode(llr[piece], *program, size, bits[piece], passed[piece], *lanes.workspace(code.n))

    in_threads(work, len(llr), max(GRAIN_LLRS // code.n, LANES) // size, threads)
    return bits, passed


@lru_cache(maxsize=64)
def _steps(code: PolarCode) -> NDArray[np.intp]:
    """The code's schedule, with LLRs for the frozen nodes too: they count in a path's metric."""
    steps = []
    for step in code.schedule:
        if step.op is Op.RATE0:
            is_right_child = step.offset >> step.stage & 1
            steps.append(Step(Op.G if is_right_child else Op.F, step.stage, step.offset))
        steps.append(step)
    return np.array(steps, np.intp)


@lru_cache(maxsize=64)
def _checks(crc: Crc | None, k: int) -> NDArray[np.int32]:
    """What each of `k` bits XORs into the syndrome, and last the syndrome of a valid frame."""
    if crc is None:
        return np.zeros(k + 1, np.int32)
    weights, of_zeros = crc.linear_form(k - crc.width)
    own_bits = [1 << bit for bit in reversed(range(crc.width))]
    return np.array([*weights, *own_bits, of_zeros], np.uint32).view(np.int32)


@kernel
def _decode(
    channel: NDArray[np.int8],
    steps: NDArray[np.intp],
    n: int,
    positions: NDArray[np.intp],
    systematic: bool,
    checks: NDArray[np.int32],
    size: int,
    bits: NDArray[np.uint8],
    passed: NDArray[np.bool_],
    room: NDArray[np.int8],
    masks: NDArray[np.uint64],
) -> None:
    llrs, x, k = memory.as_vectors(room), memory.pointer(masks), len(positions)
    for first in range(0, len(channel), LANES // size):
        lanes.load_frames(channel, first, size, llrs, n, LIMIT)
        metric = _run(steps, size, llrs, x)
        lanes.gather_information(x, n, positions, systematic)
        syndrome = simd.full(0, np.int32)
        for i in range(k):
            syndrome = where(x[i], syndrome ^ checks[i], syndrome)
        valid = syndrome == checks[k]
        rank = where(valid, metric, metric + (WORST_METRIC + 1))
        winners = rank == _least_in_list(rank, size)
        for frame in range(first, min(first + LANES // size, len(channel))):
            lane = (frame - first) * size
            while not winners >> lane & 1:
                lane += 1
            passed[frame] = valid >> lane & 1
            for i in range(k):
                bits[frame, i] = x[i] >> lane & 1


@inlined
def _run(steps: NDArray[np.intp], size: int, llrs: Vectors, x: Masks) -> Vector:
    """Leave every path's codeword in `x`, and return the metrics."""
    unmoved = simd.lane_numbers()
    metric = where(unmoved & (size - 1) == 0, 0, simd.full(WORST_METRIC, np.int16))
    sources = unmoved  # through the node that was finished last
    left_sources = memory.local_vectors(16)  # through the left child at each stage
    for s in range(len(steps)):
        op, stage, offset = steps[s, 0], steps[s, 1], steps[s, 2]
        length = 1 << stage
        if op == Op.F:
            for i in range(length):
                llrs[length + i] = nodes.f(llrs[2 * length + i], llrs[3 * length + i])
        elif op <= Op.G0:
            left_sources[stage] = sources
            for i in range(length):
                a = permute(llrs[2 * length + i], sources)
                b = permute(llrs[3 * length + i], sources)
                llrs[length + i] = nodes.g(a, b, x[offset - length + i], LIMIT)
        elif op == Op.COMBINE:
            for i in range(offset, offset + length // 2):
                x[i] = _permute_mask(x[i], sources) ^ x[i + length // 2]
            sources = permute(left_sources[stage - 1], sources)
        elif op == Op.RATE0 or op == Op.REP:
            metric, sources = _repetition(op == Op.REP, length, offset, llrs, x, metric, size)
        else:
            metric, sources = _flip_weakest(op == Op.SPC, length, offset, llrs, x, metric, size)
    return metric


@inlined
def _repetition(
    free: bool, length: int, offset: int, llrs: Vectors, x: Masks, metric: Vector, size: int
) -> tuple[Vector, Vector]:
    """A node whose bits are all zero or, if it is `free`, may instead be all one."""
    if_zero = if_one = metric
    for i in range(length):
        llr = simd.astype(llrs[length + i], np.int16)
        if_zero, if_one = if_zero - simd.minimum(llr, 0), if_one + simd.maximum(llr, 0)
    if not free:
        nodes.fill(x, offset, length, np.uint64(0))
        return _rebase(if_zero, size), simd.lane_numbers()
    metric = _rebase(simd.minimum(if_zero, if_one), size)
    metric, sources, flipped = _fork(metric, nodes.magnitude(if_zero - if_one), size)
    nodes.fill(x, offset, length, _permute_mask(if_one < if_zero, sources) ^ flipped)
    return metric, sources


@inlined
def _flip_weakest(
    even: bool, length: int, offset: int, llrs: Vectors, x: Masks, metric: Vector, size: int
) -> tuple[Vector, Vector]:
    """A node of free bits, perhaps of `even` parity: fork on each bit, from the weakest up.

    Under a parity check the weakest bit follows the others, so each flip also pays for flipping
    it, or earns that back. More than L - 1 forks could not change the list.
    """
    sources = simd.lane_numbers()
    weakest = nodes.least_magnitude(llrs, length)
    toll = simd.full(0, np.int8)
    if even:
        odd = nodes.decide(llrs, length, x, offset)
        metric = _rebase(where(odd, metric + simd.astype(weakest, np.int16), metric), size)
        toll = where(odd, weakest * -1, weakest)
        weakest = _settle(llrs, length, sources, weakest, np.uint64(0), PARITY_BIT)
    for _ in range(min(size - 1, length - even)):
        cost = simd.astype(weakest, np.int16) + simd.astype(toll, np.int16)
        metric, moves, flipped = _fork(metric, cost, size)
        if not flipped:
            break  # every later flip costs at least as much
        sources, toll = permute(sources, moves), permute(toll, moves)
        toll = where(flipped, toll * -1, toll)
        weakest = _settle(llrs, length, moves, permute(weakest, moves), flipped, SETTLED)
    odd = nodes.decide(llrs, length, x, offset)
    if even:
        nodes.flip_first(llrs, length, x, offset, odd, PARITY_BIT)
    return metric, sources


@inlined
def _settle(
    llrs: Vectors, length: int, sources: Vector, weakest: Vector, flipped: Mask, mark: int
) -> Vector:
    """Move a node's LLRs after a fork and `mark` the weakest; returns the next least magnitude."""
    pending, least = ~np.uint64(0), simd.full(SETTLED, np.int8)
    for i in range(length, 2 * length):
        llr = permute(llrs[i], sources)
        found = pending & (nodes.magnitude(llr) == weakest)
        pending ^= found
        llrs[i] = llr = where(
            found, where((llr < 0) ^ flipped, -mark, simd.full(mark, np.int8)), llr
        )
        least = simd.minimum(least, nodes.magnitude(llr))
    return least


@inlined
def _fork(metric: Vector, cost: Vector, size: int) -> tuple[Vector, Vector, Mask]:
    """Keep each list's best among its paths as they are, and flipped at a `cost`.

    Returns their metrics, their sources, and which of them are flipped.
    """
    lane = simd.astype(simd.lane_numbers() & 31, np.int16)
    kept = metric * 64 + lane
    rivals = simd.minimum(metric + cost, WORST_METRIC) * 64 + lane + 32
    # Few rivals get in, so replacing one at a time is cheaper than sorting.
    while True:
        best, worst = _least_in_list(rivals, size), _least_in_list(kept * -1, size) * -1
        replaced = (best < worst) & (kept == worst)
        if not replaced:
            sources = simd.astype(kept & 31, np.int8) ^ (simd.lane_numbers() & 32)
            return kept >> 6, sources, kept & 32 == 32
        kept, rivals = where(replaced, best, kept), where(rivals == best, 0x7FFF, rivals)


@inlined
def _rebase(metric: Vector, size: int) -> Vector:
    return simd.minimum(metric - _least_in_list(metric, size), WORST_METRIC)


@inlined
def _least_in_list(values: Vector, size: int) -> Vector:
    """In every lane, the least value among the `size` lanes of its frame."""
    if size > 1:
        values = simd.minimum(values, simd.exchange(values, 1))
    if size > 2:
        values = simd.minimum(values, simd.exchange(values, 2))
    if size > 4:
        values = simd.minimum(values, simd.exchange(values, 4))
    if size > 8:
        values = simd.minimum(values, simd.exchange(values, 8))
    if size > 16:
        values = simd.minimum(values, simd.exchange(values, 16))
    return values


@inlined
def _permute_mask(mask: Mask, sources: Vector) -> Mask:
    return permute(where(mask, -1, simd.full(0, np.int8)), sources) < 0
