"""What `--radio` names: a textbook channel, virtual or real radios, or a recording."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from semlink.errors import SemlinkError
from semlink.radio.settings import DEFAULT_SETTINGS, RadioSettings

if TYPE_CHECKING:
    from semlink.radio.seam import Listener, Radio, Sender

__all__ = ["RadioSettings", "open_listener", "open_radio", "open_sender"]

TEXTBOOK_CHANNELS = ("ideal", "awgn", "rayleigh")
DEFAULT_SNR_DB = 10.0
RECORDING_SUFFIXES = (".sigmf-meta", ".sigmf-data")


def open_radio(
    spec: str,
    *,
    rx_spec: str | None = None,
    snr_db: float | None = None,
    seed: int = 0,
    settings: RadioSettings = DEFAULT_SETTINGS,
) -> Radio:
    """Both ends of a link. A URI is one radio in loopback, or the transmitter if `rx_spec` is set.

    Without `snr_db`, a simulated channel has 10 dB, and a real radio the gains in `settings`.
    """
    if spec.endswith(RECORDING_SUFFIXES):
        raise SemlinkError(
            f"A recording has one end only: `semlink tx` writes {spec}, and `semlink rx` reads it."
        )
    if ":" in spec or rx_spec is not None:
        from semlink.radio.duplex import DuplexRadio

        return DuplexRadio(spec, rx_spec, settings, snr_db=snr_db)
    snr_db = DEFAULT_SNR_DB if snr_db is None else snr_db
    if spec in TEXTBOOK_CHANNELS:
        from semlink.radio.textbook import TextbookChannel

        return TextbookChannel(spec, snr_db, seed)
    from semlink.plugins import load_plugin

    open_plugin = load_plugin("radio", spec)
    if open_plugin is None:
        raise SemlinkError(
            f"There is no radio '{spec}'. Use {', '.join(TEXTBOOK_CHANNELS)}, sim, "
            "or a libiio URI such as ip:192.168.2.1."
        )
    return open_plugin(snr_db=snr_db, seed=seed, settings=settings)


def open_sender(spec: str, *, settings: RadioSettings = DEFAULT_SETTINGS) -> Sender:
    """The transmitting end: a radio's URI, or a SigMF recording to write."""
    if _is_recording(spec):
        from semlink.radio.recording import RecordingSender

        return RecordingSender(Path(spec), settings)
    from semlink.radio.ends import RadioSender

    return RadioSender(spec, settings)


def open_listener(
    spec: str, *, settings: RadioSettings = DEFAULT_SETTINGS, record: str | Path | None = None
) -> Listener:
    """The receiving end: a radio's URI, or a SigMF recording to read.

    With `record`, all that the radio hears is also written to that SigMF recording.
    """
    if _is_recording(spec):
        if record is not None:
            raise SemlinkError(f"{spec} is a recording already. --record needs a radio.")
        from semlink.radio.recording import RecordingListener

        return RecordingListener(Path(spec))
    from semlink.radio.ends import RadioListener

    return RadioListener(spec, settings, None if record is None else Path(record))


def _is_recording(spec: str) -> bool:
    """Whether one end alone is a recording rather than a radio. It must be one of the two."""
    if spec.endswith(RECORDING_SUFFIXES):
        return True
    if ":" not in spec:
        raise SemlinkError(
            f"One end alone needs a libiio URI such as ip:192.168.2.1, or FILE.sigmf-meta, not "
            f"'{spec}'. `semlink virtual-pluto` offers two URIs to try without a radio."
        )
    return False
