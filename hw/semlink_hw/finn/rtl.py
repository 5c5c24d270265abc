"""Generating all of an encoder's RTL."""

from __future__ import annotations

from semlink.bundle import Bundle
from semlink.errors import SemlinkError
from semlink.fpga.parameters import regions, shape_of
from semlink_hw.finn.conversion import unit_sources
from semlink_hw.finn.encoder import Encoder
from semlink_hw.finn.folding import read_folds
from semlink_hw.finn.library import library_sources
from semlink_hw.finn.stitching import EncoderTop
from semlink_hw.synth import to_verilog


def generate(bundle: Bundle, top: str, hls_clock_mhz: float | None) -> dict[str, str]:
    """File name -> text, in compiling order."""
    encoder = Encoder.read(bundle.qonnx)
    if shape_of(encoder.network) != shape_of(bundle.encoder):
        raise SemlinkError(f"The two encoder files in {bundle.folder} differ. Export it again.")
    addresses, folds = regions(bundle), read_folds(bundle.manifest.folding)
    hls = hls_clock_mhz is not None
    stitched = to_verilog(EncoderTop(top, encoder.layers, folds, addresses, hls=hls), top)
    return {
        **library_sources(),
        **unit_sources(encoder, folds, top, hls_clock_mhz=hls_clock_mhz),
        # Amaranth's unnamed wires, such as `\$1`, would clash with those of Yosys's slang reader.
        f"{top}.v": stitched.replace("\\$", "\\_"),
    }
