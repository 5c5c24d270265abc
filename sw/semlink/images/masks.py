"""What finding ink needs of `scipy.ndimage`, which the runtime must do without."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def widened(plane: NDArray[Any], radius: int) -> NDArray[Any]:
    """The greatest value within `radius` rows and columns of each pixel."""
    for _ in range(2):
        plane, covered = np.pad(plane, ((radius, radius), (0, 0)), mode="edge"), 1
        while step := min(covered, 2 * radius + 1 - covered):
            plane, covered = np.maximum(plane[step:], plane[:-step]), covered + step
        plane = np.ascontiguousarray(plane.T)
    return plane


def regions(mask: NDArray[np.bool_]) -> NDArray[np.int32]:
    """A positive number for each connected region of `mask`, and 0 outside it."""
    mask = np.pad(mask, 1)
    labels = np.arange(mask.size, dtype=np.int32).reshape(mask.shape) * mask
    runs = [np.flatnonzero(np.diff(m.ravel(), prepend=True)) for m in (mask, mask.T)]
    while True:
        before = labels
        for starts in runs:  # Each run along a row, and then a column, takes its greatest label.
            greatest = np.maximum.reduceat(labels.ravel(), starts)
            labels = np.repeat(greatest, np.diff(starts, append=mask.size)).reshape(labels.shape).T
        if np.array_equal(labels, before):
            return labels[1:-1, 1:-1]


def slope(plane: NDArray[Any]) -> NDArray[np.float32]:
    """The gradient's magnitude. Summed over a mask, it is the length of the outline."""
    return np.hypot(*np.gradient(np.pad(plane.astype(np.float32), 1, mode="edge")))[1:-1, 1:-1]
