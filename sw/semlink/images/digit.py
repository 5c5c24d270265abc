"""Preparing a photographed or drawn digit the way MNIST's were."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semlink.images.ink import find_ink, is_light_on_dark
from semlink.images.masks import slope, widened
from semlink.images.pictures import Resampling

_BOX = 20 / 28  # MNIST fitted each digit into 20 pixels of the 28
_STROKE = 0.12  # of the digit's longer side: the usual width of a stroke in MNIST


def is_prepared(image: Image.Image, height: int, width: int) -> bool:
    """Whether a grey picture already has the model's size, and is light on dark."""
    return image.size == (width, height) and is_light_on_dark(np.asarray(image))


def prepare_digit(image: Image.Image, height: int, width: int) -> NDArray[np.uint8]:
    """White ink on black, fitted into a box, with its centre of mass in the middle."""
    tile = Image.new("L", (width, height))
    ink = find_ink(image)
    if ink is not None:
        digit = _thickened(ink)
        scale = _BOX * min(height / digit.height, width / digit.width)
        size = max(round(digit.width * scale), 1), max(round(digit.height * scale), 1)
        digit = digit.resize(size, Resampling.HAMMING)
        mass = np.asarray(digit, np.float64)
        x, y = (
            np.average(np.arange(n), weights=mass.sum(axis) + 1e-9) for axis, n in enumerate(size)
        )
        left = min(max(round(width / 2 - x), 0), width - digit.width)
        top = min(max(round(height / 2 - y), 0), height - digit.height)
        tile.paste(digit, (left, top))
    return np.asarray(tile)


def _thickened(ink: NDArray[np.float32]) -> Image.Image:
    """Widen a fine pen's strokes, which would otherwise fade away when scaled down."""
    outline = slope(np.pad(ink, 1)).sum()
    spread = max(round((_STROKE * max(ink.shape) - 2 * ink.sum() / outline) / 2), 0)
    return Image.fromarray(widened(np.pad((255 * ink).astype(np.uint8), spread), spread))
