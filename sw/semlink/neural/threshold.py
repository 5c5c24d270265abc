"""FINN's activation function, which is most of an integer encoder's time unless looked up."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

MAX_TABLE_ENTRIES = 2**24  # of a byte each; past this, a binary search is used


class Threshold:
    """`offset` plus how many of its channel's rising `(channels, steps)` thresholds x reaches.

    A single row of thresholds serves every channel. They and x are whole numbers.
    """

    def __init__(self, *, offset: int, thresholds: NDArray[np.float32]) -> None:
        self._offset, self._thresholds = offset, thresholds
        self.low, self.high = thresholds[:, 0] - 1, thresholds[:, -1].copy()
        sizes = (self.high - self.low + 1).astype(np.int64)
        self.table = None
        if sizes.sum() <= MAX_TABLE_ENTRIES and thresholds.shape[1] <= 255:
            # Each channel's level for every x from just below its first threshold to its last.
            edges = np.column_stack([self.low, thresholds, self.high + 1])
            levels = np.tile(np.arange(thresholds.shape[1] + 1, dtype=np.uint8), len(thresholds))
            self.table = levels.repeat(np.diff(edges).astype(np.intp).ravel())
            self.origin = (sizes.cumsum() - sizes - self.low).astype(np.int32)

    def __call__(self, x: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.table is None:
            rows = np.broadcast_to(self._thresholds, (x.shape[-1], self._thresholds.shape[1]))
            found = [np.searchsorted(row, x[..., c], "right") for c, row in enumerate(rows)]
            levels = np.stack(found, axis=-1).astype(np.float32)
        else:
            inside = np.maximum(x, self.low)
            index = np.minimum(inside, self.high, out=inside).astype(np.int32)
            index += self.origin
            levels = self.table.take(index).astype(np.float32)
        if self._offset:
            levels += self._offset
        return levels
