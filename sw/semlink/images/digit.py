"""Preparing a photographed or drawn digit the way MNIST's were."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from semlink.images.pictures import Resampling

_WORKING_SIDE = 320
_BOX = 20 / 28  # MNIST fitted each digit into 20 pixels of the 28
_STROKE = 0.12  # of the digit's longer side: the usual width of a stroke in MNIST
_LEAST_CONTRAST = 12  # grey levels; anything fainter is blank paper
_LEAST_SURROUND = 0.05  # of the picture's edge


def is_prepared(image: Image.Image, height: int, width: int) -> bool:
    """Whether a grey picture already has the model's size, and is light on dark."""
    return image.size == (width, height) and np.median(np.asarray(image)) < 128


def prepare_digit(image: Image.Image, height: int, width: int) -> NDArray[np.uint8]:
    """White ink on black, fitted into a box, with its centre of mass in the middle."""
    tile = Image.new("L", (width, height))
    ink = _ink(image)
    if box := ink.point(lambda level: 255 * (level > 127)).getbbox():
        digit = _thickened(ink.crop(box))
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


def _ink(image: Image.Image) -> Image.Image:
    """How much ink each pixel has, whatever the paper's shade and the lighting."""
    scale = _WORKING_SIDE / max(image.size)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    image = image.resize(size, Resampling.BILINEAR)
    grey = np.asarray(image.filter(ImageFilter.GaussianBlur(0.7)), np.float32)
    ink = grey - _paper(grey)
    if -ink.min() > ink.max():
        ink = -ink
    ink = _without_surround(ink)
    if ink.max() < _LEAST_CONTRAST:
        return Image.new("L", size)
    full = np.median(ink[ink > ink.max() / 2])
    ink = np.clip((ink / full - 0.25) / 0.5, 0, 1)
    return Image.fromarray((255 * ink * _without_specks(ink)).astype(np.uint8))


def _paper(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """A smooth surface through the pixels that are not ink."""
    y, x = (axis.ravel() / _WORKING_SIDE for axis in np.indices(grey.shape))
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=1)
    levels = grey.ravel()
    paper = np.full_like(levels, np.median(levels))
    for _ in range(3):
        distance = np.abs(levels - paper)
        blank = np.flatnonzero(distance <= np.quantile(distance, 0.6))[::7]
        paper = terms @ np.linalg.lstsq(terms[blank], levels[blank], rcond=None)[0]
    return paper.reshape(grey.shape)


def _without_surround(ink: NDArray[np.float32]) -> NDArray[np.float32]:
    """Clear a table or a frame that shows along the picture's edges, if a digit stands apart.

    A digit that is cropped tightly reaches the edges too, but nothing stands apart from it.
    """
    marks = ink > ink.max() / 2
    edge = np.ones_like(marks)
    edge[1:-1, 1:-1] = False
    if marks[edge].mean() < _LEAST_SURROUND:
        return ink
    surround = np.zeros_like(marks)
    for turn in range(4):
        np.rot90(surround, turn)[:] |= np.logical_and.accumulate(np.rot90(marks, turn))
    inner = ink * ~_near(surround, 5)
    digit = inner > inner.max() / 2
    apart = not (digit & _near(surround | edge, 8)).any()
    return inner if apart and inner.max() >= max(_LEAST_CONTRAST, ink.max() / 8) else ink


def _near(mask: NDArray[np.bool_], pixels: int) -> NDArray[np.bool_]:
    spread = Image.fromarray(255 * mask.astype(np.uint8)).filter(ImageFilter.BoxBlur(pixels))
    return np.asarray(spread) > 0


def _without_specks(ink: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Where there is enough ink nearby to be part of a stroke."""
    nearby = Image.fromarray((255 * ink).astype(np.uint8)).filter(ImageFilter.GaussianBlur(12))
    density = np.asarray(nearby)
    return density > 0.2 * density.max()


def _thickened(digit: Image.Image) -> Image.Image:
    """Widen a fine pen's strokes, which would otherwise fade away when scaled down."""
    ink = np.pad(np.asarray(digit, np.float32) / 255, 1)
    outline = np.hypot(*np.gradient(ink)).sum()
    spread = max(round((_STROKE * max(digit.size) - 2 * ink.sum() / outline) / 2), 0)
    wider = Image.fromarray(np.pad(np.asarray(digit), spread))
    for _ in range(spread):
        wider = wider.filter(ImageFilter.MaxFilter(3))
    return wider
