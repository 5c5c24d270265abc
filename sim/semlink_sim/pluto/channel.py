"""What lies between the antennas."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from semlink.modem.waveform import Complex, phasor
from semlink_sim import impairments
from semlink_sim.pluto.front_end import FrontEnd, amplitude

DELAY_SAMPLES = (128, 640)  # The least covers what the resampler looks ahead.
WIFI_WIDTH_HZ = 20e6
WIFI_FRAME_S = 500e-6
SCATTERERS = 16
FADING_STEP = 256  # samples between the points at which the fading is computed


@dataclass(frozen=True)
class Channel:
    """The same from every transmitter to every receiver, its own included."""

    path_loss_db: float = 50.0
    saturation_dbm: float | None = None  # of the transmitter's amplifier
    echo_db: float | None = None  # below the direct path
    echo_samples: int = 5
    doppler_hz: float = 0.0  # Rician fading, if above 0
    rician_k: float = 4.0  # direct over scattered power; 0 is Rayleigh fading
    wifi_duty: float = 0.0
    wifi_dbm: float = -70.0  # at the receiver, over the whole of its 20 MHz
    wifi_frequency_hz: float = 2.452e9


class Path:
    """From one transmitter to one receiver, with a delay and a phase that neither is told."""

    def __init__(self, source: FrontEnd, sink: FrontEnd, rng: np.random.Generator) -> None:
        self._source, self._sink = source, sink
        self._delay = rng.uniform(*DELAY_SAMPLES)
        self._phase, self._echo_phase = np.exp(2j * np.pi * rng.random(2))
        self._angles, self._scatter_cycles = rng.random((2, SCATTERERS))
        self._jitter = impairments.PhaseNoise(source.flaws.phase_noise_deg, rng)
        self._offset = impairments.CarrierOffset(0.0)

    def heard(self, channel: Channel, start: int, count: int) -> Complex | None:
        """At the receiver's antenna, over a span of its samples; None for nothing."""
        source, sink = self._source, self._sink
        tx, rx = source.chip.tx, sink.chip.rx
        rate_hz = sink.rate_hz(rx)
        offset_hz = source.carrier_hz(tx) - sink.carrier_hz(rx)
        if tx.powered_down or abs(offset_hz) > rate_hz / 2:
            return None
        ratio = source.rate_hz(tx) / rate_hz
        if source.is_modulated and abs(ratio - 1) < 1e-3:
            signal = source.radiate(self._resampled(channel, start, count, ratio))
        else:
            signal = source.radiate(np.zeros(count, np.complex64))
        if channel.saturation_dbm is not None:
            signal = impairments.compress(signal, amplitude(channel.saturation_dbm))
        signal *= np.complex64(self._phase * amplitude(-channel.path_loss_db))
        if channel.doppler_hz:
            signal *= self._fading(channel, start, count, rate_hz)
        self._offset.cycles_per_sample = offset_hz / rate_hz
        return self._jitter(self._offset(signal))

    def _resampled(self, channel: Channel, start: int, count: int, ratio: float) -> Complex:
        """The transmitter's samples as the receiver's clock takes them."""
        reach = impairments.RESAMPLE_REACH
        whole, fraction = divmod(start * ratio - self._delay, 1)
        first, span = int(whole) - reach, math.ceil(count * ratio) + 2 * reach + 1
        sent = self._source.dac(first, span)
        if channel.echo_db is not None:
            late = self._source.dac(first - channel.echo_samples, span)
            sent += late * np.complex64(self._echo_phase * amplitude(-channel.echo_db))
        return impairments.resample(sent, reach + fraction, ratio, count)

    def _fading(self, channel: Channel, start: int, count: int, rate_hz: float) -> Complex:
        """Clarke's scatterers around a direct path, of unit mean power."""
        knots = np.arange(start, start + count + FADING_STEP, FADING_STEP)
        shifts = channel.doppler_hz * np.cos(2 * np.pi * self._angles) / rate_hz
        scattered = phasor(knots[:, None] * shifts + self._scatter_cycles).sum(axis=1)
        gains = math.sqrt(channel.rician_k) + scattered / math.sqrt(SCATTERERS)
        gains /= math.sqrt(channel.rician_k + 1)
        return np.interp(np.arange(start, start + count), knots, gains).astype(np.complex64)


class Wifi:
    """Frames of noise, 20 MHz wide, at times that all receivers agree on."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._slots = rng.random(1 << 14)  # The pattern repeats after 8 s.

    def heard(self, channel: Channel, sink: FrontEnd, start: int, count: int) -> Complex | None:
        rate_hz = sink.rate_hz(sink.chip.rx)
        apart_hz = abs(sink.carrier_hz(sink.chip.rx) - channel.wifi_frequency_hz)
        overlap_hz = min((WIFI_WIDTH_HZ + rate_hz) / 2 - apart_hz, rate_hz, WIFI_WIDTH_HZ)
        if not channel.wifi_duty or overlap_hz <= 0:
            return None
        slots = (np.arange(start, start + count) / (rate_hz * WIFI_FRAME_S)).astype(np.int64)
        busy = self._slots[slots % self._slots.size] < channel.wifi_duty
        power_mw = amplitude(channel.wifi_dbm) ** 2 * overlap_hz / WIFI_WIDTH_HZ
        frames = np.zeros(count, np.complex64)
        frames[busy] = impairments.noise(int(busy.sum()), power_mw, self._rng)
        return frames
