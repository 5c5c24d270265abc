"""From a Brevitas encoder to RTL, through FINN. `docs/encoder.md` describes the flow.

FINN and torch take seconds to import, so each function imports them only when it must.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from semlink.bundle import Bundle
from semlink.cache import cached_build, content_key
from semlink.fpga.parameters import shape_id
from semlink.neural import Network
from semlink.progress import announce
from semlink_hw.finn.costs import XC7Z020, Resources

TOP = "semlink_encoder"


@dataclass(frozen=True)
class EncoderRtl:
    """Verilog with no memory file. `stitching.EncoderTop` describes the ports."""

    top: str
    sources: dict[str, str]  # file name -> text, in compiling order
    kernels: dict[str, str]  # the HLS route's C++ and Tcl; empty on the RTL route


def streamline(qonnx: Path) -> Network:
    """The integer encoder: pixels `(tiles, H, W, C)` from 0 to 255 -> latents `(tiles, L)`."""
    from semlink_hw.finn.encoder import Encoder

    return Encoder.read(qonnx).network


def check(qonnx: Path) -> list[str]:
    """Each layer that cannot be compiled, with a way round; empty if the encoder compiles."""
    from semlink_hw.finn.streamlining import Uncompilable

    try:
        streamline(qonnx)
    except Uncompilable as error:
        return error.reasons
    return []


def fold(qonnx: Path, *, cycles: int | None = None, budget: Resources = XC7Z020) -> dict[str, Any]:
    """A manifest's `folding`, which depends on the encoder's shape alone.

    It is the fastest within `budget`, or the smallest that sustains `cycles` a tile.
    """
    from semlink_hw.finn.encoder import Encoder
    from semlink_hw.finn.folding import choose_folding

    return choose_folding(Encoder.read(qonnx).layers, cycles, budget)


def encoder_rtl(bundle: Bundle, *, hls_clock_mhz: float | None = None) -> EncoderRtl:
    """The RTL that serves every bundle with this one's `shape_id`, generated once.

    With `hls_clock_mhz`, the matrix-vector units come from FINN's HLS back end, behind the same
    ports. The sources are then complete once Vitis HLS has run each `.tcl` file among `kernels`.
    """

    def build(folder: Path) -> None:
        announce(f"Compiling the encoder of {bundle.manifest.name} with FINN")
        from semlink_hw.finn.rtl import generate

        (folder / "files.json").write_text(json.dumps(generate(bundle, TOP, hls_clock_mhz)))

    flow = sorted(path for path in Path(__file__).parent.iterdir() if path.is_file())
    settings = [shape_id(bundle), hls_clock_mhz, version("finn-plus"), version("amaranth")]
    folder = cached_build("encoders", content_key(str(settings), *flow), build)
    files = json.loads((folder / "files.json").read_text())
    kernels = {name: files.pop(name) for name in list(files) if name.endswith((".cpp", ".tcl"))}
    return EncoderRtl(TOP, files, kernels)
