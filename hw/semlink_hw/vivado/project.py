"""Writing the Vivado project folder. It refers to nothing outside itself."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.fpga import archive, design
from semlink_hw.overlay import Sources, overlay_sources

if TYPE_CHECKING:
    from semlink.bundle import Bundle

SCRIPT = "build.tcl"
PLL_MHZ = 1000  # what the PYNQ-Z2 divides to make the fabric's clock
CLOCK_RANGE_MHZ = (10, 250)


@dataclass(frozen=True)
class Project:
    folder: Path
    archive: Path  # what `SCRIPT` makes
    clock_mhz: float


def write_project(
    bundle: Bundle | None, folder: Path, *, clock_mhz: float = design.CLOCK_MHZ, flow: str = "rtl"
) -> Project:
    """`flow` is `rtl`, or `hls` for Vitis. The clock is the fastest at or below `clock_mhz`."""
    lowest, highest = CLOCK_RANGE_MHZ
    if not lowest <= clock_mhz <= highest:
        raise SemlinkError(f"The clock must lie between {lowest} and {highest} MHz.")
    # The margin lets a clock that was rounded for printing, such as 83.33, name its divisor.
    clock_mhz = round(PLL_MHZ / math.ceil(PLL_MHZ / clock_mhz - 0.01), 3)
    manifest = archive.OverlayManifest.of(bundle, clock_mhz=clock_mhz)
    name = re.sub(r"[^\w-]", "_", manifest.model or "polar-only", flags=re.ASCII)
    archive_name = f"{name}-{flow}-{clock_mhz:.0f}mhz.zip"

    sources, kernels = overlay_sources(bundle), Sources()
    if flow == "hls":
        sources, kernels = _with_hls(sources, bundle, clock_mhz)
    settings = {
        "part": design.PART,
        "top": design.TOP,
        "instance": design.INSTANCE,
        "clock_pin": design.CLOCK,
        "reset_pin": design.RESET,
        "clock_mhz": clock_mhz,
        "pll_mhz": PLL_MHZ,
        "memory_bits": design.STREAM_BITS,
        "dma_vlnv": design.DMA_VLNV,
        "dma_parameters": design.DMA_PARAMETERS,
        "streams": [(c.dma, c.bus("s_axis"), c.bus("m_axis")) for c in manifest.cores],
        "segments": [segment for core in manifest.cores for segment in core.segments()],
        "sources": list(sources),
        "kernels": [name for name in kernels if name.endswith(".tcl")],
        "archive": archive_name,
        "members": (archive.MANIFEST, archive.BITSTREAM, archive.HANDOFF),
    }
    files = {
        **{script.name: script.read_text() for script in Path(__file__).parent.glob("*.tcl")},
        "settings.tcl": "".join(f"set {key} {_tcl(value)}\n" for key, value in settings.items()),
        archive.MANIFEST: manifest.to_json(),
        **{f"rtl/{name}": text for name, text in sources.items()},
        **{f"hls/{name}": text for name, text in kernels.items()},
    }
    for path, text in files.items():
        with atomic_path(folder / path) as scratch:
            scratch.write_text(text)
    return Project(folder, folder / archive_name, clock_mhz)


def _with_hls(sources: Sources, bundle: Bundle | None, clock_mhz: float) -> tuple[Sources, Sources]:
    """The sources with gaps where Vitis's modules go, and the C++ and Tcl that make those."""
    from semlink_hw.finn import encoder_rtl
    from semlink_hw.polar import PolarDecoder
    from semlink_hw.polar.hls import HlsCore, kernel_sources
    from semlink_hw.synth import to_verilog

    sources = {**sources, "polar_decoder.v": to_verilog(PolarDecoder(HlsCore()), "polar_decoder")}
    kernels = kernel_sources(clock_mhz=clock_mhz)
    if bundle is None:
        return sources, kernels
    replaced, encoder = encoder_rtl(bundle).sources, encoder_rtl(bundle, hls_clock_mhz=clock_mhz)
    rest = {name: text for name, text in sources.items() if name not in replaced}
    return {**encoder.sources, **rest}, {**encoder.kernels, **kernels}


def _tcl(value: object) -> str:
    """A number, a plain word, or a nested list or dictionary of those, in Tcl's syntax."""
    if isinstance(value, Mapping):
        value = [part for pair in value.items() for part in pair]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return "{" + " ".join(map(_tcl, value)) + "}"
    return str(value)
