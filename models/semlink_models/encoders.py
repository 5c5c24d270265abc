"""The encoders that ship. Each takes `(batch, channels, height, width)` from 0 to 1.

The widths are chosen so that whole foldings meet the cycle targets in an xc7z020.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from torch import nn

from semlink_models import layers
from semlink_models.layers import DigitalLatents, Residual, balanced, pixels, relu, signed


@dataclass(frozen=True)
class Bits:
    latents: int
    activations: int
    weights: int = 4


def digits(latents: int, bits: Bits) -> nn.Module:
    conv, dense = partial(layers.conv, bits=bits.weights), partial(layers.dense, bits=bits.weights)
    return nn.Sequential(
        pixels(),
        *(conv(1, 24, stride=2), relu(bits.activations)),
        *(conv(24, 48, stride=2), relu(bits.activations)),
        *(conv(48, 96, stride=2), relu(bits.activations)),
        nn.Flatten(),
        # So few values would add noise to the latents if they were coarse, and cost little.
        *(dense(96 * 4 * 4, 192), relu(max(6, bits.activations))),
        *(dense(192, latents), DigitalLatents(bits.latents)),
    )


def digits_paper(latents: int, bits: Bits) -> nn.Module:
    conv, dense = partial(layers.conv, bits=bits.weights), partial(layers.dense, bits=bits.weights)
    return nn.Sequential(
        pixels(),
        *(conv(1, 32), relu(bits.activations), nn.MaxPool2d(2)),
        *(conv(32, 64), relu(bits.activations), nn.MaxPool2d(2)),
        nn.Flatten(),
        *(dense(64 * 7 * 7, latents), DigitalLatents(bits.latents, gain=1 / 64)),
    )


def photo(channels: int, bits: Bits, *, digital: bool = False) -> nn.Module:
    """32x32 pixels -> `channels` latents at each of 8x8 places."""
    conv = partial(layers.conv, bits=bits.weights)
    # With finer weights in these too, the encoder would need 228 DSPs.
    halve = partial(layers.conv, kernel=4, stride=2, bits=min(4, bits.weights))
    return nn.Sequential(
        pixels(),
        *(balanced(halve(3, 32)), relu(bits.activations)),
        *(balanced(halve(32, 64)), relu(bits.activations)),
        *(balanced(conv(64, 64)), relu(bits.activations)),
        *(balanced(conv(64, 64)), relu(bits.activations)),
        *(balanced(conv(64, 64)), relu(bits.activations)),
        balanced(conv(64, channels)),
        DigitalLatents(bits.latents) if digital else signed(bits.latents),
    )


def photo_paper(channels: int, bits: Bits) -> nn.Module:
    """Four 3x3 convolutions at full size, with a shortcut round the narrow middle two."""
    conv = partial(layers.conv, bits=bits.weights)
    return nn.Sequential(
        pixels(),
        conv(3, 16),
        Residual(conv(16, 8), relu(bits.activations), conv(8, 16), bits=bits.activations),
        relu(bits.activations),
        *(conv(16, channels), signed(bits.latents)),
    )
