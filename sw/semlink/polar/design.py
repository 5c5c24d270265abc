"""A recipe for the code at each point of a curve."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from semlink.errors import SemlinkError
from semlink.polar.code import PolarCode
from semlink.polar.construction import gaussian_approximation, nr_5g
from semlink.polar.files import read_mask

MAIN_LENGTH, MAIN_PAYLOAD_BITS = 2048, 1600


@dataclass(frozen=True)
class Design:
    """The options of `semlink polar curve` that choose the code; by default, the main code.

    `construction` is `ga` for the Gaussian approximation at `design_ebn0_db`, `ga-each` for the
    same at each point's own Eb/N0, or `5g`. A `mask` file replaces it and gives both sizes.
    """

    length: int | None = None
    payload_bits: int | None = None
    crc_bits: int = 0
    construction: str = "ga"
    design_ebn0_db: float = 2.5
    mask: Path | None = None
    systematic: bool = False

    def code(self, ebn0_db: float) -> PolarCode:
        if self.mask:
            return self._own_code(self.mask)
        n, payload = self.length or MAIN_LENGTH, self.payload_bits or MAIN_PAYLOAD_BITS
        k = payload + self.crc_bits
        if self.construction == "5g":
            return PolarCode(nr_5g(n, k), self.systematic)
        design_db = ebn0_db if self.construction == "ga-each" else self.design_ebn0_db
        frozen = gaussian_approximation(n, k, design_db, payload_bits=payload)
        return PolarCode(frozen, self.systematic)

    def describe(self) -> dict[str, object]:
        """The settings that apply, for a report."""
        code = self.code(self.design_ebn0_db)
        construction = "mask" if self.mask else self.construction
        return {
            "n": code.n,
            "payload_bits": code.k - self.crc_bits,
            "crc_bits": self.crc_bits,
            "construction": construction,
            "design_ebn0_db": self.design_ebn0_db if construction == "ga" else None,
            "mask": "".join(map(str, code.frozen.astype(int))) if self.mask else None,
            "systematic": self.systematic,
        }

    def _own_code(self, mask: Path) -> PolarCode:
        if self.construction != "ga":
            raise SemlinkError("Give either --mask or --construction.")
        code = PolarCode(read_mask(mask), self.systematic)
        payload = code.k - self.crc_bits
        if self.length not in (None, code.n) or self.payload_bits not in (None, payload):
            raise SemlinkError(
                f"{mask} has {code.n} bits and leaves {payload} for the payload, which -n or -k "
                "contradicts. Leave them out."
            )
        return code
