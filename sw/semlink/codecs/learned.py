"""The two kinds of learned codec: digital, through the polar code, and analog, without it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from semlink.burst import Modulation
from semlink.codecs.framed import Floats, FrameCodec, Symbols
from semlink.codecs.seam import CodecInfo, Tiles
from semlink.frames import failed_frames, soft_bits
from semlink.modem.mapping import demodulate, modulate
from semlink.neural.power import normalise_power
from semlink.polar import quantise_llr

if TYPE_CHECKING:
    from semlink.bundle import Bundle, Framing
    from semlink.fpga.seam import Fpga


class DigitalCodec(FrameCodec):
    """Latents travel as bits, in polar-coded frames."""

    def __init__(self, bundle: Bundle, framing: Framing, fpga: Fpga) -> None:
        code, modulation = framing.code, Modulation[framing.modulation]
        symbols = code.n // modulation.value
        info = describe(
            bundle,
            symbols_per_frame=symbols,
            tiles_per_frame=framing.tiles_per_frame,
            payload_bits_per_frame=code.k - framing.crc_bits,
            detects_errors=framing.crc_bits > 0,
        )
        super().__init__(info, modulation)
        self._bundle, self._framing, self._fpga = bundle, framing, fpga

    def to_symbols(self, tiles: Tiles) -> Symbols:
        return modulate(self._fpga.encode(tiles), self.modulation)

    def from_symbols(self, symbols: Symbols, noise_var: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        llr = demodulate(symbols, noise_var, self.modulation)
        bits = self._fpga.decode(quantise_llr(llr), self._framing.code)
        failed = failed_frames(bits, self._framing)
        return self._bundle.decoder(soft_bits(bits, llr, failed, self._framing)), failed


class AnalogCodec(FrameCodec):
    """Pairs of latents are the I/Q symbols, and each tile is a frame.

    `encoder` takes tiles to real latents `(tiles, L)`. `decoder` takes the noisy latents and
    `snr_db` `(tiles, 1)`, kept within `snr_range_db`, to pixels from 0 to 1.
    """

    def __init__(
        self,
        info: CodecInfo,
        encoder: Callable[[Tiles], NDArray[Any]],
        decoder: Callable[[Floats, Floats], Floats],
        snr_range_db: tuple[float, float],
    ) -> None:
        super().__init__(info, Modulation.ANALOG)
        self._encoder, self._decoder, self._snr_range_db = encoder, decoder, snr_range_db

    def to_symbols(self, tiles: Tiles) -> Symbols:
        return normalise_power(self._encoder(tiles).astype(np.float32)).view(np.complex64)

    def from_symbols(self, symbols: Symbols, noise_var: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        # A faded or jammed symbol is scaled down until its noise is what the decoder has learned
        # to bear: a weak true value does less harm than a strong false one.
        least, most = (np.float32(10 ** (-snr_db / 10)) for snr_db in self._snr_range_db[::-1])
        trust = np.sqrt(most / np.maximum(noise_var, most))
        snr_db = -10 * np.log10(np.clip(noise_var, least, most).mean(axis=1, keepdims=True))
        erased = (trust == 0).all(axis=1)
        return self._decoder((symbols * trust).view(np.float32), snr_db), erased


def bundle_codec(bundle: Bundle, fpga: Fpga) -> FrameCodec:
    manifest = bundle.manifest
    if manifest.framing:
        return DigitalCodec(bundle, manifest.framing, fpga)
    assert manifest.snr_range_db
    info = describe(bundle, symbols_per_frame=manifest.latents // 2)
    return AnalogCodec(info, fpga.encode, bundle.decoder, manifest.snr_range_db)


def describe(bundle: Bundle, **frame: Any) -> CodecInfo:
    manifest = bundle.manifest
    return CodecInfo(
        name=bundle.name,
        digest=bundle.digest,
        tile_shape=manifest.tile_shape,
        tiled=manifest.tiled,
        classes=manifest.classes,
        classifier=bundle.classifier,
        **frame,
    )
