"""Choosing which bits to freeze. Each construction returns a mask that is True where frozen."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.errors import SemlinkError

MAX_LENGTH = 1 << 16
NR_MAX_LENGTH = 1024

Floats = NDArray[np.float64]


def gaussian_approximation(
    n: int, k: int, ebn0_db: float = 2.5, *, payload_bits: int | None = None
) -> NDArray[np.bool_]:
    """The mask with `k` open bits that suits BPSK on AWGN at `ebn0_db`.

    Eb counts `payload_bits`, which is `k` unless some of the open bits carry a CRC.
    """
    _check_size(n, k)
    if not -50 <= ebn0_db <= 50:
        raise SemlinkError(f"The design Eb/N0 must lie between -50 and 50 dB, not {ebn0_db}.")
    means = np.array([4 * (payload_bits or k) / n * 10 ** (ebn0_db / 10)])
    while len(means) < n:
        log_phi = _log_phi(means)
        # 1 - (1 - phi)^2, in the form that keeps its precision at each end of the range.
        near_one = np.log1p(-(np.expm1(np.maximum(log_phi, -1)) ** 2))
        log_worse = np.where(log_phi > -1, near_one, log_phi + np.log(2 - np.exp(log_phi)))
        means = np.column_stack([_inverse_log_phi(log_worse), 2 * means]).ravel()
    return _freeze_worst(np.argsort(means, kind="stable"), k)


def nr_5g(n: int, k: int) -> NDArray[np.bool_]:
    """The mask with `k` open bits from the sequence of 3GPP TS 38.212, without rate matching."""
    _check_size(n, k)
    if n > NR_MAX_LENGTH:
        raise SemlinkError(
            f"The 5G NR sequence ends at N = {NR_MAX_LENGTH}. "
            f"Use the Gaussian approximation for N = {n}."
        )
    sequence = np.loadtxt(Path(__file__).with_name("nr_sequence.txt"), dtype=int).ravel()
    return _freeze_worst(sequence[sequence < n], k)


def check_mask(frozen: ArrayLike) -> NDArray[np.bool_]:
    """A read-only boolean copy of a user's mask, if it defines a code."""
    mask = np.asarray(frozen)
    if mask.ndim != 1 or mask.dtype.kind not in "biuf" or not ((mask == 0) | (mask == 1)).all():
        raise SemlinkError(
            "The frozen mask must be one row of N booleans, True where a bit is frozen. "
            "For a list of frozen positions, use `np.isin(np.arange(N), positions)`."
        )
    _check_size(len(mask), np.count_nonzero(mask == 0))
    mask = mask.astype(bool)
    mask.flags.writeable = False
    return mask


def _check_size(n: int, k: int) -> None:
    if not 2 <= n <= MAX_LENGTH or n & (n - 1):
        raise SemlinkError(
            f"A polar code's length must be a power of two from 2 to {MAX_LENGTH}, not {n}."
        )
    if not 1 <= k <= n:
        raise SemlinkError(f"A polar code of length {n} carries from 1 to {n} bits, not {k}.")


def _freeze_worst(worst_first: NDArray[Any], k: int) -> NDArray[np.bool_]:
    frozen = np.ones(len(worst_first), bool)
    frozen[worst_first[-k:]] = False
    return frozen


# Chung's approximation of phi(mean) = 1 - E[tanh(llr / 2)], as its logarithm. His formula exceeds 1
# near zero, which misranks the poor channels of long codes, so a line to the origin takes over.
_LOW_MEAN, _HIGH_MEAN = 0.1, 10.0
_LOW_SLOPE = (0.0218 - 0.4527 * _LOW_MEAN**0.86) / _LOW_MEAN


def _log_phi(mean: Floats) -> Floats:
    high = np.maximum(mean, _HIGH_MEAN)
    return np.select(
        [mean < _LOW_MEAN, mean < _HIGH_MEAN],
        [_LOW_SLOPE * mean, 0.0218 - 0.4527 * mean**0.86],
        _log_tail_factor(high) - high / 4,
    )


def _log_tail_factor(mean: Floats) -> Floats:
    return np.log(np.sqrt(np.pi / mean) * (1 - 10 / (7 * mean)))


def _inverse_log_phi(log_phi: Floats) -> Floats:
    low = log_phi / _LOW_SLOPE
    middle = ((0.0218 - log_phi) / 0.4527) ** (1 / 0.86)
    high = middle
    for _ in range(12):  # a contraction that gains more than a digit each turn
        high = 4 * (_log_tail_factor(np.maximum(high, _HIGH_MEAN)) - log_phi)
    return np.select([middle < _LOW_MEAN, middle < _HIGH_MEAN], [low, middle], high)
