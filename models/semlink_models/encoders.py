"""The encoders that ship. Each takes `(batch, channels, height, width)` from 0 to 1.

The widths are chosen so that whole foldings meet the cycle targets in an xc7z020.
"""

from __future__ import annotations

from torch import nn

from semlink_models.layers import DigitalLatents, Residual, conv, dense, pixels, relu, signed


def digits(latents: int, bits: int) -> nn.Module:
    return nn.Sequential(
        pixels(),
        *(conv(1, 24, stride=2), relu(4)),
        *(conv(24, 48, stride=2), relu(4)),
        *(conv(48, 96, stride=2), relu(4)),
        nn.Flatten(),
        *(dense(96 * 4 * 4, 192), relu(6)),
        *(dense(192, latents), DigitalLatents(bits)),
    )


def digits_paper(latents: int, bits: int) -> nn.Module:
    return nn.Sequential(
        pixels(),
        *(conv(1, 32), relu(4), nn.MaxPool2d(2)),
        *(conv(32, 64), relu(4), nn.MaxPool2d(2)),
        nn.Flatten(),
        *(dense(64 * 7 * 7, latents), DigitalLatents(bits)),
    )


def photo(channels: int, last: nn.Module) -> nn.Module:
    """32x32 pixels -> `channels` latents at each of 8x8 places, quantised by `last`."""
    return nn.Sequential(
        pixels(),
        *(conv(3, 32, kernel=4, stride=2), relu(7)),
        *(conv(32, 64, kernel=4, stride=2), relu(7)),
        *(conv(64, 64), relu(7)),
        *(conv(64, 64), relu(7)),
        *(conv(64, 64), relu(7)),
        *(conv(64, channels), last),
    )


def photo_paper(channels: int, bits: int) -> nn.Module:
    """Four 3x3 convolutions, with a shortcut round the narrow middle two, at full size."""
    return nn.Sequential(
        pixels(),
        conv(3, 16),
        Residual(conv(16, 8), relu(7), conv(8, 16), bits=7),
        relu(7),
        *(conv(16, channels), signed(bits)),
    )
