"""A burst's tiles as one picture, compressed to the best quality that fits a number of bytes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from semlink.baselines.formats import Format, Size
from semlink.burst import Header
from semlink.codecs.seam import Tiles
from semlink.images.pictures import to_image
from semlink.metrics import squared_error
from semlink.tiling import Grid

SCALES = (1, 3 / 4, 1 / 2, 3 / 8, 1 / 4, 1 / 8)  # the first byte sent says which
_BLOCK = 8  # tiles start on the codecs' block boundaries
_LANCZOS = 1  # Pillow 9.0 has no `Image.Resampling`


@dataclass(frozen=True)
class Mosaic:
    """Where a burst's tiles lie. Those of a large picture keep their neighbours."""

    tiles: int
    columns: int
    tile_shape: tuple[int, int, int]

    @classmethod
    def of(cls, header: Header, tile_shape: tuple[int, int, int]) -> Mosaic:
        tiles, columns = header.tiles, Grid(header.height, header.width, tile_shape).columns
        if header.height <= tile_shape[0] and columns == 1:
            columns = min(n for n in range(math.isqrt(tiles), tiles + 1) if tiles % n == 0)
        return cls(tiles, min(columns, tiles), tile_shape)

    def compress(self, tiles: Tiles, codec: Format, budget: int) -> bytes | None:
        """At most `budget` bytes, or None if even the smallest, coarsest picture needs more."""
        best, least_error = None, math.inf
        for quality, data in self._candidates(tiles, codec, budget):
            if best is None and quality >= codec.coarse:
                return data
            shown = self.expand(data, codec)
            assert shown is not None
            error = squared_error(tiles, shown).sum()
            if error >= least_error:
                break
            best, least_error = data, error
        return best

    def expand(self, data: bytes, codec: Format) -> Tiles | None:
        """The tiles that `compress` described, or None if errors make them unreadable.

        Zeros may follow the bytes.
        """
        mode = "L" if self.tile_shape[2] == 1 else "RGB"
        try:
            image = codec.unpack(data[1:], mode, self._size(SCALES[data[0]]))
        except (IndexError, OSError, RuntimeError, SyntaxError, ValueError):
            return None
        image = image.resize(self._size(1), _LANCZOS)
        cells = np.concatenate(list(self._grid.split(np.atleast_3d(np.asarray(image))[None])))
        return cells[: self.tiles, : self.tile_shape[0], : self.tile_shape[1]]

    def _candidates(self, tiles: Tiles, codec: Format, budget: int) -> Iterator[tuple[int, bytes]]:
        """The best quality and its bytes at each scale that can fit, from the largest down."""
        (height, width, _), grid = self.tile_shape, self._grid
        cells = np.pad(tiles, ((0, 0), (0, -height % _BLOCK), (0, -width % _BLOCK), (0, 0)), "edge")
        cells = np.pad(cells, ((0, grid.tiles - self.tiles), (0, 0), (0, 0), (0, 0)))
        image = to_image(grid.join(cells)[0])
        for index, scale in enumerate(SCALES):
            scaled = image.resize(self._size(scale), _LANCZOS)
            if fitted := best_quality(scaled, codec, budget - 1):
                yield fitted[0], bytes([index]) + fitted[1]

    @property
    def _grid(self) -> Grid:
        height, width, channels = self.tile_shape
        height, width = height + -height % _BLOCK, width + -width % _BLOCK
        rows = -(-self.tiles // self.columns)
        return Grid(rows * height, self.columns * width, (height, width, channels))

    def _size(self, scale: float) -> Size:
        return round(self._grid.width * scale), round(self._grid.height * scale)


def best_quality(image: Image.Image, codec: Format, budget: int) -> tuple[int, bytes] | None:
    """The highest quality whose data fits `budget` bytes, and that data.

    Encoding is costly. A picture's size follows the typical one closely, on logarithmic scales,
    so a secant search takes about three encodings where bisection takes six.
    """
    if budget < 1:
        return None
    anchors, bits = zip(*codec.typical_bits, strict=True)
    typical = np.interp(codec.qualities, anchors, np.log(bits))
    aim, slope = math.log(8 * budget / (image.width * image.height)), 1.0
    fits, too_large, best, previous = -1, len(typical), None, None
    while too_large - fits > 1:
        step = min(max(int(np.searchsorted(typical, aim)) - 1, fits + 1), too_large - 1)
        data = codec.pack(image, codec.qualities[step])
        room = math.log(budget / len(data))
        if room >= 0:
            fits, best = step, (codec.qualities[step], data)
        else:
            too_large = step
        if previous:
            slope = max((previous[1] - room) / (typical[step] - previous[0]), slope / 2)
        previous, aim = (typical[step], room), typical[step] + room / slope
    return best
