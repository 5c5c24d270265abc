"""The interface between the link and whatever turns tiles into symbols and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from semlink.burst import MAX_BURST_SYMBOLS, MAX_BURST_TILES, Arrival, Burst, Header
from semlink.errors import SemlinkError

Tiles = NDArray[np.uint8]  # (tiles, height, width, channels)
LOST_GREY = 128  # what the receiver shows in place of a tile that never came


@dataclass(frozen=True)
class CodecInfo:
    """What the link must know of a codec."""

    name: str
    digest: str  # hexadecimal; two ends with the same digest understand each other
    tile_shape: tuple[int, int, int]
    symbols_per_frame: int
    tiles_per_frame: int = 1
    tiled: bool = True  # False: every picture is one tile, as a digit is
    payload_bits_per_frame: int | None = None  # None where Eb/N0 has no meaning
    detects_errors: bool = True  # False: a digital codec with no CRC
    classes: tuple[str, ...] = ()
    classifier: Callable[[Tiles], NDArray[Any]] | None = None  # a score for each class

    def __post_init__(self) -> None:
        if self.symbols_per_frame > MAX_BURST_SYMBOLS or self.tiles_per_frame > MAX_BURST_TILES:
            raise SemlinkError(
                f"A frame of {self.name} does not fit a burst, which holds at most "
                f"{MAX_BURST_SYMBOLS} symbols and {MAX_BURST_TILES} tiles."
            )

    @property
    def codec_id(self) -> int:
        """The part of the digest that each burst's header carries."""
        return int(self.digest[:6], 16)

    @property
    def tiles_per_burst(self) -> int:
        return self.tiles_per_frame * min(
            MAX_BURST_SYMBOLS // self.symbols_per_frame, MAX_BURST_TILES // self.tiles_per_frame
        )

    def frames(self, tiles: int) -> int:
        return -(-tiles // self.tiles_per_frame)

    def expect(self, network: str, given: object, stated: object, what: str) -> None:
        """Refuse a network that does not fit what its codec, or its bundle's manifest, says."""
        if given != stated:
            raise SemlinkError(
                f"The {network} of {self.name} gives {given} {what}, but the model states {stated}."
            )

    def lost(self, tiles: int) -> Decoded:
        """What the receiver has of a burst that never came."""
        grey = np.full((tiles, *self.tile_shape), LOST_GREY, np.uint8)
        return Decoded(grey, np.ones(self.frames(tiles), bool))

    def snr_db(self, ebn0_db: float) -> float:
        """The Es/N0 at which each payload bit has this Eb/N0."""
        if self.payload_bits_per_frame is None:
            raise SemlinkError(
                f"{self.name} sends no fixed number of bits: give snr_db, not Eb/N0."
            )
        return ebn0_db + 10 * math.log10(self.payload_bits_per_frame / self.symbols_per_frame)


@dataclass(frozen=True)
class Decoded:
    """What a codec made of one burst."""

    tiles: Tiles
    failed: NDArray[np.bool_]  # for each frame, whether it is known to be wrong


class Codec(Protocol):
    """A learned bundle or a classical baseline. It works on several bursts at a time."""

    info: CodecInfo

    def encode(self, tiles: Tiles, headers: Sequence[Header], snr_db: float | None) -> list[Burst]:
        """One burst for each header, which takes the next `header.tiles` tiles.

        The codec sets each header's mode and modulation, for which it may use the expected SNR.
        """

    def decode(self, arrivals: Sequence[Arrival]) -> list[Decoded]:
        """The tiles of each arrival, as well as they can be shown."""
