"""The modulation and the polar codes that carry most bits at an SNR.

Each bit of a Gray-coded axis is a binary channel with a capacity of its own, so each such *level*
gets its own codewords. Their rate is what a code of that length was measured to carry on a binary
channel of the same capacity: `rates.json`, which `benchmarks/baseline_rates.py` writes.
"""

from __future__ import annotations

import json
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.burst import Modulation
from semlink.modem.mapping import constellation, demodulate
from semlink.polar import PolarCode, gaussian_approximation
from semlink.polar.crc import CRC16

TABLE = Path(__file__).with_name("rates.json")
LENGTHS = (8192, 4096, 2048, 1024, 512, 256, 128)
MODULATIONS = (Modulation.QPSK, Modulation.QAM16, Modulation.QAM64, Modulation.QAM256)
# The share of bursts that may fade below their mode. Most of these still decode, on the codes' own
# margin. Near this share, what a higher rate adds to the mean PSNR is what lost bursts take away.
OUTAGE = 0.04

Floats = NDArray[np.float64]


@dataclass(frozen=True, order=True)
class Mode:
    """The channel that a burst is made for. Its place in `MODES` goes in the burst's header."""

    fading: bool  # each frame has its own Rayleigh gain
    snr_db: float


MODES = (
    *(Mode(False, quarter / 4) for quarter in range(-40, 120)),
    *(Mode(True, half / 2) for half in range(-10, 86)),
)


def mode_number(fading: bool, snr_db: float) -> int:
    """The best mode that works at `snr_db`, or the most robust if none does."""
    first = bisect_right(MODES, Mode(fading, -np.inf))
    return max(bisect_right(MODES, Mode(fading, snr_db)) - 1, first)


@dataclass(frozen=True)
class Block:
    """One codeword: bit `level` of `n` real values of the burst, from `start` on."""

    level: int
    start: int
    n: int
    k: int  # with the CRC
    design_snr_db: float  # the Es/N0 at which BPSK has the capacity of this level

    @property
    def payload_bits(self) -> int:
        return self.k - CRC16.width

    @property
    def code(self) -> PolarCode:
        return polar_code(self.n, self.k, self.design_snr_db)


@dataclass(frozen=True)
class Plan:
    modulation: Modulation
    blocks: tuple[Block, ...]

    @property
    def payload_bytes(self) -> int:
        return sum(block.payload_bits for block in self.blocks) // 8


@lru_cache(maxsize=256)
def best_plan(mode: Mode, frames: int, symbols_per_frame: int) -> Plan:
    """How a burst of this size is filled. Both ends work it out from the header."""
    plans = (_plan(modulation, mode, frames, symbols_per_frame) for modulation in MODULATIONS)
    return max(plans, key=lambda plan: plan.payload_bytes)


def _plan(modulation: Modulation, mode: Mode, frames: int, symbols_per_frame: int) -> Plan:
    table, blocks = rate_table(), []
    measured_at = _logit(capacities(Modulation.BPSK, table["snr_db"])[:, 0])
    for level, capacity in enumerate(_logit(_level_capacities(modulation, mode, frames))):
        design_snr_db = round(float(np.interp(capacity, measured_at, table["snr_db"])), 1)
        start = 0
        for n in _lengths(2 * frames * symbols_per_frame):
            # On these axes the measured points lie close to a line.
            rates = _logit(np.array(table["payload_bits"][str(n)]) / n)
            rate = 1 / (1 + np.exp(-np.interp(capacity, measured_at, rates, left=-20)))
            if payload_bits := int(rate * n) // 8 * 8:
                blocks.append(Block(level, start, n, payload_bits + CRC16.width, design_snr_db))
            start += n
    return Plan(modulation, tuple(blocks))


def _lengths(values: int) -> list[int]:
    """The longest codewords that fill `values` places."""
    lengths = []
    for n in LENGTHS:
        count, values = divmod(values, n)
        lengths += [n] * count
    return lengths


def _level_capacities(modulation: Modulation, mode: Mode, frames: int) -> Floats:
    if not mode.fading:
        return capacities(modulation, [mode.snr_db])[0]
    # Every codeword is spread over all the frames, so it sees the mean of their capacities.
    # RandomState's numbers are the same in every version of NumPy.
    fades_db = 10 * np.log10(np.random.RandomState(0).exponential(size=(4000, frames)))
    grid_db = np.arange(-40, 13)
    levels = capacities(modulation, mode.snr_db + grid_db).T
    means = [np.interp(fades_db, grid_db, level).mean(axis=1) for level in levels]
    return np.quantile(means, OUTAGE, axis=1)


def capacities(modulation: Modulation, snr_db: ArrayLike) -> Floats:
    """The bits that each level's LLRs convey on AWGN, as `(SNRs, levels)`."""
    levels = max(modulation.value // 2, 1)
    labels = np.arange(1 << levels)
    points = constellation(modulation)[labels << (modulation.value - levels)]
    signs = 1 - 2 * (labels[:, None] >> np.arange(levels)[::-1] & 1)
    noise_var = 10 ** (-np.asarray(snr_db, np.float64)[:, None, None] / 10)
    sigmas = np.linspace(-8, 8, 129)
    received = points + sigmas[:, None] * np.sqrt(noise_var / 2)
    llr = demodulate(received, noise_var, modulation).reshape(*received.shape, -1)[..., :levels]
    doubt = np.logaddexp(0, -signs * llr.astype(np.float64)).mean(axis=2) / np.log(2)
    return 1 - np.average(doubt, axis=1, weights=np.exp(-(sigmas**2) / 2))


@lru_cache(maxsize=64)
def polar_code(n: int, k: int, snr_db: float) -> PolarCode:
    """The code for BPSK at this Es/N0."""
    return PolarCode(gaussian_approximation(n, k, snr_db, payload_bits=n))


@cache
def rate_table() -> dict[str, Any]:
    return json.loads(TABLE.read_text())


def _logit(share: Floats) -> Floats:
    share = np.clip(share, 1e-9, 1 - 1e-9)
    return np.log(share / (1 - share))
