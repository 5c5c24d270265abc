"""Random changes to a training batch, `(count, channels, height, width)` from 0 to 1."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

Augmentation = Callable[[Tensor], Tensor]


def shifted(tiles: Tensor, reach: int = 2) -> Tensor:
    """Each quarter of the batch, moved by up to `reach` pixels."""
    height, width = tiles.shape[2:]
    parts = pad(tiles, [reach] * 4, "replicate").chunk(4)
    corners = torch.randint(2 * reach + 1, (len(parts), 2)).tolist()
    moved = [
        p[..., y : y + height, x : x + width] for p, (y, x) in zip(parts, corners, strict=True)
    ]
    return torch.cat(moved).contiguous(memory_format=torch.channels_last)


def mirrored(tiles: Tensor) -> Tensor:
    half = len(tiles) // 2
    return torch.cat([tiles[:half].flip(3), tiles[half:]])


def mirrored_and_shifted(tiles: Tensor) -> Tensor:
    return shifted(mirrored(tiles))


def like_large_photographs(tiles: Tensor) -> Tensor:
    """Mirror half of the tiles, and make a few smooth, dim, bright, vivid or flat.

    Small pictures are all detail, whereas a large one has tiles of plain sky, black, white and ink.
    """
    tiles = mirrored(tiles)
    count, size = len(tiles) // 16, tiles.shape[2]
    if count:
        crop = max(2, size >> int(torch.randint(5, ())))
        zoomed = interpolate(tiles[:count, :, :crop, :crop], tiles.shape[2:], mode="bicubic")
        contrast, brightness, tint = torch.rand(3, count, 1, 1, 1, device=tiles.device)
        mean = zoomed.mean((2, 3), keepdim=True)
        colour = mean - mean.mean(1, keepdim=True) + 0.1 * torch.randn_like(mean)
        muted = 1.3 * brightness - 0.15 + (3 * tint - 0.5).clamp(min=0) * colour
        flat = torch.where(torch.rand_like(tint) < 0.3, 1.8 * torch.rand_like(mean) - 0.4, muted)
        varied = flat + (1.5 * contrast - 0.3).clamp(min=0) * (zoomed - mean)
        tiles[:count] = (255 * varied.clamp(0, 1)).round() / 255
    return tiles
