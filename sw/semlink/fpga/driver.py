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
from semlink.fpga.known_answers import check_decoder, check_transmitter, code_for

if TYPE_CHECKING:
    from semlink.bundle import Bundle
    from semlink.polar import PolarCode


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
        """Raise an error unless each core gives the reference's answer."""
        check_decoder(self, self._bundle)
        if self._bundle:
            check_transmitter(self, self._bundle)

    def exercise_dmas(self) -> str:
        """Move blank data through each DMA, a full buffer through one, whatever comes out."""
        code = code_for(self._bundle)
        frames = self.decoder.frames_per_chunk(code)
        self.decode(np.zeros((frames, code.n), np.int8), code)
        if self._bundle:
            self.encode(np.zeros((1, *self._bundle.manifest.tile_shape), np.uint8))
        return f"every transfer ended with TLAST at its length; the longest held {frames} frames"

    def close(self) -> None:
        self._resources.close()


def open_board(bundle: Bundle | None, archive: Archive | None = None) -> OverlayFpga:
    """This board's FPGA, programmed for `bundle` and tested."""
    with ExitStack() as unless_it_passes:
        fpga = unless_it_passes.enter_context(closing(program_board(bundle, archive)))
        fpga.self_test()
        unless_it_passes.pop_all()
    return fpga


def program_board(bundle: Bundle | None, archive: Archive | None = None) -> OverlayFpga:
    """This board's FPGA, programmed but not tested. One program holds it at a time."""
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
    return OverlayFpga("board", device, archive, bundle, resources)
