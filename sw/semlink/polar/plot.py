"""The picture of an error-rate curve."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from semlink.polar.curve import Point
from semlink.studies.style import saved_figure


def plot_curve(points: Sequence[Point], title: str, path: Path) -> None:
    """Draw FER and BER with their 95% intervals; a point with no error shows as an upper bound."""
    counted = [point for point in points if point.frame_errors]
    bounds = [(p.ebn0_db, p.fer_interval[1]) for p in points if not p.frame_errors]
    curves = {
        "Frames (FER)": [(p.ebn0_db, p.fer, *p.fer_interval) for p in counted],
        "Bits (BER)": [(p.ebn0_db, p.ber, *p.ber_interval) for p in counted],
    }
    with saved_figure(path) as figure:
        axes = figure.subplots()
        for label, rows in curves.items():
            if rows:
                ebn0_db, rate, low, high = zip(*sorted(rows), strict=True)
                (line,) = axes.plot(ebn0_db, rate, label=label)
                axes.fill_between(ebn0_db, low, high, color=line.get_color(), alpha=0.2, lw=0)
                axes.vlines(ebn0_db, low, high, color=line.get_color())
        if bounds:
            label = "No errors: upper bound"
            axes.plot(*zip(*bounds, strict=True), "v", color="grey", label=label)
        axes.set(title=title, xlabel="Eb/N0 (dB)", ylabel="Error rate, with 95% interval")
        axes.set_yscale("log")
        axes.legend()
