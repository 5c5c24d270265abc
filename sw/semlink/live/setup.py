"""How a demo starts, and the choices that its back ends leave open."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from semlink.baselines import Spec, open_baseline
from semlink.bundle import Bundle, shipped_bundles
from semlink.codecs import Model
from semlink.codecs.scripts import is_script, script_codec
from semlink.codecs.seam import Codec
from semlink.errors import SemlinkError
from semlink.link import Link
from semlink.live.controls import Controls, Dial, Menu
from semlink.radio import RadioSettings
from semlink.radio.device import CABLE_SAFE_GAIN_DB
from semlink.radio.duplex import DuplexRadio
from semlink.radio.gain_map import GainMap

START_SNR_DB = 12.0  # a little above the default baseline's cliff
SNR_RANGE_DB = (-5.0, 25.0)
LOWEST_GAIN_DB = -80.0
BASELINES = ("jpeg@10", "jpeg@4", "qam256")


@dataclass(frozen=True)
class Setup:
    """How a demo starts. The fields are the options of `semlink live`."""

    model: Model = "photo"
    fpga: str = "model"
    radio: str = "awgn"
    rx_radio: str | None = None
    snr_db: float | None = None
    baseline: str = BASELINES[0]
    size: int = 0
    seed: int = 0
    settings: RadioSettings = RadioSettings()  # noqa: RUF009 (it is frozen)

    @cached_property
    def first(self) -> tuple[str, Bundle | Codec]:
        """The name under which `model` is on the menu, and the model itself, opened once."""
        model = self.model
        if isinstance(model, str | Path):
            name = str(model)
            return name, script_codec(name) if is_script(name) else Bundle.open(model)
        return model.name if isinstance(model, Bundle) else model.info.name, model


def is_real(channel: str) -> bool:
    return ":" in channel


def survey(setup: Setup) -> tuple[Menu, Controls]:
    """Open each back end once, sending nothing: a mistake raises here, and not in a thread."""
    radio, snr_db, (name, model) = setup.radio, setup.snr_db, setup.first
    start_db = START_SNR_DB if snr_db is None else snr_db
    simulated = Dial("snr_db", min(SNR_RANGE_DB[0], start_db), max(SNR_RANGE_DB[1], start_db))
    if setup.rx_radio and not is_real(radio):
        raise SemlinkError("A receiving radio needs a transmitting one. Give both their URIs.")
    with Link(
        model,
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
        models=list(dict.fromkeys([name, *shipped_bundles()])),
        baselines={spec: _caption(spec) for spec in (setup.baseline, *baselines)},
        channels=channels,
    )
    controls = Controls(name, setup.baseline, radio, start_db, setup.settings.tx_gain_db)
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
