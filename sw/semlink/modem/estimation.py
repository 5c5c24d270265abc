"""Estimates of the channel from known cells: its response, the clocks' drift, gain and noise.

None uses decisions on the data, so analog symbols are served as well as digital ones. Known cells
arrive here divided by what was sent: each is the channel, plus noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from semlink.modem.waveform import (
    CARRIERS,
    FFT_SIZE,
    GUARD,
    LEAD_ROWS,
    MAX_ROWS,
    PILOTS,
    ROW_SAMPLES,
    Complex,
    Real,
    phasor,
    power,
)

LEAST_NOISE = 1e-9  # against cells of about unit power; keeps clean signals from dividing by zero

# The taps reach past the guard, since a path between two samples spreads over its neighbours.
_DELAYS = np.arange(-8, GUARD + 9)
_TAP_MATCH = np.exp(2j * np.pi * np.outer(_DELAYS, CARRIERS) / FFT_SIZE)
_FIRST_TAP = _TAP_MATCH[0].conj()

_CLOCK_ERRORS = np.arange(-200, 201, 10) * 1e-6
_LIKELY_CLOCK_ERROR = 100e-6
_DRIFT_LEFT = 0.1  # in more noise than this, what the nearest trial leaves needs no second pass
_CYCLES_PER_ROW = (CARRIERS * ROW_SAMPLES / FFT_SIZE).astype(np.float32)  # of each carrier
_ROWS = np.arange(MAX_ROWS, dtype=np.float32)

_SMOOTHING_ROWS = np.array([0.2, 0.5, 0.8, 1.5, 4, 12, 60], np.float32)
_KERNELS = np.exp(-0.5 * ((_ROWS[:, None] - _ROWS) / _SMOOTHING_ROWS[:, None, None]) ** 2)
_KERNELS[_KERNELS < 1e-4] = 0


def median(values: Real) -> float:
    """The middle value; `np.median` takes ten times as long on arrays this small."""
    return float(np.sort(values)[values.size // 2])


def fit_response(measured: Complex, noise: Real, *, rough: bool = False) -> Complex:
    """Smooth a response measured on each carrier, with this noise variance on each.

    It is the Wiener estimate for the delay profile that the measurement itself shows, so a flat
    channel is averaged over the whole band and a rich one keeps its detail. A `rough` fit is
    quicker: it leaves out the taps that are 25 dB down, or lost in the noise.
    """
    weights = 1 / noise.astype(np.float64)
    matched = _TAP_MATCH @ (weights * measured)
    overlap = _TAP_MATCH @ (weights * _FIRST_TAP)  # of two taps, by the gap between them
    total = overlap[0].real
    seen = np.maximum(power(matched / total) - 2.5 / total, 0)
    peak = seen.max()
    taps = np.flatnonzero(seen >= (0.003 * peak if rough else 0))
    gram = np.concatenate([overlap, overlap[:0:-1].conj()])[taps[:, None] - taps]
    gram.flat[:: taps.size + 1] += 1 / (seen[taps] + 1e-4 * peak + LEAST_NOISE)
    gains = np.zeros_like(matched)
    gains[taps] = np.linalg.solve(gram, matched[taps])
    return (gains.conj() @ _TAP_MATCH).conj().astype(np.complex64)


@dataclass(frozen=True)
class RowFit:
    """Each row of known cells, explained as one gain times the response."""

    gain: Complex
    noise: Real  # the variance of what is left, on a carrier of weight 1
    energy: Real  # `noise / energy` is the variance of `gain`


def fit_rows(cells: Complex, response: Complex, weights: Real) -> RowFit:
    """Fit cells (rows, carriers), trusting each carrier by its weight."""
    energy = weights @ power(response) + np.float32(LEAST_NOISE)
    gain = cells @ (weights * response.conj() / energy)
    noise = power(cells - gain[:, None] * response) @ weights / (response.size - 1)
    return RowFit(gain, noise + np.float32(LEAST_NOISE), np.full(gain.size, energy))


def turn_per_row(gains: Complex) -> float:
    """The steady rotation of weighted gains, in cycles per row."""
    steps = 4 << gains.size.bit_length()
    spectrum = np.abs(np.fft.fft(gains, steps))
    peak = int(spectrum.argmax())
    before, top, after = spectrum.take([peak - 1, peak, peak + 1], mode="wrap").tolist()
    between = (after - before) / (2 * (2 * top - before - after) + 1e-30)
    return ((peak + between) / steps + 0.5) % 1 - 0.5


def undo_drift(clock_error: float, rows: int, columns: slice = slice(None)) -> Complex:
    """The factors (rows, carriers) that cancel a sender's clock that is fast by this share."""
    return phasor(_ROWS[:rows, None] * (_CYCLES_PER_ROW[columns] * np.float32(-clock_error)))


@cache
def _drift_trials() -> Complex:
    return np.stack([undo_drift(error, MAX_ROWS, PILOTS) for error in _CLOCK_ERRORS], axis=-1)


def find_clock_error(pilots: Complex, response: Complex, weights: Real) -> float:
    """The clock error, from how the slope of the pilots' phase grows from row to row.

    The carrier offset would tell it too, but only given the tuning and a shared crystal.
    """
    rows = len(pilots)
    matched = pilots * (weights * response.conj())
    loudness = power(pilots) @ weights + np.float32(LEAST_NOISE)
    coherence = power((matched[:, None] @ _drift_trials()[:rows])[:, 0]) / loudness[:, None]
    error = float(_CLOCK_ERRORS[(coherence**2).sum(0).argmax()])

    # A weighted line through the slopes that this leaves. Its intercept is the response's fault.
    strength = weights * power(response) + np.float32(LEAST_NOISE)
    lever = _CYCLES_PER_ROW[PILOTS]
    lever = 2 * np.pi * (lever - strength @ lever / strength.sum())
    for _ in range(2):
        undo = undo_drift(error, rows, PILOTS)
        fit = fit_rows(pilots * undo, response, weights)
        # Rows much worse than the lead's may not be this burst at all, and get next to no say.
        usual = 2 * median(fit.noise[:LEAD_ROWS])
        trust = 4 / usual * np.minimum(usual / fit.noise, 1) ** 3
        pull = trust * ((matched * undo) @ lever * fit.gain.conj()).imag
        precision = trust * power(fit.gain) * (strength @ lever**2) + np.float32(LEAST_NOISE)
        time = _ROWS[:rows] - precision @ _ROWS[:rows] / precision.sum()
        prior = _LIKELY_CLOCK_ERROR**-2
        error += (float(pull @ time) - prior * error) / (float(precision @ time**2) + prior)
        if usual > _DRIFT_LEFT:
            break
    return error


def track_gain(gain: Complex, precision: Real) -> tuple[Complex, Real]:
    """Smooth each row's gain over time. Returns the gains and the variance of each.

    Amplitude and phase each get the kernel with the least estimated risk (Stein's): a long one
    while they are steady, and none across phase noise, fading or a dropout.
    """
    rows = gain.size
    steady = phasor(_ROWS[:rows] * turn_per_row(precision * gain))
    steady *= np.complex64(np.exp(1j * np.angle(np.vdot(steady, precision * gain))))
    parts = (gain * steady.conj()).view(np.float32).reshape(rows, 2)

    sums = _KERNELS[:, :rows, :rows] @ np.column_stack([precision[:, None] * parts, precision])
    smooth, support = sums[..., :2] / sums[..., 2:], sums[..., 2]
    risk = precision @ (smooth - parts) ** 2 + (precision / support).sum(1, keepdims=True)
    along, across = risk.argmin(0)
    tracked = (smooth[along, :, 0] + 1j * smooth[across, :, 1]) * steady
    return tracked, (1 / support[along] + 1 / support[across]) / 2


def pool_noise(noise: Real, usual: float, spread: float) -> Real:
    """Replace the noise estimates within a factor `spread` of `usual` by their mean.

    They differ only by chance. The others have met interference or a change of gain, and stand.
    """
    alike = (noise < usual * spread) & (noise > usual / spread**2)
    return np.where(alike, noise @ alike / max(np.count_nonzero(alike), 1), noise)
