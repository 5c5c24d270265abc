"""The live demo: one engine and one page, in a browser tab or in a notebook.

page <-> server or widget <-> audience <-> engine -> rig -> two links on one radio
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from semlink.errors import SemlinkError

if TYPE_CHECKING:
    from semlink.live.widget import Dashboard

__all__ = ["Dashboard"]


def __getattr__(name: str) -> Any:
    # Imported on first use, since only a notebook needs its packages.
    if name != "Dashboard":
        raise AttributeError(f"module 'semlink.live' has no attribute '{name}'")
    try:
        from semlink.live.widget import Dashboard
    except ModuleNotFoundError as error:
        raise SemlinkError(
            f"The widget needs the package '{error.name}'. Run `pip install anywidget`, "
            "and then restart Jupyter."
        ) from error
    return Dashboard
