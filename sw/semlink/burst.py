"""What a radio is given, and what it gives back."""

from __future__ import annotations

import enum
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_BURST_SYMBOLS = 16_384
MAX_BURST_TILES = 1_000


class Modulation(enum.Enum):
    """How data rides on the symbols. The value is the number of bits in each."""

    ANALOG = 0
    BPSK = 1
    QPSK = 2
    QAM16 = 4
    QAM64 = 6
    QAM256 = 8


@dataclass(frozen=True)
class Header:
    """All that a receiver needs to decode a burst and put its tiles in their place.

    A burst holds consecutive tiles, in reading order, of consecutive pictures of one size.
    """

    codec_id: int  # 24 bits of the codec's hash
    mode: int  # 8 bits that the codec defines, such as a baseline's rate
    modulation: Modulation
    stream: int  # 8 bits that tell one transmission from the next
    sequence: int  # the burst's number in its stream, from 0
    pictures: int  # in the whole stream, or 0 if it is endless
    height: int
    width: int
    picture: int  # the number of the picture that the first tile belongs to
    tile: int  # the first tile's number in that picture
    tiles: int  # in this burst


@dataclass(frozen=True)
class Burst:
    """Whole frames of data symbols, at most `MAX_BURST_SYMBOLS`, with unit mean power."""

    header: Header
    symbols: NDArray[np.complex64]  # (frames, symbols per frame)


@dataclass(frozen=True)
class Arrival:
    """A received burst, equalised without bias: `symbols` is what was sent, plus noise."""

    header: Header
    symbols: NDArray[np.complex64]  # (frames * symbols per frame,)
    noise_var: NDArray[np.float32]  # of each complex symbol; the same shape
    snr_db: float  # Es/N0 over the burst, as the receiver measured it
