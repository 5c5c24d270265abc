"""CRC-aided successive-cancellation list decoding."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.errors import SemlinkError
from semlink.polar.code import PolarCode
from semlink.polar.crc import Crc

LIST_SIZES = (1, 2, 4, 8, 16, 32)
LIST_LLR_STEP = 0.25  # for float input; eight bits then reach +-31


@dataclass(frozen=True)
class ListDecoder:
    """Keeps the `size` likeliest paths, and picks the likeliest that passes the `crc`.

    The code's information bits are a payload followed by its CRC: `crc.append(payload)`.
    An `adaptive` decoder starts with one path and doubles the list for the frames that fail.
    """

    code: PolarCode
    size: int = 8
    crc: Crc | None = None
    adaptive: bool = False

    def __post_init__(self) -> None:
        if self.size not in LIST_SIZES:
            raise SemlinkError(f"The list size must be one of {LIST_SIZES}, not {self.size}.")
        if self.crc is None and self.adaptive:
            raise SemlinkError("Adaptive list decoding needs a CRC to tell which frames failed.")
        if self.crc and self.crc.width >= self.code.k:
            raise SemlinkError(
                f"A {self.crc.width}-bit CRC leaves no payload in {self.code.k} information bits."
            )
        if not find_spec("numba"):
            raise SemlinkError("List decoding needs numba. Run `pip install numba`.")

    def decode(self, llr: ArrayLike, *, threads: int | None = None) -> NDArray[np.uint8]:
        """Information bits `(frames, K)`, CRC included, from LLRs as `PolarCode.decode` takes them.

        Where no path passes the CRC, the likeliest is returned, and `crc.check` fails on it.
        """
        from semlink.polar.kernels import lanes, scl

        steps = lanes.as_steps(self.code.check_llr(llr), LIST_LLR_STEP)
        size = 1 if self.adaptive else self.size
        bits, passed = scl.decode(self.code, self.crc, steps, size, threads)
        while size < self.size and not passed.all():
            size, failed = 2 * size, ~passed
            bits[failed], passed[failed] = scl.decode(
                self.code, self.crc, steps[failed], size, threads
            )
        return bits
