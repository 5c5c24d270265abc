"""What an overlay takes of the xc7z020, as Yosys counts it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from semlink.fpga.design import TOP
from semlink_hw.overlay import overlay_sources
from semlink_hw.synth import synthesize

if TYPE_CHECKING:
    from semlink.bundle import Bundle

# A fifth of the part's logic and 10 of its block RAMs are left for AMD's DMAs and interconnect,
# and 4 ns of the clock's 10 for routing.
COUNTS = {"lut": 53_200 * 4 // 5, "ff": 106_400 * 4 // 5, "dsp": 220, "bram36": 130}
LIMITS = {**COUNTS, "cell_delay_ns": 6.0}


def utilisation(bundle: Bundle | None) -> dict[str, Any]:
    """Yosys's figures for the whole overlay, and under its name for each block.

    Each block is synthesised alone. The rest, `shell`, is synthesised around their netlists, so
    the overlay's delay includes the paths between blocks.
    """
    rest = overlay_sources(bundle)
    blocks = {}
    if bundle:
        from semlink_hw.finn import encoder_rtl

        rtl = encoder_rtl(bundle)
        blocks["encoder"] = synthesize(rtl.top, {name: rest.pop(name) for name in rtl.sources})
    for block in ("polar_encoder", "polar_decoder"):
        if f"{block}.v" in rest:
            blocks[block] = synthesize(block, {f"{block}.v": rest.pop(f"{block}.v")})
    whole = synthesize(TOP, rest, parts=list(blocks.values()))
    shell = {n: getattr(whole, n) - sum(getattr(b, n) for b in blocks.values()) for n in COUNTS}
    return {**whole.report(), **{name: b.report() for name, b in blocks.items()}, "shell": shell}


def excesses(figures: Mapping[str, Any]) -> list[str]:
    """Each of the overlay's figures that is past its limit, in words."""
    return [
        f"{name} is {figures[name]}, and the limit is {limit}"
        for name, limit in LIMITS.items()
        if figures[name] > limit
    ]
