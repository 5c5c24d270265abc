"""The channels of the textbooks, with no modem between the symbols and the noise."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from semlink.burst import Arrival, Burst

_NOISELESS_VAR = 1e-10  # keeps LLRs finite on the ideal channel


class TextbookChannel:
    """`y = h x + n`, divided by an `h` that the receiver knows exactly.

    `ideal` has no noise, `awgn` has h = 1, and `rayleigh` draws one complex h for each frame.
    """

    def __init__(self, name: str, snr_db: float, seed: int = 0) -> None:
        self.name = name
        self._rng = np.random.default_rng(seed)
        self.set_snr_db(snr_db)

    def set_snr_db(self, snr_db: float) -> None:
        self._noise_var = 10 ** (-snr_db / 10)

    def carry(self, bursts: Sequence[Burst]) -> list[Arrival | None]:
        return [self._carry(burst) for burst in bursts]

    def _carry(self, burst: Burst) -> Arrival:
        sent = burst.symbols
        if self.name == "ideal":
            noise_var = np.full(sent.size, _NOISELESS_VAR, np.float32)
            return Arrival(burst.header, sent.ravel(), noise_var, math.inf)
        noise = self._gaussian(sent.shape, self._noise_var)
        gain = np.ones((len(sent), 1), np.complex64)
        if self.name == "rayleigh":
            gain = self._gaussian(gain.shape, 1.0)
        noise_var = np.repeat(self._noise_var / np.abs(gain) ** 2, sent.shape[1])
        snr_db = 10 * math.log10(_energy(gain * sent) / _energy(noise))
        return Arrival(burst.header, (sent + noise * (1 / gain)).ravel(), noise_var, snr_db)

    def _gaussian(self, shape: tuple[int, ...], power: float) -> NDArray[np.complex64]:
        pairs = self._rng.standard_normal((*shape, 2), np.float32)
        return pairs.view(np.complex64)[..., 0] * np.float32(math.sqrt(power / 2))

    def report(self) -> dict[str, object]:
        return {}

    def close(self) -> None:
        pass


def _energy(symbols: NDArray[np.complex64]) -> float:
    return max(float(np.vdot(symbols, symbols).real), 1e-30)
