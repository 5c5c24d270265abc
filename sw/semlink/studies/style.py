"""The look that all of semlink's plots share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from semlink.files import atomic_path

# Okabe and Ito's colours, which colour-blind readers can tell apart; the markers serve in print.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = ["o", "s", "^", "D", "v", "P", "X"]

STYLE = {
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS, marker=MARKERS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "errorbar.capsize": 2.5,
    "figure.constrained_layout.use": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "savefig.dpi": 150,
}


@contextmanager
def saved_figure(path: Path, size_inches: tuple[float, float] = (6.4, 4.4)) -> Iterator[Figure]:
    """A figure in this style, written to `path` when the block ends. It needs no display."""
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=size_inches)
        yield figure
        with atomic_path(path) as scratch:
            figure.savefig(scratch)
