"""The interface between the link and whatever does the FPGA's work."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from semlink.polar import PolarCode


class Fpga(Protocol):
    """One bundle's transmit chain, and a polar decoder for any code.

    Opened without a bundle, it only decodes. Every back end gives the same bits.
    """

    name: str

    def encode(self, tiles: NDArray[np.uint8]) -> NDArray[Any]:
        """Run the transmit chain on `(tiles, height, width, channels)` pixels.

        A digital bundle gives uint8 coded bits, `(frames, N)`. The payload of a last, partly
        filled frame is padded with zero bits. An analog bundle gives int16 latents, `(tiles, L)`.
        """

    def decode(self, llr: NDArray[np.int8], code: PolarCode) -> NDArray[np.uint8]:
        """Information bits `(frames, K)` from LLRs `(frames, N)` in steps of 0.5."""

    def report(self) -> dict[str, object]:
        """Cycles counted in the RTL so far, such as `decoder_cycles_per_frame`; else empty."""

    def close(self) -> None: ...
