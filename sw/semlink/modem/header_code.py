"""The header's error-correcting code: 256 bits in 1,920, sent as QPSK.

The bits are shuffled in three ways, and each byte of each shuffle becomes a word of a (20, 8)
block code. The decoder weighs all 256 values of every word at once with a matrix product, and
passes what it learns of each bit to that bit's two other words. A few such rounds are a few
dozen NumPy calls, where a trellis or a polar tree would take thousands for one short frame.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from semlink.burst import Modulation
from semlink.modem.header import is_intact
from semlink.modem.mapping import modulate
from semlink.modem.waveform import HEADER_ROWS, Complex, Real, fixed_bytes

_BITS, _SHUFFLES, _WORD_BITS = 256, 3, 20
_MAX_ROUNDS = 12
# Found by hill climbing on the union bound, favouring inputs of low weight: those are the errors
# that the other two words leave.
_GENERATOR = [0xD4D7F, 0xDE3C7, 0xB3AEF, 0x7F99E, 0x7FE61, 0xCBFB5, 0xF96DC, 0xAEFFA]


def _shuffle(name: str, count: int) -> NDArray[np.intp]:
    return np.argsort(fixed_bytes(name, 4 * count).view(">u4"), kind="stable")


def _binary(numbers: range | list[int], width: int) -> NDArray[np.uint8]:
    return (np.array(numbers)[:, None] >> np.arange(width)[::-1] & 1).astype(np.uint8)


_BYTES = _binary(range(256), 8)
_WORDS = _BYTES @ _binary(_GENERATOR, _WORD_BITS) % 2
_ORDERS = np.stack([_shuffle(f"header {n}", _BITS) for n in range(_SHUFFLES)])
_PLACES = np.argsort(_ORDERS) + _BITS * np.arange(_SHUFFLES)[:, None]  # of each bit in _ORDERS
_SPREAD = _shuffle("header spread", _ORDERS.size // 8 * _WORD_BITS)  # over rows and carriers
_GATHER = np.argsort(_SPREAD)

# LLRs times these give the log-likelihood of each byte.
_WORD_SIGNS, _BYTE_SIGNS = (0.5 - bits.astype(np.float32) for bits in (_WORDS, _BYTES))
_HAS_BIT = np.vstack([1 - _BYTES.T, _BYTES.T]).astype(np.float32)  # is 0, then is 1, by byte


def encode(packed: bytes) -> Complex:
    """The header's cells (rows, data carriers)."""
    bits = np.unpackbits(np.frombuffer(packed, np.uint8))
    coded = _WORDS[np.packbits(bits[_ORDERS])].ravel()[_SPREAD]
    return modulate(coded.reshape(HEADER_ROWS, -1), Modulation.QPSK)


def decode(llr: Real) -> bytes | None:
    """The header with these LLRs, or None if no round gives one whose CRC matches."""
    heard = _WORD_SIGNS @ llr.ravel()[_GATHER].reshape(-1, _WORD_BITS).T  # (byte, word)
    told = np.zeros(_ORDERS.size, np.float32)  # of each bit of each word, by the other two
    for _ in range(_MAX_ROUNDS):
        score = heard + _BYTE_SIGNS @ told.reshape(-1, 8).T
        # The floor keeps the logarithm finite, and the products clear of slow subnormals.
        odds = _HAS_BIT @ np.exp(np.maximum(score - score.max(0), -60))
        learnt = np.log(odds[:8] / odds[8:]).T.ravel() - told
        belief = learnt[_PLACES].sum(0)
        packed = np.packbits(belief < 0).tobytes()
        if is_intact(packed):
            return packed
        told = np.clip(belief[_ORDERS].ravel() - learnt, -20, 20)
    return None
