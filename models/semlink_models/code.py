"""The polar code of a digital model, chosen before the size of its latents is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from semlink.bundle import Framing
from semlink.errors import SemlinkError
from semlink.polar import gaussian_approximation

LENGTHS = (128, 256, 512, 1024, 2048)  # what the FPGA's decoder takes


@dataclass(frozen=True)
class Code:
    """A frame of `length` bits. The other fields are those of a bundle's `Framing`."""

    length: int = 2048
    tiles_per_frame: int = 10
    design_ebn0_db: float = 2.5
    systematic: bool = True
    crc_bits: int = 16
    modulation: str = "BPSK"
    decision_llr: float | None = 2.0

    def framing(self, bits_per_tile: int) -> Framing:
        payload = self.tiles_per_frame * bits_per_tile
        if self.length not in LENGTHS:
            raise SemlinkError(f"A code's length is one of {LENGTHS}, not {self.length}.")
        if not 0 < payload <= self.length - self.crc_bits:
            raise SemlinkError(
                f"{self.tiles_per_frame} tiles of {bits_per_tile} bits and a CRC of "
                f"{self.crc_bits} do not fit a frame of {self.length} bits. "
                "Use fewer latents, bits or tiles per frame."
            )
        frozen = gaussian_approximation(
            self.length, payload + self.crc_bits, self.design_ebn0_db, payload_bits=payload
        )
        return Framing(
            np.packbits(frozen).tobytes().hex(),
            self.tiles_per_frame,
            self.systematic,
            self.crc_bits,
            self.modulation,
            self.decision_llr,
        )
