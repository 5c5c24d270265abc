"""Cutting pictures into bursts' worth of tiles, and putting received tiles in their place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, groupby

import numpy as np
from numpy.typing import NDArray

from semlink.burst import Header, Modulation
from semlink.codecs.seam import LOST_GREY, CodecInfo, Decoded, Tiles
from semlink.images import Pictures, with_channels

BURSTS_PER_CHUNK = 8  # enough to amortise each stage's overhead, and small enough for the board


@dataclass(frozen=True)
class Grid:
    """How pictures of one size are covered by tiles."""

    height: int
    width: int
    tile_shape: tuple[int, int, int]

    @property
    def rows(self) -> int:
        return -(-self.height // self.tile_shape[0])

    @property
    def columns(self) -> int:
        return -(-self.width // self.tile_shape[1])

    @property
    def tiles(self) -> int:
        return self.rows * self.columns

    def split(self, pictures: Pictures) -> Iterator[Tiles]:
        """The tiles in reading order; a single large picture's a row at a time."""
        height, width, channels = self.tile_shape
        step = height if len(pictures) == 1 else self.height
        for top in range(0, self.height, step):
            strip = pictures[:, top : top + step]
            # Repeating the edge costs a codec least: it adds no detail.
            margins = (0, 0), (0, -strip.shape[1] % height), (0, -self.width % width), (0, 0)
            if np.any(margins):
                strip = np.pad(strip, margins, mode="edge")
            cells = strip.reshape(-1, height, self.columns, width, channels).swapaxes(1, 2)
            yield cells.reshape(-1, *self.tile_shape)

    def join(self, tiles: Tiles) -> Pictures:
        height, width, channels = self.tile_shape
        cells = tiles.reshape(-1, self.rows, self.columns, *self.tile_shape).swapaxes(2, 3)
        padded = cells.reshape(-1, self.rows * height, self.columns * width, channels)
        return padded[:, : self.height, : self.width]


def cut(
    stacks: Iterable[Pictures], info: CodecInfo, *, stream: int, pictures: int = 0
) -> Iterator[tuple[Tiles, list[Header]]]:
    """Bounded chunks of tiles, each with the headers of the bursts that will carry it.

    Consecutive pictures of one size share frames and bursts, whichever stacks they came in.
    """
    sequence, first_picture = count(), 0
    for (height, width), run in groupby(stacks, key=lambda stack: stack.shape[1:3]):
        grid, position = Grid(height, width, info.tile_shape), 0
        pieces = (tiles for s in run for tiles in grid.split(with_channels(s, info.tile_shape[2])))
        for chunk in _rechunk(pieces, BURSTS_PER_CHUNK * info.tiles_per_burst):
            headers = []
            for start in range(0, len(chunk), info.tiles_per_burst):
                picture, tile = divmod(position + start, grid.tiles)
                header = Header(
                    codec_id=info.codec_id,
                    mode=0,
                    modulation=Modulation.ANALOG,
                    stream=stream,
                    sequence=next(sequence),
                    pictures=pictures,
                    height=height,
                    width=width,
                    picture=first_picture + picture,
                    tile=tile,
                    tiles=min(info.tiles_per_burst, len(chunk) - start),
                )
                headers.append(header)
            position += len(chunk)
            yield chunk, headers
        first_picture += position // grid.tiles


def _rechunk(pieces: Iterable[Tiles], size: int) -> Iterator[Tiles]:
    held: list[Tiles] = []
    missing = size
    for piece in pieces:
        while len(piece) >= missing:
            yield np.concatenate([*held, piece[:missing]])
            held, piece, missing = [], piece[missing:], size
        held.append(piece)
        missing -= len(piece)
    if missing < size:
        yield np.concatenate(held)


@dataclass(frozen=True)
class Assembled:
    """Consecutive received pictures of one size."""

    first: int  # the first one's number in its stream
    pictures: Pictures
    damaged: NDArray[np.bool_]  # for each picture: a tile is missing, or its frame failed


class Assembler:
    """Rebuilds one stream's pictures from bursts that come in order, though some may not come."""

    def __init__(self, info: CodecInfo) -> None:
        self._info = info
        self._canvas: _Canvas | None = None

    def add(self, header: Header, decoded: Decoded) -> Iterator[Assembled]:
        """Place a burst's tiles, and yield the pictures that can get no more."""
        grid = Grid(header.height, header.width, self._info.tile_shape)
        picture, tile, tiles = header.picture, header.tile, decoded.tiles
        failed = np.repeat(decoded.failed, self._info.tiles_per_frame)[: len(tiles)]
        if self._canvas and (self._canvas.number, self._canvas.grid) != (picture, grid):
            yield from self.flush()
        while len(tiles):
            if whole := 0 if tile else len(tiles) // grid.tiles:
                used = whole * grid.tiles
                damaged = failed[:used].reshape(whole, -1).any(axis=1)
                yield Assembled(picture, grid.join(tiles[:used]), damaged)
            else:
                used = grid.tiles - tile
                self._canvas = self._canvas or _Canvas(picture, grid)
                self._canvas.place(tile, tiles[:used], failed[:used])
                if len(tiles) >= used:
                    yield from self.flush()
            picture, tile, tiles, failed = picture + max(whole, 1), 0, tiles[used:], failed[used:]

    @property
    def tiles_to_come(self) -> int:
        """Of the picture in progress."""
        return self._canvas.grid.tiles - self._canvas.reached if self._canvas else 0

    def flush(self) -> Iterator[Assembled]:
        """Give up waiting for the rest of a picture."""
        canvas, self._canvas = self._canvas, None
        if canvas:
            yield Assembled(
                canvas.number, canvas.pixels, np.array([canvas.sound < canvas.grid.tiles])
            )


class _Canvas:
    """A picture whose tiles are spread over several bursts."""

    def __init__(self, number: int, grid: Grid) -> None:
        height, width, channels = grid.tile_shape
        self.number, self.grid = number, grid
        self.reached = self.sound = 0
        padded = np.full(
            (1, grid.rows * height, grid.columns * width, channels), LOST_GREY, np.uint8
        )
        self.pixels = padded[:, : grid.height, : grid.width]
        self._cells = padded.reshape(grid.rows, height, grid.columns, width, channels).swapaxes(
            1, 2
        )

    def place(self, first: int, tiles: Tiles, failed: NDArray[np.bool_]) -> None:
        self._cells[np.divmod(np.arange(first, first + len(tiles)), self.grid.columns)] = tiles
        self.reached = first + len(tiles)
        self.sound += int((~failed).sum())
