"""LLRs of BPSK on AWGN, for error-rate curves."""

from __future__ import annotations

from math import erfc, sqrt

import numpy as np
from numpy.typing import NDArray

_CELLS = 1 << 16
_UNDECIDED = -128


class BpskAwgn:
    """The channel at `ebn0_db`, for a code that carries `rate` payload bits in each coded bit."""

    def __init__(self, ebn0_db: float, rate: float) -> None:
        # The LLR of a 0 is normal, with a variance of twice its mean.
        self.mean = 4 * rate * 10 ** (ebn0_db / 10)
        self.deviation = sqrt(2 * self.mean)

    def draw(self, codewords: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.float32]:
        """The LLRs of received `codewords`."""
        llr = rng.standard_normal(codewords.shape, np.float32) * self.deviation + self.mean
        return llr * _signs(codewords)


class QuantisedBpskAwgn(BpskAwgn):
    """The same channel, with LLRs rounded to multiples of `step` and clipped at `limit` steps.

    Sixteen random bits pick a cell of the distribution, and nearly every cell lies within one
    level. The few that span a boundary draw again within the cell, so the tails are exact.
    """

    def __init__(self, ebn0_db: float, rate: float, step: float, limit: int) -> None:
        super().__init__(ebn0_db, rate)
        boundaries = (np.arange(-limit, limit) + 0.5) * step
        below = [erfc((self.mean - llr) / (self.deviation * sqrt(2))) / 2 for llr in boundaries]
        self._cells_below, self._limit = np.array(below) * _CELLS, limit
        at_edges = self._level(np.arange(_CELLS + 1.0))
        self._table = np.where(at_edges[:-1] == at_edges[1:], at_edges[1:], np.int8(_UNDECIDED))

    def draw_steps(
        self, codewords: NDArray[np.uint8], rng: np.random.Generator
    ) -> NDArray[np.int8]:
        """The LLRs of received `codewords`, in steps."""
        words = rng.bit_generator.random_raw(-(-codewords.size // 4))
        cells = words.view(np.uint16)[: codewords.size]
        steps = self._table.take(cells)
        again = np.flatnonzero(steps == _UNDECIDED)
        steps[again] = self._level(cells[again] + rng.random(len(again)))
        return steps.reshape(codewords.shape) * _signs(codewords)

    def _level(self, cells: NDArray[np.float64]) -> NDArray[np.int8]:
        return (np.searchsorted(self._cells_below, cells, "right") - self._limit).astype(np.int8)


def _signs(codewords: NDArray[np.uint8]) -> NDArray[np.int8]:
    return -codewords.view(np.int8) | 1
