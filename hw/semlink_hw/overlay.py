"""The overlay's RTL. Without a bundle it only decodes.

The generators are slow to import and to run, so their output is cached under a hash of their own
source files, and nothing here imports them until it must.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from semlink.cache import cached_build, content_key
from semlink.files import atomic_path
from semlink.fpga.archive import OverlayManifest, overlay_shape
from semlink.fpga.design import CLOCK, RECEIVE, RESET, TOP, Core
from semlink.progress import announce

if TYPE_CHECKING:
    from semlink.bundle import Bundle

Sources = dict[str, str]  # file names and their text, in compiling order

GENERATORS = {
    "semlink": ("fpga/design.py", "fpga/registers.py", "polar/*.py"),
    "semlink_hw": ("cores/*.py", "polar/*.py", "synth.py"),
}


def core_sources(core: Core, bundle: Bundle | None) -> Sources:
    """The files of `core.module`, which are the same for all bundles of one shape."""
    if core is RECEIVE:
        return _cached("receive", _receive_verilog)
    from semlink_hw.finn import encoder_rtl

    assert bundle
    chain = _cached(f"transmit {overlay_shape(bundle):08x}", lambda: _transmit_verilog(bundle))
    return {**encoder_rtl(bundle).sources, **chain}


def overlay_sources(bundle: Bundle | None) -> Sources:
    """Every file of the top, `semlink.fpga.design.TOP`."""
    cores = OverlayManifest.of(bundle).cores
    sources = {name: text for core in cores for name, text in core_sources(core, bundle).items()}
    return {**sources, f"{TOP}.v": top_verilog(cores)}


def top_verilog(cores: tuple[Core, ...]) -> str:
    """The top is wires alone, and plain Verilog, as a module in Vivado's block design must be."""
    buses = ":".join(core.bus(prefix) for core in cores for prefix in core.pins())
    associations = f"ASSOCIATED_BUSIF {buses}, ASSOCIATED_RESET {RESET}"
    ports = [
        f'(* X_INTERFACE_INFO = "xilinx.com:signal:clock:1.0 {CLOCK} CLK" *)\n'
        f'  (* X_INTERFACE_PARAMETER = "{associations}" *)\n  input wire {CLOCK}',
        f'(* X_INTERFACE_INFO = "xilinx.com:signal:reset:1.0 {RESET} RST" *)\n'
        f'  (* X_INTERFACE_PARAMETER = "POLARITY ACTIVE_LOW" *)\n  input wire {RESET}',
    ]
    instances = ""
    for core in cores:
        connections = [f".{CLOCK}({CLOCK})", f".{RESET}({RESET})"]
        for prefix, pins in core.pins().items():
            for pin, (direction, width) in pins.items():
                vector = f"[{width - 1}:0] " if width > 1 else ""
                ports.append(f"{direction} wire {vector}{core.bus(prefix)}_{pin}")
                connections.append(f".{prefix}_{pin}({core.bus(prefix)}_{pin})")
        instances += (
            f"  {core.module} {core.name} (\n    " + ",\n    ".join(connections) + "\n  );\n"
        )
    return f"module {TOP} (\n  " + ",\n  ".join(ports) + f"\n);\n{instances}endmodule\n"


def write_rtl(bundle: Bundle | None, folder: Path) -> None:
    """Write the overlay's files into `folder`, and list them in compiling order in `files.f`."""
    sources = overlay_sources(bundle)
    for name, text in {**sources, "files.f": "".join(f"{name}\n" for name in sources)}.items():
        with atomic_path(folder / name) as scratch:
            scratch.write_text(text)


def _cached(what: str, generate: Callable[[], Sources]) -> Sources:
    def build(folder: Path) -> None:
        announce(f"Generating the {what.split()[0]} core's Verilog")
        (folder / "sources.json").write_text(json.dumps(generate()))

    inputs = [
        path
        for package, patterns in GENERATORS.items()
        for pattern in patterns
        for path in sorted(Path(str(files(package))).glob(pattern))
    ]
    folder = cached_build("cores", content_key(what, version("amaranth"), *inputs), build)
    return json.loads((folder / "sources.json").read_text())


def _receive_verilog() -> Sources:
    from semlink_hw.cores.receive import receive_verilog

    return receive_verilog()


def _transmit_verilog(bundle: Bundle) -> Sources:
    from semlink_hw.cores.transmit import transmit_verilog

    return transmit_verilog(bundle.manifest, overlay_shape(bundle))
