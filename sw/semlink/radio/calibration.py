"""Measuring a real link: which gains give which SNR, and where the band is quiet."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass

import numpy as np

from semlink import modem
from semlink.errors import SemlinkError
from semlink.radio.connection import MIN_TX_GAIN_DB
from semlink.radio.duplex import DuplexRadio
from semlink.radio.gain_map import GainMap, Point

PROBES, PROBE_SYMBOLS = 4, 8192
TX_STEP_DB = 3.0
RX_GAINS_DB = range(60, -1, -6)  # These lie in the receiver's range at every frequency.
PEAK_LIMIT = 0.7  # of full scale, which leaves 3 dB for bursts with higher peaks than the probes
SURVEY_CHANNELS, SURVEY_BUFFERS = 24, 8
SURVEY_WINDOW = 256  # samples: at 4 MS/s, shorter than a Wi-Fi frame
BUSY_DB = 6.0  # above the noise floor


@dataclass(frozen=True)
class Occupancy:
    frequency_hz: float
    power_dbfs: float
    busy: float  # the share of the time


def measure_snr_db(radio: DuplexRadio) -> float | None:
    """The median SNR of a few probe bursts at the present gains; None unless most arrive."""
    phases = np.random.default_rng(0).integers(4, size=PROBE_SYMBOLS)
    symbols = np.exp(0.5j * np.pi * phases).astype(np.complex64)
    arrivals = radio.carry([modem.wrap(symbols, sequence=number) for number in range(PROBES)])
    snrs_db = [arrival.snr_db for arrival in arrivals if arrival]
    return statistics.median(snrs_db) if len(snrs_db) > PROBES / 2 else None


def map_gains(radio: DuplexRadio, max_tx_gain_db: float) -> GainMap:
    """Raise the transmit gain in steps, and lower the receive gain whenever it nears clipping."""
    points: list[Point] = []
    rx_gains_db = list(RX_GAINS_DB)
    radio.rx.expects_clipping = True
    max_tx_gain_db = math.floor(4 * max_tx_gain_db) / 4
    steps = math.floor((max_tx_gain_db - MIN_TX_GAIN_DB) / TX_STEP_DB)
    for step in range(steps, -1, -1):
        tx_gain_db = max_tx_gain_db - step * TX_STEP_DB
        while rx_gains_db:
            radio.set_gains(tx_gain_db, rx_gains_db[0])
            snr_db = measure_snr_db(radio)
            if radio.rx.peak < PEAK_LIMIT:
                break
            rx_gains_db.pop(0)
        else:
            break
        # Once distortion sets the SNR, more power buys nothing.
        if snr_db is not None and (not points or snr_db > points[-1].snr_db + TX_STEP_DB / 4):
            points.append(Point(tx_gain_db, rx_gains_db[0], round(snr_db, 2)))
    if not points:
        raise SemlinkError(
            f"No burst arrived unclipped at any transmit gain up to {max_tx_gain_db:g} dB. "
            "Check the antennas, or the cable and attenuator from TX to RX."
        )
    return GainMap(radio.setup, tuple(points))


def survey(radio: DuplexRadio) -> list[Occupancy]:
    """Listen across the ISM band that the radio is tuned to, with its own transmitter muted."""
    settings = radio.rx.settings
    tx_gain_db = radio.tx.settings.tx_gain_db
    low_hz, high_hz = settings.ism_band_hz or (0.0, 0.0)
    count = min(SURVEY_CHANNELS, int((high_hz - low_hz) / settings.rate_hz))
    centres_hz = np.linspace(low_hz + settings.rate_hz / 2, high_hz - settings.rate_hz / 2, count)
    powers = {}
    radio.set_gains(MIN_TX_GAIN_DB, settings.rx_gain_db)
    for frequency_hz in sorted({settings.frequency_hz, *centres_hz.round(-4).tolist()}):
        radio.rx.tune(frequency_hz)
        radio.rx.start_capture()
        samples = np.concatenate([radio.rx.pull() for _ in range(SURVEY_BUFFERS)])
        powers[frequency_hz] = samples.reshape(-1, SURVEY_WINDOW).var(axis=1) + 1e-12
    radio.rx.tune(settings.frequency_hz)
    radio.set_gains(tx_gain_db, settings.rx_gain_db)
    threshold = min(np.median(power) for power in powers.values()) * 10 ** (BUSY_DB / 10)
    return [
        Occupancy(frequency_hz, 10 * math.log10(power.mean()), float(np.mean(power > threshold)))
        for frequency_hz, power in powers.items()
    ]
