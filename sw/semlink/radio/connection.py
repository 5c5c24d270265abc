"""Reaching an AD936x through libiio, with an error that names the cause at each step."""

from __future__ import annotations

import re
from ctypes.util import find_library
from importlib.metadata import version
from typing import Any

from semlink.errors import SemlinkError

PHY, ADC, DAC = "ad9361-phy", "cf-ad9361-lpc", "cf-ad9361-dds-core-lpc"
MIN_TX_GAIN_DB = -89.75

# Given less than a whole address, libiio searches the network or the bus and takes any radio.
_WHOLE_URI = re.compile(
    r"ip:[\w\[][\w.:%\[\]-]*|usb:\d+\.\d+(\.\d+)?|serial:[\w/.,-]+|local:", re.ASCII
)
_INSTALL = (
    "A radio needs `pip install pyadi-iio==0.0.21 pylibiio==0.25`, on libiio 0.23 to 0.26 "
    "(`sudo apt install libiio0`, or conda-forge's libiio)."
)


def load_libiio() -> Any:
    """The `iio` module, once it and pyadi-iio are known to fit the installed library."""
    try:
        import adi  # noqa: F401
        import iio
    except ModuleNotFoundError as error:
        raise SemlinkError(f"The package '{error.name}' is not installed. {_INSTALL}") from error
    except Exception as error:  # A mismatch shows as a missing symbol, or as a bare Exception.
        library = find_library("iio") or "no libiio"
        raise SemlinkError(
            f"pylibiio {version('pylibiio')} does not work with {library}: {error}. {_INSTALL}"
        ) from error
    return iio


def connect(uri: str, timeout_s: float) -> Any:
    """An `iio.Context` that holds an AD936x. Raises OSError if nothing answers."""
    if not _WHOLE_URI.fullmatch(uri):
        raise SemlinkError(
            f"'{uri}' is not a radio's whole address, and semlink never searches for one. "
            "A Pluto on USB is usually ip:192.168.2.1."
        )
    context = load_libiio().Context(uri)
    context.set_timeout(max(1, round(timeout_s * 1000)))
    found = [device.name or device.id for device in context.devices]
    if missing := [name for name in (PHY, ADC, DAC) if name not in found]:
        raise SemlinkError(
            f"{uri} is not an AD936x radio: it lacks {', '.join(missing)}, and has "
            f"{', '.join(found) or 'no device'}. A Pluto on a board's USB port is ip:192.168.2.1, "
            "not local:. A radio built into a board appears once its own bitstream is loaded."
        )
    return context


def unreachable(uri: str, error: OSError) -> SemlinkError:
    advice = (
        "A usb: address changes whenever the radio restarts; ip:192.168.2.1 does not."
        if uri.startswith("usb:")
        else f"Check the cable and the address, for example with `iio_info -u {uri}`."
    )
    return SemlinkError(f"The radio at {uri} does not answer: {error.strerror}. {advice}")


def serial_number(context: Any) -> str | None:
    """A Pluto has one, and most other boards have none."""
    return context.attrs.get("hw_serial") or None


def phy_attrs(context: Any, channel: str, *, output: bool) -> Any:
    """An input and an output share the name voltage0, so the direction is never left out."""
    return context.find_device(PHY).find_channel(channel, output).attrs


def mute(context: Any) -> None:
    """Attenuate fully, and zero the tone generators, to which the DAC returns after a buffer."""
    phy_attrs(context, "voltage0", output=True)["hardwaregain"].value = str(MIN_TX_GAIN_DB)
    for channel in context.find_device(DAC).channels:
        if channel.id.startswith("altvoltage"):
            channel.attrs["scale"].value = "0"


def silence(context: Any) -> None:
    """Mute the transmitter and stop its oscillator, which leaks even with no signal."""
    mute(context)
    phy_attrs(context, "altvoltage1", output=True)["powerdown"].value = "1"


def silence_radio(uri: str, timeout_s: float) -> str | None:
    """Silence a radio over a connection of its own. Returns its serial number."""
    try:
        context = connect(uri, timeout_s)
        silence(context)
    except OSError as error:
        raise unreachable(uri, error) from error
    return serial_number(context)
