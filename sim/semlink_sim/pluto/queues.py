"""The kernel's queues of buffers. Positions count samples of the converter's own clock."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

HISTORY = 4096  # samples that are kept after they were played, for receivers that hear them late


class Capture:
    """Fills buffers from the moment it is made. While all are full, new samples are dropped."""

    def __init__(self, start: int, length: int, depth: int) -> None:
        self.length = length
        self.full: deque[bytes] = deque()
        self._depth = depth
        self._position = start
        self._filling = bytearray()

    @property
    def due(self) -> int:
        """When the buffer that is being filled will be full."""
        return self._position + self.length - len(self._filling) // 4

    def skip_to(self, position: int) -> None:
        self._position = position

    def run_until(self, now: int, convert: Callable[[int, int], NDArray[np.int16]]) -> bool:
        """Take `convert(start, count)` from the ADC. Returns whether any sample was dropped."""
        while self._position < now:
            if len(self.full) == self._depth:
                self.skip_to(now)
                return True
            due = self.due
            end = min(now, due)
            self._filling += convert(self._position, end - self._position).data
            self._position = end
            if end == due:
                self.full.append(bytes(self._filling))
                self._filling.clear()
        return False


class Playback:
    """Plays buffers back to back, and zeros when it runs dry. A cyclic one repeats its only one."""

    def __init__(self, length: int, depth: int, cyclic: bool) -> None:
        self.length = length
        self.cyclic = cyclic
        self.buffers: deque[tuple[int, NDArray[np.complex64]]] = deque()  # (start, samples)
        self.end: int | None = None  # when the last buffer will have been played
        self._depth = depth

    def push(self, now: int, samples: NDArray[np.complex64]) -> int:
        """Queue a buffer. Returns when the kernel will have a free one for the next push."""
        start = max(now, self.end or 0)
        self.buffers.append((start, samples))
        self.end = start + self.length
        return now if self.cyclic else self.end - (self._depth - 1) * self.length

    def shift(self, samples: int) -> None:
        self.buffers = deque((start + samples, buffer) for start, buffer in self.buffers)
        self.end = None if self.end is None else self.end + samples

    def run_until(self, now: int) -> bool:
        """Forget what has long been played. Returns whether the queue has run dry."""
        if self.cyclic or self.end is None:
            return False
        while self.buffers and self.buffers[0][0] + self.length + HISTORY < now:
            self.buffers.popleft()
        return self.end < now

    def played(self, start: int, count: int) -> NDArray[np.complex64]:
        """What the DAC is given over a span."""
        result = np.zeros(count, np.complex64)
        for first, samples in self.buffers:
            low = max(start, first)
            high = start + count if self.cyclic else min(start + count, first + self.length)
            if low < high:
                result[low - start : high - start] = (
                    samples[np.arange(low - first, high - first) % self.length]
                    if self.cyclic
                    else samples[low - first : high - first]
                )
        return result
