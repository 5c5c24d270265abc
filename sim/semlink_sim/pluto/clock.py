"""The two kinds of time that virtual radios can live in. Both count seconds from their start."""

from __future__ import annotations

import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float: ...

    def wait_until(self, moment: float) -> None: ...


class WallClock:
    """Time that passes whether or not the host keeps up, at `speed` times the real pace."""

    def __init__(self, speed: float = 1.0) -> None:
        self._speed = speed
        self._start = time.monotonic()

    def now(self) -> float:
        return (time.monotonic() - self._start) * self._speed

    def wait_until(self, moment: float) -> None:
        time.sleep(max(0.0, moment - self.now()) / self._speed)


class SampleClock:
    """Time that passes only when the host waits for samples, so that every run is the same."""

    def __init__(self) -> None:
        self._now = 0.0

    def now(self) -> float:
        return self._now

    def wait_until(self, moment: float) -> None:
        self._now = max(self._now, moment)
