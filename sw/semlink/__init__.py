"""Semantic image communication with an FPGA and a software-defined radio in the loop."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from semlink.errors import SemlinkError

if TYPE_CHECKING:
    from semlink.bundle import Bundle
    from semlink.link import Link
    from semlink.studies.sweeping import sweep

__all__ = ["Bundle", "Link", "SemlinkError", "sweep"]
_HOMES = {"Bundle": "semlink.bundle", "Link": "semlink.link", "sweep": "semlink.studies.sweeping"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `semlink --help` does not wait for NumPy.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'semlink' has no attribute '{name}'")
