"""How close received pictures are to the sent ones. Both are `(pictures, H, W, C)` of uint8."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.images import Pictures

_WINDOW, _SIGMA = 11, 1.5
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_BLOCK = 32  # rows or columns that are filtered by one matrix product


def squared_error(sent: Pictures, received: Pictures) -> NDArray[np.float64]:
    """Each picture's summed squared error; at least 1, so that a perfect copy has a finite PSNR."""
    total = np.zeros(len(sent))
    for top in range(0, sent.shape[1], _BLOCK):
        error = sent[:, top : top + _BLOCK].astype(np.int32) - received[:, top : top + _BLOCK]
        total += np.square(error, out=error).reshape(len(sent), -1).sum(axis=1, dtype=np.int64)
    return np.maximum(total, 1)


def psnr_db(mean_squared_error: ArrayLike) -> NDArray[np.float64]:
    return 10 * np.log10(255**2 / np.asarray(mean_squared_error, np.float64))


def ssim(sent: Pictures, received: Pictures) -> NDArray[np.float64]:
    """Each picture's SSIM, with Wang's Gaussian window; NaN for one smaller than the window."""
    count, height, width, channels = sent.shape
    if min(height, width) < _WINDOW:
        return np.full(count, np.nan)
    total = np.zeros(count)
    for top in range(0, height - _WINDOW + 1, _BLOCK):
        rows = slice(top, top + _BLOCK + _WINDOW - 1)
        # Centred, so that float32 keeps the variances accurate.
        x, y = (
            p[:, rows].transpose(0, 3, 1, 2).astype(np.float32, "C") - 128 for p in (sent, received)
        )
        mean_x, mean_y, power, product = map(_blur, (x, y, x * x + y * y, x * y))
        variances, covariance = power - mean_x**2 - mean_y**2, product - mean_x * mean_y
        mean_x, mean_y = mean_x + 128, mean_y + 128
        luminance = (2 * mean_x * mean_y + _C1) / (mean_x**2 + mean_y**2 + _C1)
        structure = (2 * covariance + _C2) / (variances + _C2)
        total += (luminance * structure).reshape(count, -1).sum(axis=1)
    return total / ((height - _WINDOW + 1) * (width - _WINDOW + 1) * channels)


def _blur(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    """The window's means over the last two axes, as matrix products, which BLAS makes fast."""
    down = _band(planes.shape[-2]).T @ planes
    rows = down.reshape(-1, down.shape[-1])
    starts = range(0, rows.shape[1] - _WINDOW + 1, _BLOCK)
    blocks = (rows[:, left : left + _BLOCK + _WINDOW - 1] for left in starts)
    across = np.concatenate([block @ _band(block.shape[1]) for block in blocks], axis=1)
    return across.reshape(*down.shape[:-1], -1)


@lru_cache
def _band(length: int) -> NDArray[np.float32]:
    """A matrix with one position of the window in each column."""
    offsets = np.arange(length)[:, None] - np.arange(length - _WINDOW + 1) - _WINDOW // 2
    weights = np.exp(-(offsets**2) / (2 * _SIGMA**2)) * (np.abs(offsets) <= _WINDOW // 2)
    return (weights / weights.sum(axis=0)).astype(np.float32)
