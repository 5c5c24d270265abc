"""What a demo sends, and how large."""

from __future__ import annotations

import statistics
from collections import deque
from functools import cache

import numpy as np
from PIL import Image, ImageOps

from semlink import samples
from semlink.codecs.seam import CodecInfo
from semlink.images import Pictures
from semlink.images.pictures import PictureLike, Resampling, read_picture
from semlink.images.sources import PictureSource
from semlink.live.controls import SIDES

KEPT_SIDE = 1024
ROUND_BUDGET_S = 0.25
_digits, _photos = cache(samples.digits), cache(samples.photos)


def keep(picture: PictureLike, name: str) -> Image.Image:
    """A copy of a user's picture, no larger than the demo can use."""
    image = read_picture(picture, name).copy()
    image.thumbnail((KEPT_SIDE, KEPT_SIDE))
    return image


def compose(image: Image.Image | None, sample: int, side: int, info: CodecInfo) -> Pictures:
    """`image`, or else a sample, fitted to the model.

    A digit is followed by enough samples to fill its frame. Alone, it would leave the classical
    link ten times the bandwidth that the model uses.
    """
    if info.tiled:
        image = image or Image.fromarray(_photos()[sample % len(_photos())])
        return _fitted(ImageOps.fit(image, (side, side), Resampling.LANCZOS), info)
    digits, _ = _digits()
    places = (37 * (sample + place) % len(digits) for place in range(info.tiles_per_frame))
    first, *rest = (Image.fromarray(digits[place]) for place in places)
    return np.concatenate([_fitted(digit, info) for digit in (image or first, *rest)])


def _fitted(image: Image.Image, info: CodecInfo) -> Pictures:
    return next(PictureSource("The picture", image).batches(info)).pictures


class Pacer:
    """Finds the largest side at which a round takes no longer than `ROUND_BUDGET_S`."""

    def __init__(self, side: int) -> None:
        self.side = side
        self._rounds_s: deque[float] = deque(maxlen=5)
        self._largest_tried = side

    def took(self, seconds: float) -> None:
        self._rounds_s.append(seconds)
        if len(self._rounds_s) == self._rounds_s.maxlen:
            # The median passes over a round that had to load something.
            side = self._choose(statistics.median(self._rounds_s) / ROUND_BUDGET_S)
            if side != self.side:
                self.side, self._largest_tried = side, max(side, self._largest_tried)
                self._rounds_s.clear()

    def _choose(self, load: float) -> int:
        # Taking the time to grow with the area overrates a larger side, so the size does not
        # hunt. But much of a small round's time is fixed, so each next side gets one trial.
        reach = self.side / load**0.5
        fitting = [side for side in SIDES if side <= reach * (1 if side <= self.side else 0.9)]
        if load < 0.7 and self.side == self._largest_tried:
            fitting += [side for side in SIDES if side > self.side][:1]
        return max(fitting, default=SIDES[0])
