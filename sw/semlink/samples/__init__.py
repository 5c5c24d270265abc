"""Pictures that ship with semlink. `CREDITS.md`, in this folder, names their makers."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semlink.tiling import Grid

if TYPE_CHECKING:
    from semlink.codecs.seam import CodecInfo

FOLDER = Path(__file__).parent
PHOTOS = ("astronaut", "cat", "coffee", "rocket")


def digits() -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """100 handwritten digits `(100, 28, 28)` that no shipped model trained on, and their labels."""
    with Image.open(FOLDER / "digits.png") as sheet:
        cells = np.asarray(sheet).reshape(10, 28, 10, 28).swapaxes(1, 2)
    return cells.reshape(100, 28, 28), np.arange(100, dtype=np.int64) % 10


def photos() -> NDArray[np.uint8]:
    """The photographs named in `PHOTOS`, as `(4, 256, 256, 3)`."""
    return np.stack([np.asarray(Image.open(FOLDER / f"{name}.png")) for name in PHOTOS])


def samples_for(info: CodecInfo) -> tuple[NDArray[np.uint8], NDArray[Any] | None]:
    """The samples that suit a codec, with labels if its classifier knows them."""
    if info.tile_shape == (28, 28, 1):
        pictures, labels = digits()
        return pictures, labels if info.classes == tuple("0123456789") else None
    return photos() if info.tile_shape[2] == 3 else photos()[..., 1], None


def tiles(tile_shape: tuple[int, int, int], count: int) -> NDArray[np.uint8]:
    """`count` tiles of any shape, from all over the samples that suit it."""
    if tile_shape == (28, 28, 1):
        pictures = digits()[0][..., None]
    else:
        pictures = photos()[..., : tile_shape[2]]
    every = next(Grid(pictures.shape[1], pictures.shape[2], tile_shape).split(pictures))
    return every[np.arange(count) * len(every) // count]
