"""A radio's analog side: from the DAC to the antenna, and from the antenna to the ADC.

At an antenna, a sample's squared magnitude is milliwatts. At a converter, full scale is 1.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semlink.modem.waveform import Complex, phasor, power
from semlink_sim import impairments
from semlink_sim.pluto.chip import NOMINAL_CRYSTAL_HZ, UNDERFLOW, Chip, Side
from semlink_sim.pluto.queues import Playback

TX_FULL_SCALE_DBM = 7.0  # at 0 dB of gain; the receiver's is 0 dBm at 0 dB
NOISE_DBM_PER_HZ = -171.0  # a noise figure of 3 dB
FULL_SCALE = 2048
UNTRACKED_DB = 25.0  # how far down the image and DC are with their tracking loops off
AGC_TARGET_DBFS = -15.0
AGC_INTERVAL_S = {"fast_attack": 10e-6, "slow_attack": 1e-3, "hybrid": 1e-3}


def amplitude(level_db: float) -> float:
    return 10 ** (level_db / 20)


@dataclass(frozen=True)
class Flaws:
    """The defaults are those of a poor specimen."""

    crystal_ppm: float = 0.0
    image_db: float = 40.0  # below the signal, in the transmitter and again in the receiver
    phase_noise_deg: float = 1.0
    leakage_dbfs: float = -50.0  # of the transmitter's oscillator
    dc_dbfs: float = -55.0  # in the receiver


class FrontEnd:
    def __init__(self, chip: Chip, flaws: Flaws, rng: np.random.Generator) -> None:
        self.chip = chip
        self.flaws = flaws
        self.playback: Playback | None = None
        self._rng = rng
        self._agc_power = 0.0  # as measured over the interval before

    @property
    def pace(self) -> float:
        """The true frequency of every clock over its nominal one."""
        crystal_hz = NOMINAL_CRYSTAL_HZ * (1 + self.flaws.crystal_ppm * 1e-6)
        return crystal_hz / self.chip.xo_correction_hz

    def rate_hz(self, side: Side) -> float:
        return self.chip.rate_hz / side.fpga_ratio * self.pace

    def carrier_hz(self, side: Side) -> float:
        return side.lo_hz * self.pace

    def position(self, side: Side, moment_s: float) -> int:
        """The number of the sample that a converter is at."""
        return int(moment_s * self.rate_hz(side))

    def moment_s(self, side: Side, position: int) -> float:
        """The middle of a sample's time, where rounding cannot make it the one before."""
        return (position + 0.5) / self.rate_hz(side)

    def play_until(self, now_s: float) -> None:
        if self.playback and self.playback.run_until(self.position(self.chip.tx, now_s)):
            self.chip.tx.status |= UNDERFLOW

    @property
    def is_modulated(self) -> bool:
        chip = self.chip
        return bool(self.playback or (chip.tones_enabled and any(t.scale for t in chip.tones)))

    def dac(self, start: int, count: int) -> Complex:
        """The buffer if there is one, and otherwise the tone generators."""
        if self.playback:
            return self.playback.played(start, count)
        samples = np.zeros(count, np.complex64)
        seconds = np.arange(start, start + count) * (self.chip.tx.fpga_ratio / self.chip.rate_hz)
        for axis, tone in zip((1, 1, 1j, 1j), self.chip.tones, strict=False):
            if tone.scale and self.chip.tones_enabled:
                cycles = tone.frequency * seconds + tone.phase / 360_000
                samples += axis * tone.scale * phasor(cycles).imag
        return samples

    def radiate(self, baseband: Complex) -> Complex:
        """The leak shrinks with the attenuator, but not with the signal."""
        mixed = impairments.iq_imbalance(baseband, self.flaws.image_db)
        mixed += amplitude(self.flaws.leakage_dbfs)
        mixed *= amplitude(TX_FULL_SCALE_DBM + self.chip.tx.gain_db)
        return mixed

    @property
    def thermal_noise_mw(self) -> float:
        return amplitude(NOISE_DBM_PER_HZ) ** 2 * self.rate_hz(self.chip.rx)

    @property
    def noise_floor_mw(self) -> float:
        """Thermal and rounding noise together, referred to the antenna."""
        step = 1 / FULL_SCALE / amplitude(self.chip.rx.gain_db)
        return self.thermal_noise_mw + step**2 / 6

    def digitise(self, antenna: Complex) -> Complex:
        chip, image_db, dc_dbfs = self.chip, self.flaws.image_db, self.flaws.dc_dbfs
        if not chip.quadrature_tracking:
            image_db = UNTRACKED_DB
        if not (chip.rf_dc_offset_tracking and chip.bb_dc_offset_tracking):
            dc_dbfs = -UNTRACKED_DB
        heard = impairments.noise(antenna.size, self.thermal_noise_mw, self._rng)
        if not chip.rx.powered_down:
            heard += antenna
        heard = impairments.iq_imbalance(heard, image_db)
        heard *= self._gain(heard)
        return impairments.quantise(impairments.dc_offset(heard, amplitude(dc_dbfs)))

    def _gain(self, heard: Complex) -> float | NDArray[np.float32]:
        """The AGC answers the interval before: it rises on silence, and a burst's start clips."""
        chip = self.chip
        if chip.gain_mode == "manual":
            return amplitude(chip.rx.gain_db)
        interval = max(1, round(AGC_INTERVAL_S[chip.gain_mode] * self.rate_hz(chip.rx)))
        starts = np.arange(0, heard.size, interval)
        lengths = np.diff(starts, append=heard.size)
        powers = np.append(self._agc_power, np.add.reduceat(power(heard), starts) / lengths)
        self._agc_power = float(powers[-1])
        wanted_db = np.rint(AGC_TARGET_DBFS - 10 * np.log10(powers[:-1] + 1e-30))
        gains_db = np.clip(wanted_db, *chip.rx_gain_range_db)
        chip.rx.gain_db = float(gains_db[-1])
        return np.repeat(10 ** (gains_db / 20), lengths).astype(np.float32)
