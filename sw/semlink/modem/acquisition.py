"""Finding preambles in raw samples, and from each one the burst's timing and carrier offset."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semlink.modem.waveform import (
    GUARD,
    LEAD_COVER,
    PREAMBLE_ROWS,
    PREAMBLE_SIGNS,
    ROW_SAMPLES,
    Complex,
    Real,
    phasor,
    power,
    synthesise,
)

BLOCK = 32  # the search advances by this many samples
_ROW_BLOCKS = ROW_SAMPLES // BLOCK
_PEAK_BLOCKS = _ROW_BLOCKS + 3  # a preamble also gives lesser peaks, one row to each side
_PREAMBLE_SAMPLES = PREAMBLE_ROWS * ROW_SAMPLES
LOOKAHEAD = _PREAMBLE_SAMPLES + _PEAK_BLOCKS * BLOCK

_LEAST_LIKENESS = 0.125  # noise has 0.04 rms, and a preamble at -2 dB has 0.34
_LEAST_FOCUS = 0.3  # of the delay profile within one guard interval; noise has about 0.17
_LEAST_PEAK = 12  # of the profile over its mean; a narrow band can be focused, but never sharp

_BLOCK_ONES = np.ones(BLOCK, np.complex64)
_ROW_ONES = np.ones(_ROW_BLOCKS)


def _steps(spectrum: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """From each bin to the next. A delay turns all of these alike, so they can be matched first."""
    return np.fft.fft(spectrum * np.concatenate([spectrum[1:], spectrum[:1]]).conj())


_SPECTRUM = np.fft.fft(synthesise(LEAD_COVER[:1]))
_STEPS = _steps(_SPECTRUM)

# [window, path]: how long after the start of that FFT window the path's row body begins.
_LAGS = np.arange(ROW_SAMPLES) - np.arange(ROW_SAMPLES)[:, None]
_LAGS = (_LAGS + ROW_SAMPLES // 2) % ROW_SAMPLES - ROW_SAMPLES // 2
_OFF_CENTRE = np.abs(_LAGS - GUARD // 2).astype(np.float32)
_IN_GUARD = (_OFF_CENTRE <= GUARD // 2).astype(np.float32)
# A path outside the guard leaks in proportion to its distance. The second term centres the rest,
# which leaves room for the clocks to drift.
_LEAKAGE = np.maximum(_OFF_CENTRE - GUARD // 2, 0) + 1e-4 * _OFF_CENTRE**2


@dataclass(frozen=True)
class Lock:
    """Where a burst is, in time and in frequency."""

    start: int  # of the first row's FFT window
    cycles_per_sample: float


def find_preambles(samples: Complex) -> Iterator[Lock]:
    """The preambles that begin at least `LOOKAHEAD` samples before the end, in order."""
    likeness = _likeness(samples)
    strength = np.abs(likeness)
    for block in np.flatnonzero(strength[:-_PEAK_BLOCKS] > _LEAST_LIKENESS).tolist():
        around = strength[max(block - _PEAK_BLOCKS, 0) : block + _PEAK_BLOCKS + 1]
        if strength[block] == around.max():
            lock = _lock(samples, block * BLOCK, float(np.angle(likeness[block])))
            if lock:
                yield lock


def _likeness(samples: Complex) -> Complex:
    """How much the three rows from each block on look like (A, A, -A), from 0 to 1.

    The angle is the carrier's turn over one row. A steady tone correlates alike across both pairs
    of rows, and so cancels.
    """
    blocks = samples[: samples.size // BLOCK * BLOCK].reshape(-1, BLOCK)
    blocks = blocks - (blocks @ _BLOCK_ONES / BLOCK)[:, None]
    mirror = blocks.conj()
    row = _ROW_BLOCKS
    pairs = np.convolve((blocks[row:] * mirror[:-row]) @ _BLOCK_ONES, _ROW_ONES, "valid")
    energy = np.convolve(((blocks * mirror) @ _BLOCK_ONES).real, _ROW_ONES, "valid")
    energy = energy[row:] + energy[:-row]
    return 2 * (pairs[:-row] - pairs[row:]) / (energy[:-row] + energy[row:] + 1e-300)


def _lock(samples: Complex, start: int, turn: float) -> Lock | None:
    """Match a likely preamble against the real one, at every carrier offset and delay."""
    rows = samples[start : start + _PREAMBLE_SAMPLES]
    fraction = turn / (2 * np.pi)  # of a bin of a transform over one row
    rows = (rows - rows.mean()) * phasor(np.arange(rows.size) * (-fraction / ROW_SAMPLES))
    spectrum = np.fft.fft(PREAMBLE_SIGNS @ rows.reshape(PREAMBLE_ROWS, -1))
    magnitude = np.abs(spectrum)
    if not magnitude.any():
        return None
    spectrum /= np.maximum(magnitude, 2 * magnitude.mean())  # so that no tone outvotes the rest

    bins = _signed(np.abs(np.fft.ifft(_steps(spectrum) * _STEPS.conj())).argmax())
    centred = np.concatenate([spectrum[bins:], spectrum[:bins]])
    profile: Real = power(np.fft.ifft(centred * _SPECTRUM.conj())).astype(np.float32)
    total = profile.sum()
    if (_IN_GUARD @ profile).max() < _LEAST_FOCUS * total:
        return None
    if profile.max() < _LEAST_PEAK * total / ROW_SAMPLES:
        return None
    paths = np.maximum(profile - 2.5 * total / ROW_SAMPLES, 0)
    delay = _signed((_LEAKAGE @ paths).argmin())
    return Lock(start + GUARD + delay, (bins + fraction) / ROW_SAMPLES)


def _signed(index: np.intp) -> int:
    return (int(index) + ROW_SAMPLES // 2) % ROW_SAMPLES - ROW_SAMPLES // 2
