"""The one channel and the one time that a group of virtual radios share."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from semlink.modem.waveform import Complex
from semlink_sim.pluto.channel import Channel, Path, Wifi
from semlink_sim.pluto.clock import Clock
from semlink_sim.pluto.front_end import FrontEnd


class Air:
    """Nothing runs in the background. Whoever touches a radio first brings all of them up to now,
    so that each sample is computed with the settings that held at its time.
    """

    def __init__(self, channel: Channel, clock: Clock, seed: int) -> None:
        self.channel = channel
        self.clock = clock
        self.rng = np.random.default_rng(seed)
        self._wifi = Wifi(self.rng)
        self._lock = threading.Lock()
        self._members: dict[FrontEnd, Callable[[float], None]] = {}
        self._paths: dict[tuple[FrontEnd, FrontEnd], Path] = {}

    def join(self, front_end: FrontEnd, capture_until: Callable[[float], None]) -> None:
        self._members[front_end] = capture_until
        for other in self._members:
            for ends in dict.fromkeys([(front_end, other), (other, front_end)]):
                self._paths[ends] = Path(*ends, self.rng)

    @contextmanager
    def present(self) -> Iterator[float]:
        """Hold every radio still at the present time, which is yielded."""
        with self._lock:
            now_s = self.clock.now()
            with self.clock.computing():
                for capture_until in self._members.values():
                    capture_until(now_s)
            for front_end in self._members:  # only now, since the receivers had to hear it first
                front_end.play_until(now_s)
            yield now_s

    def wait_until(self, moment_s: float) -> None:
        """The clock may be held back meanwhile, by work that another thread does."""
        while True:
            with self._lock:
                if self.clock.now() >= moment_s:
                    return
            self.clock.wait_until(moment_s)

    def heard(self, sink: FrontEnd, start: int, count: int) -> Complex:
        """All that reaches one antenna over a span of its radio's samples."""
        parts = [
            self._paths[source, sink].heard(self.channel, start, count) for source in self._members
        ]
        parts.append(self._wifi.heard(self.channel, sink, start, count))
        return sum((part for part in parts if part is not None), np.zeros(count, np.complex64))
