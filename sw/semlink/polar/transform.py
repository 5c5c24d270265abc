"""The polar transform, on bits packed 32 to a word."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

Words = NDArray[np.uint32]

# For each butterfly span within a word, the bits that take in their partner.
_LOWER_HALVES = {1: 0x55555555, 2: 0x33333333, 4: 0x0F0F0F0F, 8: 0x00FF00FF, 16: 0x0000FFFF}


def pack(bits: ArrayLike) -> Words:
    """`(frames, N)` bits as `(words, frames)`, so that a butterfly stage works on long rows."""
    packed = np.packbits(np.asarray(bits), axis=1, bitorder="little")
    if packed.shape[1] < 4:
        packed = np.pad(packed, ((0, 0), (0, 4 - packed.shape[1])))
    return np.ascontiguousarray(packed).view("<u4").T.copy()


def unpack(words: Words, n: int) -> NDArray[np.uint8]:
    """The inverse of `pack`."""
    return np.unpackbits(words.T.copy().view(np.uint8), axis=1, count=n, bitorder="little")


def transform_words(words: Words) -> Words:
    """`u F^n` of packed frames, as a new array."""
    words = words.copy()
    for span, lower_half in _LOWER_HALVES.items():
        words ^= (words >> np.uint32(span)) & np.uint32(lower_half)
    count, frames = words.shape
    for stage in range(count.bit_length() - 1):
        halves = words.reshape(count >> (stage + 1), 2, frames << stage)
        halves[:, 0] ^= halves[:, 1]
    return words


def transform(bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`u F^n` of `(frames, N)` bits. The transform is its own inverse."""
    return unpack(transform_words(pack(bits)), bits.shape[1])
