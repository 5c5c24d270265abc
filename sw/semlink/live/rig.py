"""The devices of a live demo: one FPGA, one radio, and two links that take turns on it."""

from __future__ import annotations

import math
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from typing import cast

from semlink.baselines import Spec, open_baseline
from semlink.bundle import Bundle, shipped_bundles
from semlink.codecs import open_codec
from semlink.codecs.seam import Codec
from semlink.errors import SemlinkError
from semlink.images import Pictures
from semlink.link import Link
from semlink.live.controls import Controls, Dial, Menu
from semlink.live.scope import Scope
from semlink.radio import RadioSettings
from semlink.radio.device import CABLE_SAFE_GAIN_DB
from semlink.radio.duplex import DuplexRadio
from semlink.radio.gain_map import GainMap
from semlink.result import Result

START_SNR_DB = 12.0  # a little above the default baseline's cliff
SNR_RANGE_DB = (-5.0, 25.0)
LOWEST_GAIN_DB = -80.0
BASELINES = ("jpeg@10", "jpeg@4", "qam256")


@dataclass(frozen=True)
class Setup:
    """How a demo starts. The fields are the options of `semlink live`."""

    model: str = "photo"
    fpga: str = "model"
    radio: str = "awgn"
    rx_radio: str | None = None
    snr_db: float | None = None
    baseline: str = BASELINES[0]
    size: int = 0
    seed: int = 0
    settings: RadioSettings = RadioSettings()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True)
class Contest:
    """The same pictures through both links."""

    ours: Result
    classical: Result
    latency_s: float  # of ours, from pixels to pixels
    scopes: tuple[Scope, Scope]


def is_real(channel: str) -> bool:
    return ":" in channel


def survey(setup: Setup) -> tuple[Menu, Controls]:
    """Open each back end once, sending nothing: a mistake raises here, and not in a thread."""
    radio, snr_db = setup.radio, setup.snr_db
    start_db = START_SNR_DB if snr_db is None else snr_db
    simulated = Dial("snr_db", min(SNR_RANGE_DB[0], start_db), max(SNR_RANGE_DB[1], start_db))
    if setup.rx_radio and not is_real(radio):
        raise SemlinkError("A receiving radio needs a transmitting one. Give both their URIs.")
    with Link(
        Bundle.open(setup.model),
        setup.fpga,
        radio,
        snr_db=snr_db,
        rx_radio=setup.rx_radio,
        settings=setup.settings,
    ) as link:
        open_baseline(setup.baseline, like=link.codec.info)
        dial = _real_dial(link, setup) if is_real(radio) else simulated
    channels: dict[str, Dial | None] = {radio: None if radio == "ideal" else dial}
    for other in ("awgn", "rayleigh", *(["sim"] if find_spec("adi") else [])):
        channels.setdefault(other, simulated)
    baselines = BASELINES + (("jpeg",) if dial.control == "snr_db" else ())  # It is told the SNR.
    menu = Menu(
        models=list(dict.fromkeys([setup.model, *shipped_bundles()])),
        baselines={name: _caption(name) for name in (setup.baseline, *baselines)},
        channels=channels,
    )
    controls = Controls(setup.model, setup.baseline, radio, start_db, setup.settings.tx_gain_db)
    return menu, menu.apply(controls, {"size": setup.size})


def _real_dial(link: Link, setup: Setup) -> Dial:
    if setup.snr_db is None:
        given_db = setup.settings.tx_gain_db
        return Dial("tx_gain_db", min(LOWEST_GAIN_DB, given_db), max(CABLE_SAFE_GAIN_DB, given_db))
    points = GainMap.load(cast(DuplexRadio, link.radio).setup).points
    return Dial(
        "snr_db", math.ceil(2 * points[0].snr_db) / 2, math.floor(2 * points[-1].snr_db) / 2
    )


def _caption(baseline: str) -> str:
    spec = Spec.parse(baseline)
    if spec.kind == "qam256":
        return "Uncoded 256-QAM"
    name, _, bound = spec.kind.upper().partition("-")
    if spec.mode_snr_db is not None:
        return f"{name}, set for {spec.mode_snr_db:g} dB"
    return f"{name}, at capacity" if bound else f"{name}, told the SNR"


class Rig:
    """Opens what the controls ask for, and keeps what has not changed. For one thread only."""

    def __init__(self, setup: Setup, menu: Menu) -> None:
        self._setup, self._menu = setup, menu
        self._open_bundle = cache(Bundle.open)  # An open bundle keeps its networks loaded.
        self._fpga, self._radio, self._rival = ExitStack(), ExitStack(), ExitStack()
        self.model: str | None = None
        self._channel: str | None = None
        self._baseline: str | None = None
        self._level: tuple[float, float] | None = None

    def load(self, model: str) -> None:
        """Put a model into the FPGA. That can take minutes, so the radio is silenced first."""
        self.close()
        self.codec: Codec
        self.codec, self.fpga = open_codec(self._open_bundle(model), self._setup.fpga)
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
