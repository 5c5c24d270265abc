"""The shape of a burst on the air, and the figures that follow from it.

A burst is a grid with one row for each OFDM symbol and one column for each carrier in use. The
rows are the preamble, the header and the data, in that order. "Symbol" alone always means one
cell's worth of data.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.burst import MAX_BURST_SYMBOLS

Complex = NDArray[np.complex64]
Real = NDArray[np.float32]

FFT_SIZE = 256
GUARD = 32
ROW_SAMPLES = GUARD + FFT_SIZE

# Spaced unevenly, so that no slip of the timing leaves all of them in phase.
_PILOT_CARRIERS = [-96, -83, -67, -56, -41, -33, -15, -11, 11, 24, 36, 43, 60, 68, 81, 103]
_DATA_CARRIERS = [k for k in range(-104, 105) if k and k not in _PILOT_CARRIERS]
CARRIERS = np.array(_DATA_CARRIERS + _PILOT_CARRIERS)  # of each column; 0 is DC
ROW_SYMBOLS = len(_DATA_CARRIERS)
DATA, PILOTS = slice(ROW_SYMBOLS), slice(ROW_SYMBOLS, None)  # columns

PREAMBLE_SIGNS = np.array([1, 1, -1], np.float32)
PREAMBLE_ROWS = PREAMBLE_SIGNS.size
HEADER_ROWS = 5
LEAD_ROWS = PREAMBLE_ROWS + HEADER_ROWS  # all known to a receiver that has read the header


def burst_rows(symbols: int) -> int:
    """The number of OFDM symbols in a burst of so many data symbols."""
    return LEAD_ROWS + -(-symbols // ROW_SYMBOLS)


def burst_samples(symbols: int) -> int:
    """The length of a burst of so many data symbols."""
    return burst_rows(symbols) * ROW_SAMPLES


MAX_ROWS = burst_rows(MAX_BURST_SYMBOLS)


def fixed_bytes(name: str, count: int) -> NDArray[np.uint8]:
    """Random-looking bytes that are the same on every machine and with every NumPy."""
    return np.frombuffer(hashlib.shake_128(f"semlink {name}".encode()).digest(count), np.uint8)


def _quarter_turns(name: str, count: int) -> Complex:
    return np.array([1, 1j, -1, -1j], np.complex64)[fixed_bytes(name, count) % 4]


# Every cell is multiplied by a quarter turn, its cover, which keeps regular data from adding up
# to peaks. The preamble and the pilots are cells of 1, so they show the cover itself.
LEAD_COVER = np.vstack(
    [
        PREAMBLE_SIGNS[:, None] * _quarter_turns("preamble", CARRIERS.size),
        _quarter_turns("header cover", HEADER_ROWS * CARRIERS.size).reshape(HEADER_ROWS, -1),
    ]
)
_DATA_COVER = _quarter_turns("data cover", 2**16 + MAX_ROWS * CARRIERS.size)


def cover(rows: int, packed_header: bytes) -> Complex:
    """The cover of a burst's first rows (rows, carriers).

    The data's depends on the header's CRC. If lost samples join one burst's head to another's
    tail, the tail is then noise, where it could have been good frames in the wrong place.
    """
    offset = int.from_bytes(packed_header[-2:], "big")
    data = _DATA_COVER[offset:][: (rows - LEAD_ROWS) * CARRIERS.size]
    return np.vstack([LEAD_COVER, data.reshape(-1, CARRIERS.size)])


def synthesise(cells: Complex) -> Complex:
    """The samples of a covered grid (rows, carriers). Unit cells give unit power."""
    rows = len(cells)
    spectrum = np.zeros((rows, FFT_SIZE), np.complex64)
    spectrum[:, CARRIERS] = cells * np.float32(FFT_SIZE / CARRIERS.size**0.5)
    samples = np.empty((rows, ROW_SAMPLES), np.complex64)
    samples[:, GUARD:] = np.fft.ifft(spectrum)
    samples[:, :GUARD] = samples[:, -GUARD:]
    return samples.ravel()


def phasor(cycles: NDArray[np.floating]) -> Complex:
    """exp(2j pi cycles), several times faster than NumPy's complex exponential."""
    angle = (cycles - np.rint(cycles)).astype(np.float32, copy=False) * np.float32(2 * np.pi)
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def power(values: NDArray[np.complexfloating]) -> Real:
    """The squared magnitude of each value."""
    return np.square(values.real) + np.square(values.imag)


@dataclass(frozen=True)
class Overhead:
    """The shares of a burst that carry no data."""

    framing: float  # preamble, header, pilots and the last row's padding
    with_guards: float


def overhead(symbols: int = MAX_BURST_SYMBOLS) -> Overhead:
    """The overhead of a burst of so many data symbols, within the band that it occupies."""
    useful = symbols / (burst_rows(symbols) * CARRIERS.size)
    return Overhead(framing=1 - useful, with_guards=1 - useful * FFT_SIZE / ROW_SAMPLES)


def noise_power(signal_power: float, snr_db: float) -> float:
    """The power per sample of the white noise that gives each data symbol this Es/N0.

    `signal_power` is that of a burst's samples. Noise on the unused carriers does no harm, so
    Es/N0 is 0.9 dB above the ratio of the two powers.
    """
    return signal_power * FFT_SIZE / CARRIERS.size / 10 ** (snr_db / 10)


def papr_db(samples: ArrayLike) -> float:
    """The ratio of the strongest sample's power to the mean power."""
    powers = power(np.asarray(samples, np.complex128))
    return float(10 * np.log10(powers.max() / powers.mean()))
