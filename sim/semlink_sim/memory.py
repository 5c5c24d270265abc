"""The board's memory for DMA, which the processor sees only through its cache."""

from __future__ import annotations

import weakref
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FIRST_ADDRESS, SIZE = 0x1800_0000, 128 << 20  # the part of the DDR that PYNQ's kernel reserves
PAGE_BYTES = 4096
STALE = 0xA5  # what memory holds before anything is written to it


@dataclass(eq=False)
class Block:
    """One buffer, twice. Only a flush or an invalidation carries bytes between the two."""

    address: int
    cached: NDArray[np.uint8]
    ddr: NDArray[np.uint8]


class Memory:
    def __init__(self) -> None:
        self._blocks: weakref.WeakSet[Block] = weakref.WeakSet()

    def allocate(self, size: int) -> Block:
        """A block that lasts as long as it is referred to."""
        block = Block(FIRST_ADDRESS, np.zeros(size, np.uint8), np.full(size, STALE, np.uint8))
        if size < PAGE_BYTES:
            block.address = 1 << 32  # as on the image 3.1.0, which puts these out of a DMA's reach
            return block
        for other in sorted(self._blocks, key=lambda other: other.address):
            if other.address < block.address + size:
                end = other.address + len(other.ddr)
                block.address = end + -end % PAGE_BYTES
        if block.address + size > FIRST_ADDRESS + SIZE:
            raise RuntimeError("Allocate failed")
        self._blocks.add(block)
        return block

    def view(self, address: int, length: int) -> NDArray[np.uint8] | None:
        """The DDR as a DMA sees it, or None unless all those bytes lie in one block."""
        for block in self._blocks:
            if block.address <= address <= block.address + len(block.ddr) - length:
                return block.ddr[address - block.address :][:length]
        return None
