"""Tests that put noise through an FPGA, and demand the integer reference's answer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.fpga.model import ModelFpga
from semlink.polar import LLR_LIMIT, PolarCode, gaussian_approximation

if TYPE_CHECKING:
    from semlink.bundle import Bundle
    from semlink.fpga.seam import Fpga

FRAMES, TILES = 4, 3


def code_for(bundle: Bundle | None) -> PolarCode:
    """The bundle's own code, or PC(2048,1600) where there is none."""
    framing = bundle.manifest.framing if bundle else None
    return framing.code if framing else PolarCode(gaussian_approximation(2048, 1600))


def check_decoder(fpga: Fpga, bundle: Bundle | None) -> None:
    code = code_for(bundle)
    llr = np.random.default_rng(0).integers(-LLR_LIMIT, LLR_LIMIT, (FRAMES, code.n), np.int8)
    _compare("polar decoder", fpga.decode(llr, code), code.decode(llr))


def check_transmitter(fpga: Fpga, bundle: Bundle) -> None:
    shape = (TILES, *bundle.manifest.tile_shape)
    tiles = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    _compare("transmit chain", fpga.encode(tiles), ModelFpga(bundle).encode(tiles))


def _compare(part: str, found: NDArray[Any], expected: NDArray[Any]) -> None:
    if wrong := np.count_nonzero(found != expected):
        raise SemlinkError(
            f"The {part} failed the known-answer test in {wrong} of {expected.size} values. "
            "Build the bitstream again with this semlink, and with a lower `--clock-mhz`."
        )
