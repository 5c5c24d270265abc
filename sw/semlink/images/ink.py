"""Telling one handwritten mark from its paper, and from the shadows and the table around it.

Ink is whatever is darker than its surroundings, and narrower. A stroke that stands clear of the
picture's edges is the mark, and all that reaches them is left out. Where there is no such stroke,
the picture has been cropped to the mark itself.
"""

from __future__ import annotations

from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from semlink.images.masks import regions, slope, widened
from semlink.images.pictures import Resampling

Grey = NDArray[np.uint8]
Ink = NDArray[np.float32]  # from 0 to 1
Box = tuple[int, int, int, int]  # left, top, right, bottom

_SIDE = 192  # pixels along the longer side, in which the lengths below are given
_GAP = 2  # on each side of a stroke; marks that close are one
_LOOSE = 16  # how far from the rest the bar of a 5 may be
_REACHES = 32, 8  # half the width of the boldest stroke; the second parts a fine one from a shadow
_LEAST_CONTRAST = 6  # grey levels; anything fainter is blank paper
_LEAST_ELONGATION = 28  # outline squared over area: 13 for a disc, and 29 for a bar of 5 to 1
_MOST_UNSEEN = 0.06  # of a stroke's outline, along which the picture shows no edge
_MOST_FLANK = 0.25  # the paper's slope around a stroke, as a share of the stroke's own
_LEAST_SHARE = 0.12  # of the weightiest mark; less is a speck


def is_light_on_dark(grey: Grey) -> bool:
    """Whether the corners and edges are dark. Bold ink may cover most of the rest."""
    dark = grey < (int(grey.min()) + int(grey.max())) / 2
    corners = dark[np.ix_([0, -1], [0, -1])]
    return corners.mean() + _edges(dark).mean() > 1.35


def find_ink(image: Image.Image) -> Ink | None:
    """The mark in a grey picture of any size, cropped to it; None if the paper is blank."""
    ink = _ink(image)
    if (ink > 0.5).any() and (span := _span(_box(ink))) < _SIDE / 4 < max(image.size) / 2:
        # A small mark on a large page has detail that only a closer look shows.
        around = np.add(_box(ink), (-span, -span, span, span)) * max(image.size) / _SIDE
        ink = _ink(image.crop(tuple(around.round().clip(0, image.size * 2))))
    if not (ink > 0.5).any():
        return None
    left, top, right, bottom = _box(ink)
    return ink[top:bottom, left:right]


def _ink(image: Image.Image) -> Ink:
    scale = _SIDE / max(image.size)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    grey = np.asarray(image.resize(size, Resampling.BILINEAR).filter(ImageFilter.GaussianBlur(0.5)))
    # Dark edges may be a table's or a shadow's as well as a blackboard's.
    readings = [grey, ~grey] if is_light_on_dark(grey) else [grey]
    for reach in _REACHES:
        strength, stroke = max((_clear_stroke(g, reach) for g in readings), key=itemgetter(0))
        if strength:
            return stroke
    return _marks(readings[-1], _paper(readings[-1], _SIDE // 3))


def _clear_stroke(grey: Grey, reach: int) -> tuple[float, Ink]:
    """The ink that keeps clear of the edges, with how long and dark a stroke it is, or else 0."""
    # Carried on past the picture's edges, even a sliver of a table is too wide to be ink.
    paper = _paper(np.pad(grey, reach, mode="edge"), reach)[reach:-reach, reach:-reach]
    marks = _marks(grey, paper)
    groups = regions(widened(marks > 0, _GAP))
    ink = marks * ~np.isin(groups, _edges(groups, _GAP))
    if not (inked := ink > 0.5).any():
        return 0, ink
    contrast, labels = np.median((paper - grey)[inked]), regions(inked)
    largest = labels == np.bincount(labels[inked]).argmax()
    outline, rim, near = slope(largest).sum(), slope(ink), widened(inked, 2 * _GAP)
    elongation = outline**2 / largest.sum()
    impostors = (
        elongation < _LEAST_ELONGATION,  # a blot, or the hole in a digit
        outline < _span(_box(ink)),  # scattered crumbs
        # The paper in a digit's bend, which at its mouth meets more of its own shade
        rim[slope(grey) < contrast * rim / 8].sum() > _MOST_UNSEEN * rim.sum(),
        # The core of a wider, blurred stroke, whose flanks go on past it
        np.median(slope(paper)[near]) > _MOST_FLANK * slope(paper - grey)[near].mean(),
        # A loose part of a digit that reaches an edge
        (marks - ink)[widened(inked, _LOOSE)].max() > 0.5,
    )
    return 0 if any(impostors) else elongation * contrast, ink


def _paper(grey: Grey, reach: int) -> Grey:
    """The picture without what is dark and narrower than twice `reach`."""
    return ~widened(~widened(grey, reach), reach)


def _marks(grey: Grey, paper: Grey) -> Ink:
    """The ink that is no speck."""
    depth = paper - grey
    if depth.max() < max(_LEAST_CONTRAST, np.ptp(grey) / 10):
        return np.zeros(grey.shape, np.float32)
    # As a share of the light, ink is as dark in a shadow as beside it.
    share = depth / np.maximum(paper, np.float32(paper.max() / 4))
    ink = np.clip(2 * share / np.median(share[depth > depth.max() / 2]) - 0.5, 0, 1)
    labels = regions(widened(ink > 0.25, _GAP))
    # By their sharp edges, so that the dim side of a page weighs nothing.
    amounts = np.bincount(labels.ravel(), np.maximum(slope(grey) - 1, 0).ravel() ** 2)
    amounts[0] = 0
    return ink * (ink > 0.25) * (amounts > _LEAST_SHARE * amounts.max())[labels]


def _box(ink: Ink) -> Box:
    rows, columns = np.nonzero(ink > 0.5)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def _span(box: Box) -> int:
    return max(box[2] - box[0], box[3] - box[1])


def _edges(plane: NDArray[Any], width: int = 1) -> NDArray[Any]:
    sides = plane[:width], plane[-width:], plane[:, :width], plane[:, -width:]
    return np.concatenate([side.ravel() for side in sides])
