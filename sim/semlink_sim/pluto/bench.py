"""Virtual radios on one channel, each behind a server of its own."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing

from semlink_sim.pluto.air import Air
from semlink_sim.pluto.channel import Channel
from semlink_sim.pluto.chip import BOARDS
from semlink_sim.pluto.clock import Clock
from semlink_sim.pluto.front_end import Flaws
from semlink_sim.pluto.iiod import IiodServer
from semlink_sim.pluto.radio import Usb, VirtualRadio

WORST_PAIR = (Flaws(crystal_ppm=25.0), Flaws(crystal_ppm=-25.0))
USB_2 = Usb()


class Bench:
    """One radio for each of `flaws`, on ports from `port` upward, or on any free ones."""

    def __init__(
        self,
        clock: Clock,
        channel: Channel,
        flaws: Sequence[Flaws] = WORST_PAIR,
        *,
        board: str = "pluto",
        usb: Usb | None = USB_2,
        seed: int = 0,
        port: int = 0,
    ) -> None:
        self.air = Air(channel, clock, seed)
        self.radios = [
            VirtualRadio(self.air, BOARDS[board], own, usb, serial=f"virtual-{seed}-{number}")
            for number, own in enumerate(flaws)
        ]
        with ExitStack() as servers:
            self.servers = [
                servers.enter_context(closing(IiodServer(radio, port and port + number)))
                for number, radio in enumerate(self.radios)
            ]
            self._servers = servers.pop_all()
        self.uris = [server.uri for server in self.servers]

    def __enter__(self) -> Bench:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._servers.close()
