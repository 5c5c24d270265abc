"""What radios and the air do to complex baseband samples.

Everything takes and returns complex64 vectors. The classes keep state from call to call, so a
stream may be cut into buffers anywhere.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from semlink.modem import DEFAULT_RMS, noise_power
from semlink.modem.waveform import Complex, Real, phasor, power

_BLOCK = 32
_HALF_TAPS = 12
_DELAYS = 1024  # between two samples
RESAMPLE_REACH = _HALF_TAPS + 2


class CarrierOffset:
    """A shift in frequency, given as a share of the sample rate."""

    def __init__(self, cycles_per_sample: float, start_cycles: float = 0.0) -> None:
        self.cycles_per_sample = cycles_per_sample
        self._cycles = start_cycles

    def __call__(self, samples: Complex) -> Complex:
        cycles = self._cycles + self.cycles_per_sample * np.arange(samples.size)
        self._cycles = (self._cycles + self.cycles_per_sample * samples.size) % 1
        return samples * phasor(cycles)


def resample(samples: Complex, first: float, step: float, count: int) -> Complex:
    """The signal at the times `first + step * arange(count)`, with silence outside `samples`.

    A sender whose clock is 50 ppm fast has a step of 1.00005. For that step, and within 0.41 of
    the sample rate, the error is more than 55 dB down. An output depends on the samples up to
    `RESAMPLE_REACH` to each side of its time.
    """
    if not count:
        return np.zeros(0, np.complex64)
    # Each block of outputs shares the fractional delay of its middle.
    times = first + step * np.arange(0, count, _BLOCK) + (step - 1) * (_BLOCK - 1) / 2
    starts = np.floor(times).astype(np.intp)
    filters = _interpolators()[np.rint((times - starts) * _DELAYS).astype(np.intp)]

    span, starts = _BLOCK + 2 * _HALF_TAPS, starts - _HALF_TAPS
    silence = np.zeros(span, np.complex64)
    spans = sliding_window_view(np.concatenate([silence, samples, silence]), span)
    spans = spans[np.clip(starts, -span, samples.size) + span].view(np.float32)
    windows = sliding_window_view(spans, 2 * _BLOCK, axis=1)[:, ::2]  # (block, tap, I and Q)
    return np.einsum("bt,bto->bo", filters, windows).view(np.complex64).ravel()[:count]


@cache
def _interpolators() -> Real:
    """A Kaiser-windowed sinc for each fractional delay."""
    lag = np.arange(-_HALF_TAPS, _HALF_TAPS + 1) - np.linspace(0, 1, _DELAYS + 1)[:, None]
    taper = np.i0(6.5 * np.sqrt(np.maximum(1 - (lag / _HALF_TAPS) ** 2, 0))) / np.i0(6.5)
    return (np.sinc(lag) * taper).astype(np.float32)


class Echoes:
    """Multipath: `taps[d]` is the complex gain at a delay of d samples."""

    def __init__(self, taps: ArrayLike) -> None:
        self.taps = np.asarray(taps, np.complex64)
        self._past = np.zeros(self.taps.size - 1, np.complex64)

    def __call__(self, samples: Complex) -> Complex:
        held = np.concatenate([self._past, samples])
        self._past = held[samples.size :]
        result = np.zeros(samples.size, np.complex64)
        for delay in np.flatnonzero(self.taps):
            result += self.taps[delay] * held[self._past.size - delay :][: samples.size]
        return result


class PhaseNoise:
    """The jitter of a locked oscillator: Gaussian, and flat out to about `bandwidth`.

    `bandwidth` is a share of the sample rate. The default is 10 kHz at 4 MS/s.
    """

    def __init__(self, rms_deg: float, rng: np.random.Generator, bandwidth: float = 0.0025) -> None:
        # A straight line between independent values has 2/3 of their variance.
        self._knot_cycles = rms_deg / 360 * math.sqrt(1.5)
        self._rng = rng
        # Such a line's spectrum is 3 dB down at 0.32 of the rate of its values.
        spacing = max(round(0.32 / bandwidth), 2)
        self._ramp = ((np.arange(spacing) + 0.5) / spacing).astype(np.float32)
        self._knot = rng.standard_normal(1, np.float32)
        self._ahead = np.zeros(0, np.float32)

    def __call__(self, samples: Complex) -> Complex:
        count = max(math.ceil((samples.size - self._ahead.size) / self._ramp.size), 0)
        knots = np.concatenate([self._knot, self._rng.standard_normal(count, np.float32)])
        lines = knots[:-1, None] + np.diff(knots)[:, None] * self._ramp
        phase = np.concatenate([self._ahead, lines.ravel()])
        self._knot, self._ahead = knots[-1:], phase[samples.size :]
        return samples * phasor(phase[: samples.size] * np.float32(self._knot_cycles))


def dc_offset(samples: Complex, level: complex) -> Complex:
    """A constant: a receiver's DC offset or, before the carrier offset, a sender's LO leakage."""
    return samples + np.complex64(level)


def iq_imbalance(samples: Complex, image_db: float) -> Complex:
    """Add the spectrum's mirror image, `image_db` down, half from gain and half from phase."""
    return samples + np.complex64(10 ** (-abs(image_db) / 20) * 1j**0.5) * samples.conj()


def compress(samples: Complex, saturation: float) -> Complex:
    """Rapp's solid-state amplifier, of smoothness 2: no amplitude comes out above `saturation`."""
    drive = power(samples) / np.float32(saturation**2)
    return samples * (1 / np.sqrt(np.sqrt(1 + drive**2)))


def noise(count: int, mean_power: float, rng: np.random.Generator) -> Complex:
    """White Gaussian noise."""
    # Box and Muller's method is vectorised throughout, and twice as fast as NumPy's own. The
    # radius is drawn in double precision to keep the tail.
    uniform = (1 - rng.random(count)).astype(np.float32)
    radius = np.sqrt(np.log(uniform) * np.float32(-mean_power))
    return radius * phasor(rng.random(count, np.float32))


def quantise(samples: Complex, bits: int = 12) -> Complex:
    """A converter with a full scale of 1 on I and on Q, which rounds and clips."""
    steps = 2 ** (bits - 1)
    codes = np.rint(np.ascontiguousarray(samples).view(np.float32) * np.float32(steps))
    return (np.clip(codes, -steps, steps - 1) / np.float32(steps)).view(np.complex64)


@dataclass(frozen=True)
class Impairments:
    """All of the above in their natural order, for one whole capture of the modem's samples.

    The defaults are two Plutos whose crystals are 50 ppm apart, at 2.45 GHz and 4 MS/s. Levels
    are in dB against the signal, and `-math.inf` turns one off.
    """

    snr_db: float
    clock_ppm: float = 50
    carrier_hz: float = 2.45e9
    rate_hz: float = 4e6
    taps: Sequence[complex] = (1,)  # scaled to a gain of 1
    leakage_db: float = -30
    saturation_db: float = math.inf
    phase_noise_deg: float = 1
    image_db: float = -40
    dc_db: float = -15
    gain_db: float = -6

    def __call__(self, samples: Complex, rng: np.random.Generator) -> Complex:
        """What the receiver's converter gives for samples that were sent at `DEFAULT_RMS`."""

        def level(db: float) -> float:
            return DEFAULT_RMS * 10 ** (db / 20)

        error = self.clock_ppm * 1e-6
        signal = compress(dc_offset(samples, level(self.leakage_db)), level(self.saturation_db))
        signal = Echoes(np.divide(self.taps, np.linalg.norm(self.taps)))(signal)
        signal = resample(signal, -rng.random(), 1 + error, math.ceil(signal.size / (1 + error)))
        signal = CarrierOffset(error * self.carrier_hz / self.rate_hz, rng.random())(signal)
        signal += noise(signal.size, noise_power(DEFAULT_RMS**2, self.snr_db), rng)
        signal = iq_imbalance(PhaseNoise(self.phase_noise_deg, rng)(signal), self.image_db)
        signal = dc_offset(signal, level(self.dc_db))
        return quantise(signal * np.float32(10 ** (self.gain_db / 20)))
