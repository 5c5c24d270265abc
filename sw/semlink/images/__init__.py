"""Pictures as people save them, to and from the arrays that the link carries."""

from __future__ import annotations

import sys

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError

Pictures = NDArray[np.uint8]  # (pictures, height, width, channels), with 1 or 3 channels

MAX_PIXELS = 80_000_000 if sys.maxsize > 2**32 else 13_000_000  # the 32-bit board has 512 MB
MAX_SIDE = 65_535


def check_size(height: int, width: int, name: str) -> None:
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise SemlinkError(
            f"{name} is {width}x{height}. The limit on this machine is "
            f"{MAX_PIXELS // 10**6} megapixels, and {MAX_SIDE} pixels a side."
        )


def with_channels(pictures: Pictures, channels: int) -> Pictures:
    """Grey pictures in three equal channels, or such pictures back in one."""
    if pictures.shape[-1] == channels:
        return pictures
    if channels == 3:
        return np.broadcast_to(pictures, (*pictures.shape[:-1], 3))
    return ((pictures.sum(axis=-1, dtype=np.uint16, keepdims=True) + 1) // 3).astype(np.uint8)
