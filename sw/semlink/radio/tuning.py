"""Taking an AD936x from any state, such as another program left it in, to `RadioSettings`."""

from __future__ import annotations

from typing import Any

from semlink.errors import SemlinkError
from semlink.radio.connection import ADC, DAC, mute, phy_attrs, silence
from semlink.radio.settings import RadioSettings

MIN_RATE_HZ = 521e3  # with the FIR that pyadi-iio loads


def configure(sdr: Any, settings: RadioSettings, *, transmits: bool) -> None:
    """Set everything on a pyadi-iio device. Unless it `transmits`, it is left silent."""
    context = sdr.ctx
    receiver = phy_attrs(context, "voltage0", output=False)
    _, fastest = _available(receiver, "sampling_frequency")
    _require("--rate-hz", settings.rate_hz, MIN_RATE_HZ, fastest)
    mute(context)
    # A new rate or bandwidth recalibrates the transmitter, which fails without its oscillator.
    for oscillator in ("altvoltage0", "altvoltage1"):
        phy_attrs(context, oscillator, output=True)["powerdown"].value = "0"
    sdr.loopback = 0
    sdr.sample_rate = sdr.rx_rf_bandwidth = sdr.tx_rf_bandwidth = round(settings.rate_hz)
    _bypass_fpga_filters(context)
    for corrected in ("quadrature", "rf_dc_offset", "bb_dc_offset"):
        receiver[f"{corrected}_tracking_en"].value = "1"
    sdr.gain_control_mode_chan0 = "manual"  # The AGC would clip the start of every burst.
    tune(sdr, settings)
    set_gains(sdr, settings, transmits=transmits)
    if not transmits:
        silence(context)


def tune(sdr: Any, settings: RadioSettings) -> None:
    for oscillator in ("altvoltage0", "altvoltage1"):
        limits = _available(phy_attrs(sdr.ctx, oscillator, output=True), "frequency")
        _require("--frequency-hz", settings.frequency_hz, *limits)
    sdr.rx_lo = sdr.tx_lo = round(float(settings.frequency_hz))


def set_gains(sdr: Any, settings: RadioSettings, *, transmits: bool) -> None:
    """Call this after `tune`: the receiver's range depends on the frequency."""
    limits = _available(phy_attrs(sdr.ctx, "voltage0", output=False), "hardwaregain")
    _require("--rx-gain-db", settings.rx_gain_db, *limits)
    sdr.rx_hardwaregain_chan0 = round(float(settings.rx_gain_db))
    if transmits:
        limits = _available(phy_attrs(sdr.ctx, "voltage0", output=True), "hardwaregain")
        _require("--tx-gain-db", settings.tx_gain_db, *limits)
        sdr.tx_hardwaregain_chan0 = round(float(settings.tx_gain_db) * 4) / 4


def _bypass_fpga_filters(context: Any) -> None:
    """A Pluto's FPGA can change the rate by 8. The higher of its two rates is the chip's own."""
    for device, output in ((ADC, False), (DAC, True)):
        attrs = context.find_device(device).find_channel("voltage0", output).attrs
        if "sampling_frequency_available" in attrs:
            rates = attrs["sampling_frequency_available"].value.strip("[] ").split()
            attrs["sampling_frequency"].value = max(rates, key=int)


def _available(attrs: Any, name: str) -> tuple[float, float]:
    low, _step, high = attrs[f"{name}_available"].value.strip("[] ").split()
    return float(low), float(high)


def _require(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise SemlinkError(f"This radio takes {option} from {low:g} to {high:g}, not {value:g}.")
