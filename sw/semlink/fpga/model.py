"""The integer reference of the overlay, which the hardware must equal bit for bit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.frames import pack_frames

if TYPE_CHECKING:
    from semlink.bundle import Bundle
    from semlink.polar import PolarCode


class ModelFpga:
    name = "model"

    def __init__(self, bundle: Bundle | None) -> None:
        self._bundle = bundle

    def encode(self, tiles: NDArray[np.uint8]) -> NDArray[Any]:
        if self._bundle is None:
            raise SemlinkError("This FPGA was opened without a bundle, so it only decodes.")
        manifest = self._bundle.manifest
        latents = self._bundle.encoder(tiles).astype(np.int16)
        if manifest.framing is None:
            return latents
        bits = pack_frames(latents, manifest.latent_bits, manifest.framing)
        return manifest.framing.code.encode(bits)

    def decode(self, llr: NDArray[np.int8], code: PolarCode) -> NDArray[np.uint8]:
        return code.decode(llr)

    def report(self) -> dict[str, object]:
        return {}

    def close(self) -> None:
        pass
