"""Bits to Gray-coded square constellations of unit mean power, and symbols to LLRs.

The first half of a symbol's bits choose its real part and the second half its imaginary part.
On each axis the first bit is the sign, with 0 for positive, and each further bit halves the
interval that is left, with 0 for the outer half. BPSK uses the real axis alone.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.burst import Modulation
from semlink.errors import SemlinkError

# A stated noise variance of zero gives large LLRs, not infinite ones.
_LEAST_NOISE_VAR = 1e-12


def modulate(bits: ArrayLike, modulation: Modulation) -> NDArray[np.complex64]:
    """Map bits (..., n) to symbols (..., n / bits per symbol)."""
    width = _bits_per_symbol(modulation)
    bits = np.atleast_1d(bits)
    count, spare = divmod(bits.shape[-1], width)
    if spare:
        raise SemlinkError(
            f"{bits.shape[-1]} bits do not fill whole {modulation.name} symbols; "
            f"pad them to a multiple of {width}."
        )
    groups = (bits != 0).view(np.uint8).reshape(*bits.shape[:-1], count, width)
    labels = groups[..., 0]
    for place in range(1, width):
        labels = labels + labels + groups[..., place]
    return constellation(modulation).take(labels)


def demodulate(
    symbols: ArrayLike, noise_var: ArrayLike, modulation: Modulation
) -> NDArray[np.float32]:
    """Max-log LLRs (..., n * bits per symbol) of symbols (..., n). Positive means 0.

    `noise_var` is that of a complex symbol: one for all, or one for each. Where it is infinite
    the LLRs are zero. For BPSK and QPSK the LLRs are exact.
    """
    width = _bits_per_symbol(modulation)
    symbols = np.ascontiguousarray(symbols, np.complex64)
    axes = symbols.view(np.float32).reshape(*symbols.shape, 2)[..., : min(width, 2)]
    depth, step = max(width // 2, 1), _step(width)
    weight = 4 * step**2 / np.maximum(np.asarray(noise_var, np.float32), _LEAST_NOISE_VAR)

    llr = np.empty((*axes.shape, depth), np.float32)
    position = axes / np.float32(step)  # the levels now lie at the odd integers
    for place in range(depth):
        # The nearest level with the other bit is the one just across zero, and the nearest
        # with this bit is `beyond` levels out. Folding the axis gives the next bit the same form.
        levels = 1 << (depth - 1 - place)
        distance = np.abs(position)
        if levels == 1:
            llr[..., place] = position
        else:
            beyond = np.minimum(np.floor(distance / 2), levels - 1)
            llr[..., place] = np.copysign((beyond + 1) * (distance - beyond), position)
            position = distance - levels
    llr *= weight[..., None, None]
    return llr.reshape(*symbols.shape[:-1], symbols.shape[-1] * width)


@cache
def constellation(modulation: Modulation) -> NDArray[np.complex64]:
    """Every point, indexed by its bits with the first as the most significant."""
    width = _bits_per_symbol(modulation)
    levels = np.array([1, -1])
    while levels.size < 1 << (width // 2):
        positive = levels.size + levels
        levels = np.concatenate([positive, -positive])
    grid = levels if width == 1 else (levels[:, None] + 1j * levels).ravel()
    points = (grid * _step(width)).astype(np.complex64)
    points.flags.writeable = False
    return points


def _step(width: int) -> float:
    """Half the distance between neighbouring points."""
    return 1.0 if width == 1 else (1.5 / (2**width - 1)) ** 0.5


def _bits_per_symbol(modulation: Modulation) -> int:
    if modulation is Modulation.ANALOG:
        raise SemlinkError("Analog symbols carry no bits; choose BPSK, QPSK or a QAM.")
    return modulation.value
