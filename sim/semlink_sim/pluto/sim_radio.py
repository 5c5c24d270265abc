"""`--radio sim`: the driver for real radios, between two virtual ones that live in sample time."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from semlink import modem
from semlink.errors import SemlinkError
from semlink.radio.duplex import DuplexRadio
from semlink.radio.settings import RadioSettings
from semlink_sim.pluto.bench import Bench
from semlink_sim.pluto.channel import Channel
from semlink_sim.pluto.clock import SampleClock
from semlink_sim.pluto.front_end import TX_FULL_SCALE_DBM, Flaws

MAX_SNR_DB = 45.0
CRYSTAL_PPM = 8.0
# Good enough that noise, and not distortion, sets the SNR up to 40 dB.
GOOD_SPECIMEN = Flaws(image_db=60.0, phase_noise_deg=0.1)
PATIENCE_S = 3600.0  # A timeout would let the load on the host change the result.


class SimRadio(DuplexRadio):
    """The SNR is set by the path loss alone. The modem has only the samples to tell it by."""

    def __init__(self, snr_db: float, seed: int, settings: RadioSettings) -> None:
        crystals_ppm = np.random.default_rng([seed, 1]).uniform(-CRYSTAL_PPM, CRYSTAL_PPM, 2)
        flaws = [replace(GOOD_SPECIMEN, crystal_ppm=float(ppm)) for ppm in crystals_ppm]
        clock = SampleClock()
        self.bench = Bench(clock, Channel(), flaws, usb=None, seed=seed)
        tx_uri, rx_uri = self.bench.uris
        settings = replace(settings, timeout_s=PATIENCE_S)
        try:
            super().__init__(tx_uri, rx_uri, settings, snr_db=snr_db, clock=clock.now)
        except BaseException:
            self.bench.close()
            raise
        self.name = "sim"

    def set_snr_db(self, snr_db: float) -> None:
        if not snr_db <= MAX_SNR_DB:
            raise SemlinkError(
                f"The virtual radio reaches {MAX_SNR_DB:g} dB of SNR, not {snr_db:g}. "
                "The radios `awgn` and `ideal` have no limit."
            )
        air, (tx, rx) = self.bench.air, self.bench.radios
        with air.present():
            sent_mw = modem.DEFAULT_RMS**2 * 10 ** ((TX_FULL_SCALE_DBM + tx.chip.tx.gain_db) / 10)
            loss = modem.noise_power(sent_mw, snr_db) / rx.front_end.noise_floor_mw
            air.channel = replace(air.channel, path_loss_db=10 * math.log10(loss))

    def report(self) -> dict[str, object]:
        # The ports differ from run to run, and a report should not.
        return {
            key: value | {"uri": None} if isinstance(value, dict) and "uri" in value else value
            for key, value in super().report().items()
        }

    def close(self) -> None:
        with self.bench:
            super().close()
