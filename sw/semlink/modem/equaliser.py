"""From the samples of a burst that has been found to its header and its equalised symbols."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from semlink.burst import Modulation
from semlink.modem import header_code
from semlink.modem.estimation import (
    LEAST_NOISE,
    find_clock_error,
    fit_response,
    fit_rows,
    median,
    pool_noise,
    track_gain,
    turn_per_row,
    undo_drift,
)
from semlink.modem.mapping import demodulate
from semlink.modem.waveform import (
    CARRIERS,
    DATA,
    FFT_SIZE,
    LEAD_COVER,
    LEAD_ROWS,
    PILOTS,
    PREAMBLE_ROWS,
    ROW_SAMPLES,
    Complex,
    Real,
    cover,
    phasor,
    power,
)

_BINS = CARRIERS % FFT_SIZE
_HEADER = slice(PREAMBLE_ROWS, LEAD_ROWS), DATA

# Chance alone takes about one noise estimate in 5,000 this far above the truth.
_ROW_SPREAD = 2.2  # from 16 pilots
_CARRIER_SPREAD = 3.0  # from 8 lead rows


def window_span(rows: int) -> int:
    """The samples from the start of the first FFT window to the end of the last."""
    return (rows - 1) * ROW_SAMPLES + FFT_SIZE


@dataclass(frozen=True)
class Tuning:
    """What is taken out of the samples before the FFT."""

    cycles_per_sample: float
    dc: complex
    rms: float

    def cells(self, samples: Complex, rows: int) -> Complex:
        """The grid (rows, carriers), still covered. Cells have about unit power."""
        strides = ROW_SAMPLES * samples.itemsize, samples.itemsize
        windows: Complex = np.ndarray((rows, FFT_SIZE), np.complex64, samples, strides=strides)
        return self._transform(windows - np.complex64(self.dc), rows)

    def dc_cells(self, rows: int) -> Complex:
        """What a DC offset as strong as the signal adds to the grid."""
        return self._transform(np.full((1, FFT_SIZE), self.rms, np.complex64), rows)

    def _transform(self, windows: Complex, rows: int) -> Complex:
        within = phasor(np.arange(FFT_SIZE) * -self.cycles_per_sample)
        between = phasor(np.arange(rows) * (-self.cycles_per_sample * ROW_SAMPLES))
        spectra = np.fft.fft(windows * (within * np.float32(1 / (self.rms * FFT_SIZE**0.5))))
        return spectra.astype(np.complex64, copy=False).take(_BINS, axis=1) * between[:, None]


@dataclass(frozen=True)
class Lead:
    """What the preamble and the header have told of a burst."""

    packed: bytes  # the header
    header_cells: Complex
    tuning: Tuning
    response: Complex  # from the preamble alone
    weights: Real  # of the carriers: 1, or less under a tone


@dataclass(frozen=True)
class Payload:
    """The data rows of a burst."""

    symbols: Complex  # (rows, data carriers)
    noise_var: Real  # the same shape
    snr_db: float
    sound_rows: int  # from the start of the burst, until the signal first fails


def read_lead(samples: Complex, cycles_per_sample: float) -> Lead | None:
    """Decode the header, given the samples from the first FFT window on. None if it is damaged."""
    lead = samples[: window_span(LEAD_ROWS)]
    dc = complex(lead.mean())
    tuning = Tuning(cycles_per_sample, dc, float(np.abs(lead - dc).mean()))
    cells = tuning.cells(samples, LEAD_ROWS) * LEAD_COVER.conj()

    preamble = cells[:PREAMBLE_ROWS]
    measured = preamble.mean(0)
    # The median of a variance from three complex values is 0.84 of its mean.
    noise = median(power(preamble - measured).sum(0)) / (2 * 0.84) + LEAST_NOISE
    loudness = power(cells).mean(0)
    weights = noise / (noise + np.maximum(loudness - 5 * median(loudness), 0))
    response = fit_response(measured, noise / PREAMBLE_ROWS / weights, rough=True)

    matched = cells * (weights * response.conj())
    gains = np.concatenate([matched[:PREAMBLE_ROWS].sum(1), matched[PREAMBLE_ROWS:, PILOTS].sum(1)])
    # A row of pilots that seems far stronger than the preamble is jammed, and must not steer.
    expected = abs(gains[:PREAMBLE_ROWS].sum()) / preamble.size * CARRIERS[PILOTS].size
    gains[PREAMBLE_ROWS:] *= np.abs(gains[PREAMBLE_ROWS:]) < 3 * expected
    turns = phasor((np.arange(LEAD_ROWS) - 1) * -turn_per_row(gains))
    packed = header_code.decode(_header_llr((cells * turns[:, None])[_HEADER], response, noise))
    if packed is None:
        return None

    header_cells = header_code.encode(packed)
    cells[_HEADER] *= header_cells.conj()
    fit = fit_rows(cells, response, weights)
    turn = turn_per_row(fit.gain / np.maximum(fit.noise, median(fit.noise)))
    tuning = replace(tuning, cycles_per_sample=cycles_per_sample + turn / ROW_SAMPLES)
    return Lead(packed, header_cells, tuning, response, weights)


def _header_llr(cells: Complex, response: Complex, noise: float) -> Real:
    """QPSK has one amplitude, so rows and carriers that stray from it have met interference."""
    amplitude = np.abs(response[DATA])
    stray = (np.abs(cells) - amplitude) ** 2
    level = np.maximum(np.maximum(stray.mean(0), stray.mean(1, keepdims=True)), noise)
    level += np.float32(0.1) * amplitude**2  # the response is not known better than this
    return demodulate(cells * response[DATA].conj(), level, Modulation.QPSK)


def read_payload(samples: Complex, lead: Lead, rows: int) -> Payload:
    """Equalise a burst of so many rows in all, given the samples from the first FFT window on."""
    cells, dc_cells = lead.tuning.cells(samples, rows), lead.tuning.dc_cells(rows)
    undo = cover(rows, lead.packed).conj()
    undo[_HEADER] *= lead.header_cells.conj()
    pilots = cells[:, PILOTS] * undo[:, PILOTS]
    undo *= undo_drift(find_clock_error(pilots, lead.response[PILOTS], lead.weights[PILOTS]), rows)

    known = undo[:LEAD_ROWS]
    dc, response, weights = _train(cells[:LEAD_ROWS] * known, dc_cells[:LEAD_ROWS] * known, lead)
    cells -= dc * dc_cells
    cells *= undo
    gain, noise, heard = _track(cells, response, weights)

    strength = np.maximum(power(response), np.float32(LEAST_NOISE))
    signal = power(gain) * strength.mean()
    row_scale = np.divide(1, gain, out=np.zeros_like(gain), where=heard)[LEAD_ROWS:, None]
    row_var = np.divide(noise, power(gain), out=np.full_like(noise, np.inf), where=heard)
    failed = np.flatnonzero(row_var[LEAD_ROWS:] > 3 * median(row_var[:LEAD_ROWS]))
    return Payload(
        symbols=cells[LEAD_ROWS:, DATA] * (response.conj() / strength)[DATA] * row_scale,
        noise_var=row_var[LEAD_ROWS:, None] / (weights * strength)[DATA],
        snr_db=float(10 * np.log10(signal.mean() / (noise.mean() * (1 / weights).mean()) + 1e-9)),
        sound_rows=LEAD_ROWS + int(failed[0]) if failed.size else rows,
    )


def _train(cells: Complex, dc_cells: Complex, lead: Lead) -> tuple[np.complex64, Complex, Real]:
    """The DC offset that is left, the response and the carriers' weights, from the lead rows.

    The samples' mean was only a rough DC offset: the signal has a mean of its own, and a carrier
    offset puts the difference on one data carrier.
    """
    fit = fit_rows(cells, lead.response, lead.weights)
    level = phasor(np.angle(fit.gain) / (-2 * np.pi))[:, None]
    cells, dc_cells = cells * level, dc_cells * level
    trust = 1 / np.maximum(fit.noise / median(fit.noise), 1)
    share = trust / trust.sum()

    scatter, dc_scatter = cells - share @ cells, dc_cells - share @ dc_cells
    probe = trust[:, None] * dc_scatter
    # The 1 matters only where the offset falls on the null carrier and cannot be seen.
    dc = np.complex64(np.vdot(probe, scatter) / (np.vdot(probe, dc_scatter).real + 1))
    noise = trust @ power(scatter - dc * dc_scatter) / (LEAD_ROWS - 1) + np.float32(LEAST_NOISE)
    usual = median(noise)
    weights = np.where(noise > _CARRIER_SPREAD * usual, usual / noise, np.float32(1))
    response = fit_response(share @ (cells - dc * dc_cells), usual / trust.sum() / weights)
    return dc, response, weights


def _track(
    cells: Complex, response: Complex, weights: Real
) -> tuple[Complex, Real, NDArray[np.bool_]]:
    """Each row's gain and noise variance, and whether any signal was heard in it."""
    lead = fit_rows(cells[:LEAD_ROWS], response, weights)
    data = fit_rows(cells[LEAD_ROWS:, PILOTS], response[PILOTS], weights[PILOTS])
    raw = np.concatenate([lead.gain, data.gain])
    energy = np.concatenate([lead.energy, data.energy])
    usual = median(lead.noise)
    noise = np.concatenate([lead.noise, data.noise])
    gain, gain_var = track_gain(raw, energy / pool_noise(noise, usual, _ROW_SPREAD))

    # What the smoothing refused to follow is noise too.
    known = np.where(np.arange(len(cells)) < LEAD_ROWS, response.size, response[PILOTS].size)
    noise += (energy * power(raw - gain) - noise) / known.astype(np.float32)
    return gain, pool_noise(noise, usual, _ROW_SPREAD), power(gain) > 3 * gain_var
