"""The JPEG system that the first paper compares itself with."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from semlink.baselines.bit_errors import BitCodec
from semlink.baselines.formats import FORMATS
from semlink.baselines.mosaic import Mosaic
from semlink.burst import Modulation
from semlink.cache import content_key
from semlink.codecs.framed import Floats, FrameCodec, Symbols
from semlink.codecs.seam import LOST_GREY, CodecInfo, Tiles
from semlink.modem.mapping import demodulate, modulate
from semlink.polar import PolarCode

DIGIT_BYTES = 40  # the paper's 0.4 bits a pixel
_SHAPE = 28, 28, 1
_DIGIT = Mosaic(tiles=1, columns=1, tile_shape=_SHAPE)


class PaperJpeg(FrameCodec, BitCodec):
    """Each digit by itself, without headers, under the replica's code and BPSK, with no CRC.

    A damaged digit is shown as the JPEG decoder reads it, or grey if it cannot.
    """

    def __init__(self, code: PolarCode) -> None:
        digest = content_key("paper-jpeg", code.frozen.tobytes())
        info = CodecInfo(
            "paper-jpeg",
            digest,
            _SHAPE,
            symbols_per_frame=code.n,
            tiles_per_frame=code.k // (8 * DIGIT_BYTES),
            tiled=False,
            payload_bits_per_frame=code.k,
            detects_errors=False,
        )
        super().__init__(info, Modulation.BPSK)
        self._code = code

    def to_symbols(self, tiles: Tiles) -> Symbols:
        data = b"".join(_compress(tile.tobytes()) for tile in tiles)
        bits = np.unpackbits(np.frombuffer(data, np.uint8))
        frames = np.pad(bits, (0, -len(bits) % self._code.k)).reshape(-1, self._code.k)
        return modulate(self._code.encode(frames), self.modulation)

    def from_symbols(self, symbols: Symbols, noise_var: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        bits = self.corrupt(self._code.decode(demodulate(symbols, noise_var, self.modulation)))
        digits = np.packbits(bits).reshape(-1, DIGIT_BYTES)
        pixels = np.full((len(digits), *_SHAPE), LOST_GREY, np.float32)
        for index, data in enumerate(digits):
            if (tiles := _DIGIT.expand(data.tobytes(), FORMATS["jpeg"])) is not None:
                pixels[index] = tiles[0]
        return pixels / 255, np.zeros(len(symbols), bool)


@lru_cache(maxsize=10_000)  # every point of a sweep sends the same digits
def _compress(pixels: bytes) -> bytes:
    tiles = np.frombuffer(pixels, np.uint8).reshape(1, *_SHAPE)
    data = _DIGIT.compress(tiles, FORMATS["jpeg"], DIGIT_BYTES)
    assert data, "a few pixels always fit"
    return data.ljust(DIGIT_BYTES, b"\0")
