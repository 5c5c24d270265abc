"""The two kinds of time that virtual radios can live in. Both count seconds from their start."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float: ...

    def wait_until(self, moment: float) -> None: ...

    def computing(self) -> AbstractContextManager[None]:
        """Surrounds the emulator's own work."""


class WallClock:
    """Time that passes whether or not the host keeps up, at `speed` times the real pace."""

    def __init__(self, speed: float = 1.0) -> None:
        self._speed = speed
        self._start = time.monotonic()

    def now(self) -> float:
        return (time.monotonic() - self._start) * self._speed

    def wait_until(self, moment: float) -> None:
        time.sleep(max(0.0, moment - self.now()) / self._speed)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Time in which the emulator waits for a processor does not count.

        On a busy machine it would otherwise fall ever further behind, and blame its clients.
        """
        wall_s, cpu_s = time.monotonic(), time.thread_time()
        yield
        self._start += max(0.0, (time.monotonic() - wall_s) - (time.thread_time() - cpu_s))


class SampleClock:
    """Time that passes only when the host waits for samples, so that every run is the same."""

    def __init__(self) -> None:
        self._now = 0.0

    def now(self) -> float:
        return self._now

    def wait_until(self, moment: float) -> None:
        self._now = max(self._now, moment)

    def computing(self) -> AbstractContextManager[None]:
        return nullcontext()
