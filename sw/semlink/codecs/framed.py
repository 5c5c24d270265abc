"""Dealing a codec's frames into bursts, and gathering them again."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from semlink.burst import Arrival, Burst, Header, Modulation
from semlink.codecs.seam import CodecInfo, Decoded, Tiles
from semlink.errors import SemlinkError

Symbols = NDArray[np.complex64]  # (frames, symbols per frame)
Floats = NDArray[np.float32]


class FrameCodec(ABC):
    """A codec with one mode, whose frames all have `info.symbols_per_frame` symbols."""

    def __init__(self, info: CodecInfo, modulation: Modulation) -> None:
        self.info, self.modulation = info, modulation

    @abstractmethod
    def to_symbols(self, tiles: Tiles) -> Symbols: ...

    @abstractmethod
    def from_symbols(self, symbols: Symbols, noise_var: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Every tile of every frame, from 0 to 1, and which frames are known to be wrong."""

    def encode(self, tiles: Tiles, headers: Sequence[Header], snr_db: float | None) -> list[Burst]:
        frames = self.to_symbols(tiles)
        self.info.expect("encoder", frames.shape[1], self.info.symbols_per_frame, "symbols a frame")
        return [
            Burst(replace(header, modulation=self.modulation), frames[first:end])
            for header, (first, end) in zip(headers, self._spans(headers), strict=True)
        ]

    def decode(self, arrivals: Sequence[Arrival]) -> list[Decoded]:
        if not arrivals:
            return []
        info, headers = self.info, [arrival.header for arrival in arrivals]
        length = info.symbols_per_frame
        if any(a.symbols.size != info.frames(a.header.tiles) * length for a in arrivals):
            raise SemlinkError(f"A burst names {info.name}, but its length does not fit its tiles.")
        values, failed = self.from_symbols(
            np.concatenate([a.symbols for a in arrivals]).reshape(-1, length),
            np.concatenate([a.noise_var for a in arrivals]).reshape(-1, length),
        )
        info.expect("decoder", values.shape[1:], tuple(info.tile_shape), "as a tile's shape")
        pixels = (np.clip(values, 0, 1) * 255 + 0.5).astype(np.uint8)
        return [
            Decoded(pixels[first * info.tiles_per_frame :][: h.tiles], failed[first:end])
            for h, (first, end) in zip(headers, self._spans(headers), strict=True)
        ]

    def _spans(self, headers: Sequence[Header]) -> list[tuple[int, int]]:
        """Each burst's first frame, and the frame after its last."""
        return list(pairwise(accumulate((self.info.frames(h.tiles) for h in headers), initial=0)))
