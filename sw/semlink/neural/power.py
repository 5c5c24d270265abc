"""The transmit power of an analog model, defined once for training and for the link."""

from __future__ import annotations

from typing import Any


def normalise_power(latents: Any) -> Any:
    """Scale each row of `(tiles, latents)` so that its I/Q pairs have a mean power of 1.

    Takes a floating-point NumPy array or torch tensor. A row of zeros stays zero.
    """
    symbol_power = 2 * (latents * latents).mean(-1)[..., None]
    return latents / (symbol_power + 1e-12) ** 0.5
