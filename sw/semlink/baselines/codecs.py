"""The three kinds of baseline: coded, at capacity, and uncoded."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semlink.baselines.bit_errors import BitCodec
from semlink.baselines.coding import has_list_decoder, protect, recover, scrambling
from semlink.baselines.formats import Format
from semlink.baselines.modes import MODES, TABLE, Plan, best_plan, mode_number
from semlink.baselines.mosaic import Mosaic
from semlink.burst import Arrival, Burst, Header, Modulation
from semlink.cache import content_key
from semlink.codecs.framed import Floats, FrameCodec, Symbols
from semlink.codecs.seam import CodecInfo, Decoded, Tiles
from semlink.errors import SemlinkError
from semlink.modem.mapping import demodulate, modulate
from semlink.radio import TEXTBOOK_CHANNELS

# What a mode is kept below the SNR. `benchmarks/baseline_rates.py check` shows that they suffice.
MODEM_MARGIN_DB = 0.5  # for the errors of channel estimation, and of aiming at an SNR
NO_LIST_MARGIN_DB = 1.0  # where numba is missing, and the hardware's SC decoder stands in
_NOTHING_FITS = b"\xff"  # is no index of a scale


class Coded(BitCodec):
    """A compressed mosaic in each burst, under polar codes and QAM.

    If any of a burst's codewords fails, or no picture fits it, all its tiles are lost.
    """

    def __init__(
        self, name: str, source: Format, like: CodecInfo, radio: str, mode_snr_db: float | None
    ) -> None:
        self.info = _describe(name, like, "coded", source.identity(), TABLE)
        self._source, self._mode_snr_db, self._fading = source, mode_snr_db, radio == "rayleigh"
        self._margin_db = 0.0 if radio in TEXTBOOK_CHANNELS else MODEM_MARGIN_DB
        self._margin_db += 0.0 if has_list_decoder() else NO_LIST_MARGIN_DB

    def encode(self, tiles: Tiles, headers: Sequence[Header], snr_db: float | None) -> list[Burst]:
        snr_db = snr_db if self._mode_snr_db is None else self._mode_snr_db
        if snr_db is None:
            raise SemlinkError(
                f"{self.info.name} chooses its rate by the SNR, which is not known here. "
                f"Name the SNR to expect, as in {self.info.name}@10."
            )
        mode = mode_number(self._fading, snr_db - self._margin_db)
        return [self._burst(own, replace(h, mode=mode)) for h, own in _deal(tiles, headers)]

    def decode(self, arrivals: Sequence[Arrival]) -> list[Decoded]:
        return [self._decoded(arrival) for arrival in arrivals]

    def _burst(self, tiles: Tiles, header: Header) -> Burst:
        plan, shape = self._plan(header), _burst_shape(self.info, header)
        mosaic = Mosaic.of(header, self.info.tile_shape)
        data = mosaic.compress(tiles, self._source, plan.payload_bytes)
        symbols = protect(data or _NOTHING_FITS[: plan.payload_bytes], plan, math.prod(shape))
        return Burst(replace(header, modulation=plan.modulation), symbols.reshape(shape))

    def _decoded(self, arrival: Arrival) -> Decoded:
        header = arrival.header
        if arrival.symbols.size != math.prod(_burst_shape(self.info, header)):
            raise SemlinkError(f"A burst names {self.info.name}, but has the wrong length.")
        bits = recover(arrival, self._plan(header))
        data = None if bits is None else np.packbits(self.corrupt(bits)).tobytes()
        return _expand(data, header, self._source, self.info)

    def _plan(self, header: Header) -> Plan:
        return best_plan(MODES[header.mode], *_burst_shape(self.info, header))


class AtCapacity:
    """A bound, not a transmitter: each burst delivers as many bits as Shannon allows it.

    Noise-like symbols sound the channel. The tiles bypass it, compressed to the capacity that the
    receiver found, so both ends must be the same object.
    """

    def __init__(self, name: str, source: Format, like: CodecInfo) -> None:
        self.info = _describe(name, like, "capacity", source.identity())
        self._source, self._in_flight = source, dict[int, Tiles]()

    def encode(self, tiles: Tiles, headers: Sequence[Header], snr_db: float | None) -> list[Burst]:
        self._in_flight = {header.sequence: own for header, own in _deal(tiles, headers)}
        bursts = []
        for header in headers:
            shape = _burst_shape(self.info, header)
            symbols = modulate(scrambling(2 * math.prod(shape)), Modulation.QPSK)
            bursts.append(
                Burst(replace(header, modulation=Modulation.QPSK), symbols.reshape(shape))
            )
        return bursts

    def decode(self, arrivals: Sequence[Arrival]) -> list[Decoded]:
        return [self._decoded(arrival) for arrival in arrivals]

    def _decoded(self, arrival: Arrival) -> Decoded:
        header = arrival.header
        if header.sequence not in self._in_flight:
            raise SemlinkError(f"{self.info.name} is a bound, and needs both ends: `semlink send`.")
        bits = np.log2(1 + 1 / arrival.noise_var.astype(np.float64)).sum()
        mosaic = Mosaic.of(header, self.info.tile_shape)
        data = mosaic.compress(self._in_flight[header.sequence], self._source, int(bits) // 8)
        return _expand(data, header, self._source, self.info)


class Uncoded(FrameCodec, BitCodec):
    """Each 8-bit value is one Gray-coded 256-QAM symbol, and each tile is a frame."""

    def __init__(self, name: str, like: CodecInfo) -> None:
        symbols = math.prod(like.tile_shape)
        like = replace(like, symbols_per_frame=symbols, tiles_per_frame=1)
        info = replace(_describe(name, like, "uncoded"), payload_bits_per_frame=8 * symbols)
        super().__init__(replace(info, detects_errors=False), Modulation.QAM256)

    def to_symbols(self, tiles: Tiles) -> Symbols:
        bits = np.unpackbits(tiles.reshape(len(tiles), -1), axis=1)
        return modulate(bits ^ scrambling(bits.shape[1]), self.modulation)

    def from_symbols(self, symbols: Symbols, noise_var: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        bits = demodulate(symbols, 1.0, self.modulation) < 0
        pixels = np.packbits(self.corrupt(bits ^ scrambling(bits.shape[1])), axis=1)
        values = pixels.reshape(-1, *self.info.tile_shape).astype(np.float32) / 255
        return values, np.zeros(len(symbols), bool)


def _describe(name: str, like: CodecInfo, *identity: Any) -> CodecInfo:
    frame = repr((like.tile_shape, like.symbols_per_frame, like.tiles_per_frame))
    digest = content_key(frame, *identity)
    return replace(like, name=name, digest=digest, payload_bits_per_frame=None, detects_errors=True)


def _burst_shape(info: CodecInfo, header: Header) -> tuple[int, int]:
    """Exactly the symbols that the learned model would spend on these tiles."""
    return info.frames(header.tiles), info.symbols_per_frame


def _deal(tiles: Tiles, headers: Sequence[Header]) -> Iterator[tuple[Header, Tiles]]:
    for header in headers:
        yield header, tiles[: header.tiles]
        tiles = tiles[header.tiles :]


def _expand(data: bytes | None, header: Header, source: Format, info: CodecInfo) -> Decoded:
    tiles = Mosaic.of(header, info.tile_shape).expand(data, source) if data else None
    if tiles is None:
        return info.lost(header.tiles)
    return Decoded(tiles, np.zeros(info.frames(header.tiles), bool))
