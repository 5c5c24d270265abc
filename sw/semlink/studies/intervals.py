"""95% confidence intervals, each as `(low, high)`."""

from __future__ import annotations

from math import sqrt

Z_95 = 1.959964


def proportion_interval(count: float, trials: float) -> tuple[float, float]:
    """Wilson's interval for `count` events in independent `trials`. It holds for no events too."""
    centre = count + Z_95**2 / 2
    spread = Z_95 * sqrt(count * (trials - count) / trials + Z_95**2 / 4)
    scale = trials + Z_95**2
    return (
        (centre - spread) / scale if count > 0 else 0.0,
        (centre + spread) / scale if count < trials else 1.0,
    )


def clustered_interval(total: int, squares: int, groups: int, size: int) -> tuple[float, float]:
    """The interval for a rate of events that come in bursts, such as a decoder's bit errors.

    Each of the independent `groups` holds `size` trials. `total` sums the groups' counts of
    events, and `squares` their squares. The interval is Wilson's, for the number of independent
    trials that would vary as much.
    """
    rate = total / (groups * size)
    variance = (squares * groups - total**2) / (groups * size) ** 2
    trials = groups * rate * (1 - rate) / variance if variance > 0 else groups
    return proportion_interval(rate * trials, trials)
