"""FINN's activation function, which is most of an integer encoder's time if done by comparing."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
MAX_TABLE_ENTRIES = 2**24  # of a byte each; past this, a binary search is used


class Threshold:
    """`offset` plus how many of its channel's rising `(channels, steps)` thresholds x reaches.

    A single row of thresholds serves every channel. They and x are whole numbers. The count comes
    from a `line` where rounding one is sure to give it, and else from a `table`.
    """

    def __init__(self, *, offset: int, thresholds: Floats) -> None:
        self._offset, self._thresholds = offset, thresholds
        self.steps = thresholds.shape[1]
        self.line, self.table = _line_through(thresholds), None
        self.low, self.high = thresholds[:, 0] - 1, thresholds[:, -1].copy()
        sizes = (self.high - self.low + 1).astype(np.int64)
        if self.line is None and sizes.sum() <= MAX_TABLE_ENTRIES and self.steps <= 255:
            # Each channel's level for every x from just below its first threshold to its last.
            edges = np.column_stack([self.low, thresholds, self.high + 1])
            levels = np.tile(np.arange(self.steps + 1, dtype=np.uint8), len(thresholds))
            self.table = levels.repeat(np.diff(edges).astype(np.intp).ravel())
            self.origin = (sizes.cumsum() - sizes - self.low).astype(np.int32)

    def __call__(self, x: Floats) -> Floats:
        if self.line is not None:
            slope, shift = self.line
            levels = x * slope
            levels += shift
            np.rint(levels.clip(0, self.steps, out=levels), out=levels)
        elif self.table is not None:
            inside = np.maximum(x, self.low)
            index = np.minimum(inside, self.high, out=inside).astype(np.int32)
            index += self.origin
            levels = self.table.take(index).astype(np.float32)
        else:
            rows = np.broadcast_to(self._thresholds, (x.shape[-1], self.steps))
            found = [np.searchsorted(row, x[..., c], "right") for c, row in enumerate(rows)]
            levels = np.stack(found, axis=-1).astype(np.float32)
        if self._offset:
            levels += self._offset
        return levels


def _line_through(thresholds: Floats) -> tuple[Floats, Floats] | None:
    """Each channel's slope and shift, if they clear every step by more than float32's error."""
    edges, steps = thresholds.astype(np.float64) - 0.5, thresholds.shape[1]
    levels = np.arange(steps) + 0.5  # what the line should be at each edge, within half a count
    reach = 1 / max(1, steps - 1)
    width = np.maximum(edges[:, -1] - edges[:, 0], 1) * reach
    for _ in range(20):  # bisect for the step's width that leaves the narrowest band of misses
        misses, reach = edges - width[:, None] * levels, reach / 2
        width += reach * np.sign(misses.argmax(axis=1) - misses.argmin(axis=1))
    misses = edges - width[:, None] * levels
    above, below = misses.max(axis=1), misses.min(axis=1)
    slope, shift = 1 / width, -(above + below) / 2 / width
    clearance = (1 - (above - below)) / 2 * slope
    if (clearance < 2**-22 * (steps + slope + np.abs(shift))).any():
        return None
    return slope.astype(np.float32), shift.astype(np.float32)
