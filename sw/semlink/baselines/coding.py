"""Bytes to a burst's symbols and back, through the codewords of a plan."""

from __future__ import annotations

from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from semlink.baselines.modes import Plan
from semlink.burst import MAX_BURST_SYMBOLS, Arrival
from semlink.modem.mapping import demodulate, modulate
from semlink.polar import ListDecoder, PolarCode
from semlink.polar.crc import CRC16

LIST_SIZE = 8


def protect(data: bytes, plan: Plan, symbols: int) -> NDArray[np.complex64]:
    """`symbols` symbols that carry `data`, and zeros after it up to the plan's size."""
    assert len(data) <= plan.payload_bytes, "the picture is over its bit budget"
    payload = np.unpackbits(np.frombuffer(data.ljust(plan.payload_bytes, b"\0"), np.uint8))
    bits = np.zeros((2 * symbols, plan.modulation.value // 2), np.uint8)
    for block in plan.blocks:
        part, payload = np.split(payload, [block.payload_bits])
        codeword = block.code.encode(CRC16.append(part[None]))[0]
        bits[_places(2 * symbols)[block.start : block.start + block.n], block.level] = codeword
    return modulate(bits.ravel() ^ scrambling(bits.size), plan.modulation)


def recover(arrival: Arrival, plan: Plan) -> NDArray[np.uint8] | None:
    """All the plan's payload bits, or None if a codeword fails its CRC."""
    llr = demodulate(arrival.symbols, arrival.noise_var, plan.modulation)
    llr *= 1 - 2 * scrambling(len(llr)).view(np.int8)
    llr = llr.reshape(2 * len(arrival.symbols), -1)
    places, parts = _places(len(llr)), [np.zeros(0, np.uint8)]
    for code, blocks in groupby(plan.blocks, key=lambda block: block.code):
        frames = np.stack([llr[places[b.start : b.start + b.n], b.level] for b in blocks])
        bits = decode(code, frames)
        if not CRC16.check(bits).all():
            return None
        parts.append(bits[:, : -CRC16.width].ravel())
    return np.concatenate(parts)


@cache
def has_list_decoder() -> bool:
    return find_spec("numba") is not None


def decode(code: PolarCode, llr: NDArray[np.floating]) -> NDArray[np.uint8]:
    if has_list_decoder():
        return ListDecoder(code, LIST_SIZE, CRC16, adaptive=True).decode(llr)
    return code.decode(llr)


def scrambling(count: int) -> NDArray[np.uint8]:
    """Bits to add to a burst's own, so that its power is the same whatever it carries."""
    return _random_bits()[:count]


@cache
def _random_bits() -> NDArray[np.uint8]:
    return np.unpackbits(np.frombuffer(np.random.RandomState(1).bytes(MAX_BURST_SYMBOLS), np.uint8))


@lru_cache(maxsize=16)
def _places(count: int) -> NDArray[np.integer]:
    """An interleaver, which spreads each codeword over all the burst's fades and carriers."""
    return np.random.RandomState(2).permutation(count)
