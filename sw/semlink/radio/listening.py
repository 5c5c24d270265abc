"""What listening to a radio and listening to a recording have in common."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from semlink import modem
from semlink.burst import Arrival, Header


class Demodulator:
    """The modem's receiver, giving each burst once.

    A sender cannot tell whether a push that stalled got through, so it sends that burst again.
    """

    def __init__(self) -> None:
        self._receiver = modem.Receiver()
        self._latest: Header | None = None

    def feed(self, samples: NDArray[np.complex64]) -> list[Arrival]:
        return self._once(self._receiver.feed(samples))

    def flush(self) -> list[Arrival]:
        """At a break in the samples, or at their end."""
        return self._once(self._receiver.flush())

    def report(self) -> dict[str, object]:
        dropped = dict(self._receiver.dropped)
        return {"bursts_dropped": dropped or None, "overhead": asdict(modem.overhead())}

    def _once(self, arrivals: list[Arrival]) -> list[Arrival]:
        fresh = []
        for arrival in arrivals:
            if arrival.header == self._latest:
                self._receiver.dropped["repeated"] += 1
            else:
                fresh.append(arrival)
            self._latest = arrival.header
        return fresh
