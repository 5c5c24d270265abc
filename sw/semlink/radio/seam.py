"""The interface between the link and whatever carries its symbols."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from semlink.burst import Arrival, Burst


class Radio(Protocol):
    """Both ends of a channel: a textbook model, or the modem and one or two radios."""

    name: str

    def set_snr_db(self, snr_db: float) -> None:
        """Aim at this Es/N0 from the next burst on."""

    def carry(self, bursts: Sequence[Burst]) -> list[Arrival | None]:
        """Send the bursts and return what arrived, in order, with None for a lost one."""

    def report(self) -> dict[str, object]:
        """What a report should say of this radio: overhead, overflows, serial numbers."""

    def close(self) -> None:
        """Silence the transmitter and release the device."""


class Sender(Protocol):
    """The transmitting end alone: a radio or a recording."""

    name: str

    def transmit(self, bursts: Iterable[Burst]) -> None:
        """Return once all the bursts have left. They may be endless."""

    def report(self) -> dict[str, object]: ...

    def close(self) -> None: ...


class Listener(Protocol):
    """The receiving end alone: a radio or a recording."""

    name: str

    def receive(self, idle_s: float | None) -> Iterator[list[Arrival]]:
        """Bursts as they are found, until the recording ends or none has come for `idle_s`."""

    def report(self) -> dict[str, object]: ...

    def close(self) -> None: ...
