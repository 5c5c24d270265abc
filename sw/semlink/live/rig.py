"""The devices of a live demo: one FPGA, one radio, and two links that take turns on it."""

from __future__ import annotations

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import cast

from semlink.baselines import open_baseline
from semlink.bundle import Bundle
from semlink.codecs import open_codec
from semlink.images import Pictures
from semlink.link import Link
from semlink.live.controls import Controls, Menu
from semlink.live.scope import Scope
from semlink.live.setup import Setup
from semlink.radio.duplex import DuplexRadio
from semlink.result import Result


@dataclass(frozen=True)
class Contest:
    """The same pictures through both links."""

    ours: Result
    classical: Result
    latency_s: float  # of ours, from pixels to pixels
    scopes: tuple[Scope, Scope]

    @property
    def air_s(self) -> float:
        """How long a radio was on the air for it."""
        pairs = zip((self.ours, self.classical), self.scopes, strict=True)
        return sum(r.traffic.bursts * s.burst_samples / s.rate_hz for r, s in pairs if s.rate_hz)


class Rig:
    """Opens what the controls ask for, and keeps what has not changed. For one thread only."""

    def __init__(self, setup: Setup, menu: Menu) -> None:
        self._setup, self._menu = setup, menu
        self._models = dict([setup.first])  # An open bundle keeps its networks loaded.
        self._fpga, self._radio, self._rival = ExitStack(), ExitStack(), ExitStack()
        self.model: str | None = None
        self._channel: str | None = None
        self._baseline: str | None = None
        self._level: tuple[float, float] | None = None

    def load(self, model: str) -> None:
        """Put a model into the FPGA. That can take minutes, so the radio is silenced first."""
        self.close()
        if model not in self._models:
            self._models[model] = Bundle.open(model)
        self.codec, self.fpga = open_codec(self._models[model], self._setup.fpga)
        self._fpga.enter_context(closing(self.fpga))
        self.model = model

    def send(self, pictures: Pictures, controls: Controls) -> Contest:
        self._follow(controls)
        started_s = time.perf_counter()
        ours = self._ours.send(pictures)
        latency_s = time.perf_counter() - started_s
        our_scope = Scope.of(self._ours, ours)
        classical = self._classical.send(pictures)
        return Contest(
            ours, classical, latency_s, (our_scope, Scope.of(self._classical, classical))
        )

    def close(self) -> None:
        """Silence the radio and free the FPGA. `load` starts afresh."""
        self.model = None
        with self._fpga:
            self._disconnect()

    def _disconnect(self) -> None:
        self._channel = self._baseline = None
        with self._radio:
            self._rival.close()

    def _follow(self, controls: Controls) -> None:
        dial = self._menu.channels[controls.channel]
        by_snr = dial is not None and dial.control == "snr_db"
        level = controls.snr_db, controls.tx_gain_db
        if controls.channel != self._channel:
            self._disconnect()
            self._ours = self._radio.enter_context(self._connect(controls, by_snr))
            self._channel = controls.channel
        elif level != self._level and by_snr:
            self._ours.set_snr_db(controls.snr_db)
        elif level != self._level and dial:
            radio = cast(DuplexRadio, self._ours.radio)
            radio.set_gains(controls.tx_gain_db, self._setup.settings.rx_gain_db)
        self._level = level
        if controls.baseline != self._baseline:
            self._rival.close()
            codec = open_baseline(controls.baseline, like=self.codec.info, radio=controls.channel)
            self._classical = self._rival.enter_context(Link(codec, radio=self._ours))
            self._baseline = controls.baseline

    def _connect(self, controls: Controls, by_snr: bool) -> Link:
        setup, given = self._setup, controls.channel == self._setup.radio
        # The engine does the retrying, so that Stop is heard while a radio is away.
        settings = replace(setup.settings, retries=0)
        return Link(
            self.codec,
            radio=controls.channel,
            snr_db=controls.snr_db if by_snr else None,
            seed=setup.seed,
            rx_radio=setup.rx_radio if given else None,
            settings=settings if by_snr else replace(settings, tx_gain_db=controls.tx_gain_db),
        )
