"""Sums from which a point's means and confidence intervals follow, in memory that does not grow.

Pictures that share a frame or a burst fail together, so they are no independent samples. The
intervals treat each such *group* as one sample.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semlink import metrics
from semlink.scores import Scores
from semlink.studies.intervals import Z_95, proportion_interval
from semlink.traffic import Traffic

Tally = dict[str, float]  # every entry can be added to that of another run
Interval = tuple[float, float]
METRICS = ("psnr_db", "ssim", "accuracy")
_STUDENT_95 = (12.706, 4.303, 3.182, 2.776, 2.571)  # for 1 to 5 degrees of freedom


def count(scores: Scores, groups: NDArray[np.integer[Any]], traffic: Traffic) -> Tally:
    """The tally of one run. `groups` numbers each picture's group."""
    heard = 0 if traffic.snr_db_measured is None else traffic.bursts - traffic.bursts_lost
    tally = {
        "images": len(groups),
        "squared_error": scores.squared_error.sum(),
        "values": scores.values.sum(),
        "symbols": traffic.symbols,
        "frames": traffic.frames,
        "frames_lost": traffic.frames_lost,
        "bursts_heard": heard,
        "snr": heard * 10 ** ((traffic.snr_db_measured or 0) / 10),
    }
    for metric, values in zip(METRICS, (scores.psnr_db, scores.ssim, scores.correct), strict=True):
        known = ~np.isnan(values)
        sums, sizes = np.bincount(groups[known], values[known]), np.bincount(groups[known])
        moments = {"g": sizes > 0, "n": sizes, "s": sums}
        moments |= {"nn": sizes**2.0, "ns": sizes * sums, "ss": sums**2}
        tally |= {f"{metric}.{name}": terms.sum() for name, terms in moments.items()}
    return {key: float(value) for key, value in tally.items()}


def summarise(tallies: Sequence[Tally], detects_errors: bool) -> dict[str, Any]:
    """A point's figures. They do not depend on the order of `tallies`."""
    total = {key: math.fsum(tally[key] for tally in tallies) for key in tallies[0]}
    figures: dict[str, Any] = {"images": int(total["images"])}
    for metric in METRICS:
        mean, (low, high) = _estimate(total, metric)
        figures |= {metric: mean, f"{metric}_low": low, f"{metric}_high": high}
    heard = total["bursts_heard"]
    return figures | {
        "psnr_pooled_db": float(metrics.psnr_db(total["squared_error"] / total["values"])),
        "symbols_per_image": total["symbols"] / total["images"],
        "frames": int(total["frames"]),
        "frames_lost": int(total["frames_lost"]) if detects_errors else None,
        "snr_db_measured": 10 * math.log10(total["snr"] / heard) if heard else None,
    }


def _estimate(total: Tally, metric: str) -> tuple[float | None, Interval | tuple[None, None]]:
    groups, n, s, nn, ns, ss = (total[f"{metric}.{m}"] for m in ("g", "n", "s", "nn", "ns", "ss"))
    if groups < 2:
        return s / n if n else None, (None, None)
    mean = s / n
    variance = max(ss - 2 * mean * ns + mean**2 * nn, 0) / n**2 * groups / (groups - 1)
    spread = _student(int(groups) - 1) * math.sqrt(variance)
    if metric != "accuracy":
        return mean, (mean - spread, mean + spread)
    trials = min(mean * (1 - mean) * (Z_95 / spread) ** 2, n) if spread else groups
    return mean, proportion_interval(mean * trials, trials)


def _student(degrees: int) -> float:
    """The 97.5% point of Student's t, within 0.3%."""
    if degrees <= len(_STUDENT_95):
        return _STUDENT_95[degrees - 1]
    return Z_95 + 2.372 / degrees + 3.2 / degrees**2
