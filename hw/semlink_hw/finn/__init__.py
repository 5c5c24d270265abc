"""From a Brevitas encoder to RTL, through FINN. `docs/encoder.md` describes the flow.

FINN and torch take seconds to import, so each function imports them only when it must.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from semlink.neural import Network
from semlink_hw.finn.costs import XC7Z020, Resources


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
