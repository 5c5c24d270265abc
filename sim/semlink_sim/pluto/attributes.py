"""The chip as IIO presents it: devices, channels and text attributes, and their XML."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from semlink_sim.pluto.chip import (
    GAIN_MODES,
    MAX_RATE_HZ,
    NOMINAL_CRYSTAL_HZ,
    TX_GAIN_DB,
    Chip,
    Side,
    refusal,
)

PHY, DAC, ADC = "iio:device0", "iio:device2", "iio:device3"
DEVICE_NAMES = {PHY: "ad9361-phy", DAC: "cf-ad9361-dds-core-lpc", ADC: "cf-ad9361-lpc"}
STATUS_REGISTER = 0x80000088
XO_RANGE_HZ = range(NOMINAL_CRYSTAL_HZ - 8000, NOMINAL_CRYSTAL_HZ + 8001)

# libiio validates the XML against the definition that comes with it.
DOCTYPE = (
    '<?xml version="1.0" encoding="utf-8"?><!DOCTYPE context ['
    "<!ELEMENT context ANY><!ELEMENT device ANY><!ELEMENT channel ANY>"
    "<!ATTLIST context name CDATA #REQUIRED description CDATA #IMPLIED>"
    "<!ATTLIST device id CDATA #REQUIRED name CDATA #IMPLIED>"
    "<!ATTLIST channel id CDATA #REQUIRED type CDATA #REQUIRED name CDATA #IMPLIED>"
    "<!ELEMENT scan-element EMPTY>"
    "<!ATTLIST scan-element index CDATA #REQUIRED format CDATA #REQUIRED>"
    + "".join(
        f"<!ELEMENT {tag} EMPTY><!ATTLIST {tag} name CDATA #REQUIRED value CDATA #IMPLIED>"
        for tag in ("attribute", "context-attribute", "debug-attribute", "buffer-attribute")
    )
    + "]>"
)


@dataclass(frozen=True)
class Attribute:
    read: Callable[[], object]
    write: Callable[[str], None] | None = None


Group = dict[str, Attribute]
# By device and by scope, as the protocol names it: "", "DEBUG", "BUFFER" or "INPUT voltage0".
# An input and an output share the name voltage0, so the direction is part of the key.
Attributes = dict[tuple[str, str], Group]


def attributes_of(chip: Chip) -> Attributes:
    table: Attributes = {
        (PHY, ""): _clocking(chip),
        (PHY, "DEBUG"): {"loopback": _stored(chip, "loopback", int, (0, 1))},
        (PHY, "INPUT out"): {"voltage_filter_fir_en": _fir_switch(chip)},
        (PHY, "INPUT voltage0"): _baseband(chip, chip.rx) | _rx_gain(chip) | _tracking(chip),
        (PHY, "OUTPUT voltage0"): _baseband(chip, chip.tx) | _tx_gain(chip),
        (PHY, "OUTPUT altvoltage0"): _synthesiser(chip, chip.rx),
        (PHY, "OUTPUT altvoltage1"): _synthesiser(chip, chip.tx),
    }
    for device, direction, side in ((DAC, "OUTPUT", chip.tx), (ADC, "INPUT", chip.rx)):
        table[device, "DEBUG"] = {"direct_reg_access": _registers(side)}
        table[device, "BUFFER"] = {"length_align_bytes": Attribute(lambda: 8)}
        for index in range(2 * chip.board.paths):
            table[device, f"{direction} voltage{index}"] = _stream_rate(chip, side)
    for index, tone in enumerate(chip.tones):
        table[DAC, f"OUTPUT altvoltage{index}"] = {
            "frequency": _stored(tone, "frequency", _whole, range(MAX_RATE_HZ // 2)),
            "phase": _stored(tone, "phase", _whole, range(360_001)),
            "scale": _stored(tone, "scale", lambda text: min(max(float(text), 0.0), 1.0)),
            "raw": _stored(chip, "tones_enabled", int, (0, 1)),
        }
    return table


def context_xml(chip: Chip, serial: str) -> bytes:
    """The reply to PRINT."""
    context = Element("context", name="network", description="semlink virtual radio")
    facts = {"ad9361-phy,model": chip.board.model}
    if chip.board.is_pluto:
        facts |= {"hw_model": "Virtual PlutoSDR (semlink)", "hw_serial": serial}
    for name, value in facts.items():
        SubElement(context, "context-attribute", name=name, value=value)
    devices = {
        id_: SubElement(context, "device", id=id_, name=n) for id_, n in DEVICE_NAMES.items()
    }
    for (device, scope), group in attributes_of(chip).items():
        parent, tag = devices[device], "attribute"
        if " " in scope:
            parent = _channel_xml(parent, device, *scope.split())
        elif scope:
            tag = f"{scope.lower()}-attribute"
        for name in group:
            SubElement(parent, tag, name=name)
    return DOCTYPE.encode() + tostring(context)


def _channel_xml(parent: Element, device: str, direction: str, id_: str) -> Element:
    channel = SubElement(parent, "channel", id=id_, type=direction.lower())
    if id_.startswith("altvoltage"):
        n = int(id_[-1])
        tone = f"TX{n // 4 + 1}_{'IQ'[n // 2 % 2]}_F{n % 2 + 1}"
        channel.set("name", ("RX_LO", "TX_LO")[n] if device == PHY else tone)
    elif device != PHY:
        bits = 12 if device == ADC else 16
        SubElement(channel, "scan-element", index=id_[-1], format=f"le:S{bits}/16>>0")
    return channel


def _whole(text: str) -> int:
    """The kernel's number parser accepts a fraction, and the driver drops it."""
    return int(float(text))


def _stored(
    owner: object, field: str, parse: Callable[[str], Any], allowed: Container[Any] | None = None
) -> Attribute:
    def read() -> object:
        value = getattr(owner, field)
        return int(value) if isinstance(value, bool) else value

    def write(text: str) -> None:
        if allowed is not None and parse(text) not in allowed:
            raise refusal()
        setattr(owner, field, parse(text))

    return Attribute(read, write)


def _available(low: float, step: float, high: float) -> str:
    return f"[{low} {step} {high}]"


def _clocking(chip: Chip) -> Group:
    def path_rates() -> str:
        stages = ("BBPLL", "DAC", "T2", "T1", "TF", "TXSAMP")
        return " ".join(f"{s}:{hz}" for s, hz in zip(stages, chip.path_rates_hz(), strict=True))

    def fir() -> str:
        return f"FIR Rx: {chip.fir_taps},{chip.fir_ratio} Tx: {chip.fir_taps},{chip.fir_ratio}"

    return {
        "filter_fir_config": Attribute(fir, chip.load_fir),
        "tx_path_rates": Attribute(path_rates),
        "xo_correction": _stored(chip, "xo_correction_hz", int, XO_RANGE_HZ),
        "xo_correction_available": Attribute(
            partial(_available, XO_RANGE_HZ[0], 1, XO_RANGE_HZ[-1])
        ),
    }


def _fir_switch(chip: Chip) -> Attribute:
    return Attribute(lambda: int(chip.fir_enabled), lambda text: chip.enable_fir(bool(int(text))))


def _baseband(chip: Chip, side: Side) -> Group:
    return {
        "filter_fir_en": _fir_switch(chip),
        "sampling_frequency": Attribute(lambda: chip.rate_hz, lambda t: chip.set_rate(_whole(t))),
        "sampling_frequency_available": Attribute(
            lambda: _available(chip.min_rate_hz, 1, MAX_RATE_HZ)
        ),
        "rf_bandwidth": Attribute(
            lambda: side.bandwidth_hz, lambda text: chip.set_bandwidth(side, int(text))
        ),
        "rf_bandwidth_available": Attribute(
            lambda: _available(200_000, 1, chip.max_bandwidth_hz(side))
        ),
    }


def _gain(side: Side, set_gain: Callable[[float], None]) -> Attribute:
    return Attribute(
        lambda: f"{side.gain_db:.6f} dB", lambda text: set_gain(float(text.removesuffix("dB")))
    )


def _rx_gain(chip: Chip) -> Group:
    return {
        "gain_control_mode": _stored(chip, "gain_mode", str, GAIN_MODES),
        "gain_control_mode_available": Attribute(lambda: " ".join(GAIN_MODES)),
        "hardwaregain": _gain(chip.rx, chip.set_rx_gain),
        "hardwaregain_available": Attribute(
            lambda: _available(chip.rx_gain_range_db[0], 1, chip.rx_gain_range_db[1])
        ),
    }


def _tracking(chip: Chip) -> Group:
    loops = ("quadrature_tracking", "rf_dc_offset_tracking", "bb_dc_offset_tracking")
    return {f"{loop}_en": _stored(chip, loop, int, (0, 1)) for loop in loops}


def _tx_gain(chip: Chip) -> Group:
    return {
        "hardwaregain": _gain(chip.tx, chip.set_tx_gain),
        "hardwaregain_available": Attribute(lambda: _available(TX_GAIN_DB[0], 0.25, TX_GAIN_DB[1])),
    }


def _synthesiser(chip: Chip, side: Side) -> Group:
    low, high = chip.board.lo_hz
    return {
        "frequency": Attribute(lambda: side.lo_hz, lambda text: chip.tune(side, int(text))),
        "frequency_available": Attribute(lambda: _available(low, 1, high)),
        "powerdown": _stored(side, "powered_down", int, (0, 1)),
    }


def _stream_rate(chip: Chip, side: Side) -> Group:
    def read() -> int:
        return chip.rate_hz // side.fpga_ratio

    def write(text: str) -> None:
        if _whole(text) not in (chip.rate_hz, chip.rate_hz // 8):
            raise refusal()
        side.fpga_ratio = chip.rate_hz // _whole(text)

    if not chip.board.is_pluto:
        return {"sampling_frequency": Attribute(read)}
    return {
        "sampling_frequency": Attribute(read, write),
        "sampling_frequency_available": Attribute(lambda: f"{chip.rate_hz} {chip.rate_hz // 8} "),
    }


def _registers(side: Side) -> Attribute:
    """Writing an address selects it. Writing ones to the status register clears those flags."""

    def write(text: str) -> None:
        side.register, *values = (int(word, 0) for word in text.split())
        if values and side.register == STATUS_REGISTER:
            side.status &= ~values[0]

    return Attribute(lambda: hex(side.status if side.register == STATUS_REGISTER else 0), write)
