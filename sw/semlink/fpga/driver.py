"""The overlay's driver. It is the same on a PYNQ-Z2 and on the virtual board."""

from __future__ import annotations

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from semlink.cache import cache_dir
from semlink.errors import SemlinkError
from semlink.fpga.archive import Archive
from semlink.fpga.host import find_device
from semlink.fpga.model import ModelFpga
from semlink.polar import LLR_LIMIT, PolarCode, gaussian_approximation

if TYPE_CHECKING:
    from semlink.bundle import Bundle


class OverlayFpga:
    """`semlink.fpga.seam.Fpga` on a `pynq.Device`, which it programs with `archive`.

    `resources` holds whatever else must be released when it is closed, or if it fails to open.
    """

    def __init__(
        self, name: str, device: Any, archive: Archive, bundle: Bundle | None, resources: ExitStack
    ) -> None:
        self.name, self.archive, self._bundle = name, archive, bundle
        with resources:
            # These import pynq, whose absence `find_device` explains better.
            from semlink.fpga.chains import Decoder, Transmitter
            from semlink.fpga.loader import load_overlay

            archive.check(bundle)
            self.overlay, self.clock_mhz = load_overlay(archive, device)
            self.decoder = Decoder(self.overlay)
            resources.enter_context(closing(self.decoder.driver))
            self.transmitter = Transmitter(self.overlay, bundle) if bundle else None
            if self.transmitter:
                resources.enter_context(closing(self.transmitter.driver))
            self._resources = resources.pop_all()

    def encode(self, tiles: NDArray[np.uint8]) -> NDArray[Any]:
        if self.transmitter is None:
            raise SemlinkError("This FPGA was opened without a bundle, so it only decodes.")
        return self.transmitter.encode(tiles)

    def decode(self, llr: NDArray[np.int8], code: PolarCode) -> NDArray[np.uint8]:
        return self.decoder.decode(llr, code)

    def report(self) -> dict[str, object]:
        return {**(self.transmitter.report() if self.transmitter else {}), **self.decoder.report()}

    def self_test(self) -> None:
        """Put noise through each core, and demand the integer reference's answer."""
        model, random = ModelFpga(self._bundle), np.random.default_rng(0)
        framing = self._bundle.manifest.framing if self._bundle else None
        code = framing.code if framing else PolarCode(gaussian_approximation(2048, 1600))
        llr = random.integers(-LLR_LIMIT, LLR_LIMIT, (4, code.n), np.int8)
        passed = {"polar decoder": np.array_equal(self.decode(llr, code), model.decode(llr, code))}
        if self._bundle:
            tiles = random.integers(0, 256, (3, *self._bundle.manifest.tile_shape), np.uint8)
            passed["transmit chain"] = np.array_equal(self.encode(tiles), model.encode(tiles))
        if wrong := [part for part, right in passed.items() if not right]:
            raise SemlinkError(
                f"The {' and the '.join(wrong)} of {self.archive.path} failed the known-answer "
                "test. Build it again with this semlink, and with a lower `--clock-mhz`."
            )

    def close(self) -> None:
        self._resources.close()


def open_board(bundle: Bundle | None, archive: Archive | None = None) -> OverlayFpga:
    """Program this board's FPGA for `bundle`, and test it. One program holds it at a time."""
    device = find_device()
    archive = archive or Archive.find(bundle)
    if archive.manifest.virtual:
        raise SemlinkError(f"{archive.path} is for the virtual board. Use `--fpga sim`.")
    resources = ExitStack()
    try:
        resources.enter_context(FileLock(cache_dir("board") / "fpga.lock", timeout=0))
    except Timeout:
        raise SemlinkError(
            "The FPGA is in use, by `semlink serve` or by a link that is still open in some "
            "notebook. Close that first."
        ) from None
    with ExitStack() as unless_tested:
        fpga = OverlayFpga("board", device, archive, bundle, resources)
        unless_tested.callback(fpga.close)
        fpga.self_test()
        unless_tested.pop_all()
    return fpga
