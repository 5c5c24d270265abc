"""The JSON object that says what a transmission achieved, and with what."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from semlink.files import atomic_path
from semlink.scores import Totals
from semlink.traffic import Traffic

FORMAT_VERSION = 1


def link_report(setup: Mapping[str, object], totals: Totals, traffic: Traffic) -> dict[str, Any]:
    images = totals.images
    figures = {"images": images, **totals.report(), "symbols_per_image": traffic.symbols / images}
    return versioned({**figures, **traffic.report(), **setup})


def versioned(report: Mapping[str, object]) -> dict[str, Any]:
    """The keys that apply, and the versions of semlink and of this format."""
    known = {key: value for key, value in report.items() if value is not None}
    return {**known, "semlink": _semlink_version(), "format_version": FORMAT_VERSION}


def write_report(report: Mapping[str, object], folder: Path) -> None:
    with atomic_path(folder / "report.json") as scratch:
        scratch.write_text(json.dumps(report, indent=2) + "\n")


@cache
def _semlink_version() -> str:
    return version("semlink")
