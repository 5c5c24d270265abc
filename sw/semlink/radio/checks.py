"""Bringing a radio up in stages, so that the first failure points at one cause."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import version

from semlink.errors import SemlinkError
from semlink.radio import connection
from semlink.radio.calibration import measure_snr_db
from semlink.radio.device import CLIPPING_ADVICE
from semlink.radio.duplex import DuplexRadio
from semlink.radio.settings import DEFAULT_SETTINGS, RadioSettings

DIGITAL_LOOPBACK_SNR_DB = 30.0  # Twelve bits give about 60; anything near this is a fault.


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str  # what was found, or the remedy


def check_radio(uri: str | None, settings: RadioSettings = DEFAULT_SETTINGS) -> Iterator[Check]:
    """Each stage up to the first that fails; without a URI, the libraries alone.

    Only the last stage transmits, with the gains in `settings`.
    """
    stages: dict[str, Callable[[], str]] = {"libiio": _libraries}
    if uri is not None:
        stages |= {
            "radio devices": lambda: _devices(uri, settings),
            "digital loopback": lambda: _digital_loopback(uri, settings),
            "RF loopback": lambda: _rf_loopback(uri, settings),
        }
    for name, stage in stages.items():
        try:
            yield Check(name, True, stage())
        except SemlinkError as error:
            yield Check(name, False, str(error))
            return


def _libraries() -> str:
    major, minor, _tag = connection.load_libiio().version
    return (
        f"libiio {major}.{minor}, pylibiio {version('pylibiio')}, pyadi-iio {version('pyadi-iio')}"
    )


def _devices(uri: str, settings: RadioSettings) -> str:
    try:
        context = connection.connect(uri, settings.timeout_s)
    except OSError as error:
        raise connection.unreachable(uri, error) from error
    facts = (context.attrs.get(name) for name in ("hw_model", "fw_version", "hw_serial"))
    return ", ".join(filter(None, facts)) or "an AD936x board"


def _digital_loopback(uri: str, settings: RadioSettings) -> str:
    muted = replace(settings, tx_gain_db=connection.MIN_TX_GAIN_DB)
    with closing(DuplexRadio(uri, None, muted)) as radio:
        radio.tx.set_digital_loopback(True)
        snr_db = measure_snr_db(radio)
    if snr_db is None or snr_db < DIGITAL_LOOPBACK_SNR_DB:
        raise SemlinkError(
            "Samples do not come back whole from the chip's own loopback, so the fault lies before "
            "the antenna. Try a lower --rate-hz, another USB cable, or a powered hub."
        )
    return f"SNR {snr_db:.1f} dB"


def _rf_loopback(uri: str, settings: RadioSettings) -> str:
    with closing(DuplexRadio(uri, None, settings)) as radio:
        radio.rx.expects_clipping = True
        snr_db = measure_snr_db(radio)
    if radio.rx.faults.clipped_buffers:
        raise SemlinkError(CLIPPING_ADVICE)
    if snr_db is None:
        raise SemlinkError(
            "The radio does not hear itself. Fit both antennas, or a cable with a 30 dB attenuator "
            "from TX to RX. `semlink calibrate` tries other gains."
        )
    return f"SNR {snr_db:.1f} dB"
