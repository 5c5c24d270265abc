"""Cyclic redundancy checks over frames of bits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Crc:
    """An unreflected CRC of up to 32 bits. Message and check go most significant bit first.

    The methods take bits of shape `(..., length)`; the length need not be whole bytes.
    """

    width: int
    polynomial: int  # without its leading term
    initial: int = 0
    final_xor: int = 0

    def value(self, bits: ArrayLike) -> NDArray[np.uint32]:
        """Each message's CRC as a number, `(...)`."""
        bits = np.asarray(bits)
        table, of_zeros = _byte_table(self, bits.shape[-1])
        entries = np.packbits(bits, axis=-1) + np.arange(0, len(table), 256)
        return np.bitwise_xor.reduce(table.take(entries), axis=-1) ^ of_zeros

    def append(self, bits: ArrayLike) -> NDArray[np.uint8]:
        """Each message followed by its CRC, `(..., length + width)`."""
        bits = np.asarray(bits, np.uint8)
        return np.concatenate([bits, self._as_bits(self.value(bits))], axis=-1)

    def check(self, bits: ArrayLike) -> NDArray[np.bool_]:
        """Whether each message ends in its own CRC, `(...)`."""
        bits = np.asarray(bits)
        expected = self._as_bits(self.value(bits[..., : -self.width]))
        return (expected == bits[..., -self.width :]).all(axis=-1)

    def linear_form(self, length: int) -> tuple[NDArray[np.uint32], np.uint32]:
        """What each set bit of a message XORs into the CRC, and the CRC of an all-zero one."""
        weights, weight, register = [], self.polynomial, self.initial
        for _ in range(length):
            weights.append(weight)
            weight, register = self._shift(weight), self._shift(register)
        return np.array(weights[::-1], np.uint32), np.uint32(register ^ self.final_xor)

    def _shift(self, register: int) -> int:
        register <<= 1
        return register ^ (1 << self.width | self.polynomial) * (register >> self.width)

    def _as_bits(self, value: NDArray[np.uint32]) -> NDArray[np.uint8]:
        shifts = np.arange(self.width, dtype=np.uint32)[::-1]
        return (np.asarray(value)[..., None] >> shifts & 1).astype(np.uint8)


@lru_cache(maxsize=16)
def _byte_table(crc: Crc, length: int) -> tuple[NDArray[np.uint32], np.uint32]:
    """What each value of each byte adds to the CRC, so that no byte waits for the one before."""
    weights, of_zeros = crc.linear_form(length)
    weights = np.pad(weights, (0, -length % 8)).reshape(-1, 8)
    table = np.zeros((len(weights), 1), np.uint32)
    for bit in reversed(range(8)):
        table = np.hstack([table, table ^ weights[:, bit, None]])
    return table.ravel(), of_zeros


CRC8 = Crc(8, 0xD5)  # CRC-8/DVB-S2
CRC11 = Crc(11, 0x621)  # 3GPP TS 38.212, uplink control
CRC16 = Crc(16, 0x1021, initial=0xFFFF)  # CRC-16/CCITT-FALSE: the link's frames
CRC24 = Crc(24, 0xB2B117)  # 3GPP TS 38.212, CRC24C
CRC32 = Crc(32, 0x04C11DB7, initial=0xFFFFFFFF, final_xor=0xFFFFFFFF)  # CRC-32/BZIP2

CRC_BY_WIDTH = {crc.width: crc for crc in (CRC8, CRC11, CRC16, CRC24, CRC32)}
