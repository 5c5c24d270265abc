"""Putting an archive's bitstream into the FPGA."""

from __future__ import annotations

from xml.etree import ElementTree

import pynq
import pynq.lib.dma  # registers the driver that an overlay gives each DMA
from pynq.pl_server.global_state import clear_global_state

from semlink.errors import SemlinkError
from semlink.fpga.archive import Archive

CLOCK_TOLERANCE = 1e-3


def load_overlay(archive: Archive, device: pynq.Device) -> tuple[pynq.Overlay, float]:
    """Program the FPGA; returns the overlay and its clock in MHz, as read back."""
    bitstream = archive.unpack()
    _check_addresses(archive, bitstream.with_suffix(".hwh").read_bytes())
    clear_global_state()  # or pynq may reuse the metadata of an earlier design
    try:
        overlay = pynq.Overlay(str(bitstream), device=device)
    except (RuntimeError, OSError) as error:  # the second is how Linux refuses a bitstream
        raise SemlinkError(f"pynq cannot load {archive.path}: {error}") from error
    return overlay, _set_clock(archive)


def _check_addresses(archive: Archive, handoff: bytes) -> None:
    """Touching an address with nothing behind it hangs the board, so look before loading."""
    try:
        ranges = {
            (r.get("INSTANCE"), int(r.attrib["BASEVALUE"], 16), int(r.attrib["HIGHVALUE"], 16))
            for r in ElementTree.fromstring(handoff).iter("MEMRANGE")
        }
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise SemlinkError(f"The .hwh file in {archive.path} is damaged: {error}.") from error
    for core in archive.manifest.cores:
        for cell, bus, address, span in core.segments():
            if (cell, address, address + span - 1) not in ranges:
                raise SemlinkError(
                    f"The design in {archive.path} does not have {cell}/{bus} at {address:#x}. "
                    "Build it again with this semlink, and leave the addresses as they are."
                )


def _set_clock(archive: Archive) -> float:
    """pynq applies the design's divisors to the board's PLL, which may not be the one assumed."""
    built_mhz = archive.manifest.clock_mhz
    if abs(pynq.Clocks.fclk0_mhz / built_mhz - 1) > CLOCK_TOLERANCE:
        pynq.Clocks.fclk0_mhz = built_mhz
    clock_mhz = pynq.Clocks.fclk0_mhz
    if clock_mhz > built_mhz * (1 + CLOCK_TOLERANCE):
        raise SemlinkError(
            f"{archive.path} meets its timing at {built_mhz:g} MHz, and the nearest clock that "
            f"this board makes is {clock_mhz:g} MHz. Build it with `--clock-mhz {clock_mhz:g}`."
        )
    return clock_mhz
