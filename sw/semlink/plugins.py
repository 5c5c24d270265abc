"""Back ends that the other packages offer through entry points."""

from __future__ import annotations

from importlib.metadata import entry_points
from typing import Any

from semlink.errors import SemlinkError


def load_plugin(group: str, name: str) -> Any:
    """What is registered as `name` under `semlink.<group>`, or None."""
    for entry in entry_points(group=f"semlink.{group}", name=name):
        try:
            return entry.load()
        except ModuleNotFoundError as error:
            raise missing_package(error, f"--{group} {name}") from error
    return None


def missing_package(error: ModuleNotFoundError, needed_by: str) -> SemlinkError:
    """The message for a feature that the plain install leaves out."""
    return SemlinkError(
        f"{needed_by} needs the package '{error.name}', which is not installed. "
        "Run `semlink setup` to add the FPGA, radio and training tools."
    )
