"""Curves with their confidence intervals."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import PercentFormatter

from semlink.baselines import Spec, is_baseline
from semlink.studies.style import COLOURS, MARKERS, saved_figure

if TYPE_CHECKING:
    from semlink.studies.curves import Curves

LABELS = {
    "snr_db": "SNR, Es/N0 (dB)",
    "snr_db_measured": "Measured Es/N0 (dB)",
    "ebn0_db": "Eb/N0 (dB)",
    "tx_gain_db": "Transmit gain (dB)",
    "ber": "Bit error rate",
    "psnr_db": "PSNR (dB)",
    "ssim": "SSIM",
    "accuracy": "Accuracy",
}
Look = Mapping[str, Any]  # keywords of `Axes.plot`


def plot(
    curves: Curves,
    metric: str,
    path: Path,
    title: str | None = None,
    looks: Mapping[str, Look] | None = None,
) -> None:
    """Write one metric's plot, in the format that the suffix names."""
    with saved_figure(path) as figure:
        axes = figure.subplots()
        draw(axes, curves, metric, looks)
        axes.set_title(title or _as_text(_conditions(curves)))


def draw(axes: Axes, curves: Curves, metric: str, looks: Mapping[str, Look] | None = None) -> None:
    """A line in a shaded 95% band for each model, or for those that `looks` styles."""
    against, lines = curves.about["plotted_against"], []
    for model, look in (looks or default_looks(curves)).items():
        keys = against, metric, f"{metric}_low", f"{metric}_high"
        rows = np.array([[point[key] for key in keys] for point in curves.of(model)], float)
        rows = rows[~np.isnan(rows[:, :2]).any(axis=1)]
        if len(rows):
            x, mean, low, high = rows[rows[:, 0].argsort()].T
            lines += axes.plot(x, mean, **look)
            axes.fill_between(x, low, high, color=look["color"], alpha=0.15, linewidth=0)
            if len(rows) == 1:
                axes.vlines(x, low, high, color=look["color"])
    axes.set(xlabel=LABELS[against], ylabel=LABELS[metric])
    for axis, quantity in (axes.xaxis, against), (axes.yaxis, metric):
        if quantity in ("ber", "accuracy"):
            axis.set_major_formatter(PercentFormatter(1))
    axes.legend(lines, [str(line.get_label()) for line in lines], fontsize="small")


def default_looks(curves: Curves) -> dict[str, Look]:
    """Models have solid lines, baselines dashed ones, and bounds dotted ones."""
    looks: dict[str, Look] = {}
    budgets = {point["model"]: point["symbols_per_image"] for point in curves.points}
    unequal = len(set(budgets.values())) > 1
    markers = cycle([*MARKERS, "*"])  # one more than the colours, so that no pair repeats
    for model, colour, marker in zip(curves.about["models"], cycle(COLOURS), markers):
        line = "-"
        if is_baseline(model):
            line = ":" if Spec.parse(model).kind.endswith("-capacity") else "--"
        label = _as_text(model) + (f" ({budgets[model]:g} symbols)" if unequal else "")
        looks[model] = {"label": label, "color": colour, "marker": marker, "ls": line}
    return looks


def _conditions(curves: Curves) -> str:
    """The default title. It leaves out a name that the font would draw as boxes."""
    about, images = curves.about, max(point["images"] for point in curves.points)
    name = Path(about["inputs"][0]).name if len(about["inputs"]) == 1 else ""
    glyphs = get_font(findfont(FontProperties())).get_charmap()
    source = f" of {name}" if name and all(ord(c) in glyphs for c in name) else ""
    radio = f", radio {about['radio']}" if about["radio"] else ""
    return f"{images:,} picture{'s' * (images > 1)}{source}{radio}"


def _as_text(text: str) -> str:
    """Matplotlib would take what stands between dollar signs for a formula."""
    return text.encode(errors="replace").decode().replace("$", r"\$")
