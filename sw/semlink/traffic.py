"""Counting what crossed the channel."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from semlink.burst import Arrival
from semlink.codecs.seam import CodecInfo, Decoded


@dataclass
class Traffic:
    info: CodecInfo
    symbols: int = 0
    frames: int = 0
    frames_lost: int = 0  # those that failed their CRC, and those of lost bursts
    bursts: int = 0
    bursts_lost: int = 0
    last_arrival: Arrival | None = field(default=None, compare=False, repr=False)
    _snr_sum: float = 0.0  # linear, weighted by symbols
    _symbols_heard: int = 0

    def arrived(self, arrival: Arrival, decoded: Decoded) -> None:
        self.last_arrival = arrival
        self.bursts += 1
        self.frames += len(decoded.failed)
        self.frames_lost += int(decoded.failed.sum())
        self.symbols += arrival.symbols.size
        self._symbols_heard += arrival.symbols.size
        self._snr_sum += arrival.symbols.size * 10 ** (arrival.snr_db / 10)

    def missed(self, *, bursts: int, tiles: int, symbols: int = 0) -> None:
        self.bursts += bursts
        self.bursts_lost += bursts
        self.frames += self.info.frames(tiles)
        self.frames_lost += self.info.frames(tiles)
        self.symbols += symbols

    def never_came(self, tiles: int) -> None:
        """The rest of a stream that broke off, as it would have been sent."""
        bursts = -(-tiles // self.info.tiles_per_burst)
        symbols = self.info.frames(tiles) * self.info.symbols_per_frame
        self.missed(bursts=bursts, tiles=tiles, symbols=symbols)

    @property
    def snr_db_measured(self) -> float | None:
        """The mean Es/N0 of the bursts that arrived; None if none did, or with no noise."""
        snr = self._snr_sum / max(self._symbols_heard, 1)
        return 10 * math.log10(snr) if 0 < snr < math.inf else None

    def report(self) -> dict[str, object]:
        return {
            "snr_db_measured": self.snr_db_measured,
            "frames": self.frames,
            "frames_lost": self.frames_lost if self.info.detects_errors else None,
            "bursts": self.bursts,
            "bursts_lost": self.bursts_lost,
        }
