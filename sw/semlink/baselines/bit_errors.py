"""Bit errors made on purpose, for sweeps over the bit error rate."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray


class BitCodec:
    """A codec that passes its payload through `corrupt`, after its channel decoder."""

    _errors: tuple[float, np.random.Generator] | None = None

    def with_bit_errors(self, ber: float, seed: int) -> Any:
        """This codec, with each payload bit flipped with the probability `ber`."""
        twin = copy(self)
        twin._errors = ber, np.random.default_rng(seed)
        return twin

    def corrupt(self, bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if self._errors is None:
            return bits
        ber, rng = self._errors
        return bits ^ (rng.random(bits.shape) < ber)
