"""The decoders that ship: `decoder(latents, side)` -> `(batch, channels, height, width)`.

`latents` has the shape of the encoder's output. `side` is what the receiver knows of their
quality: `snr_db` as `(batch, 1)` for an analog model, and each latent's variance for a digital one.
A decoder that has no use for `side` leaves the argument out.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import silu


def zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class GatedBlock(nn.Module):
    """A residual block whose features are scaled by the whole tile's mean.

    That lets it undo a tile's unknown transmit scale, and adapt to the noise.
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.value = nn.Conv2d(width, hidden, 3, padding=1)
        self.gate = nn.Conv2d(width, hidden, 3, padding=1)
        self.gain = zeroed(nn.Linear(width, hidden))
        self.mix = zeroed(nn.Conv2d(hidden, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        gain = 2 * torch.sigmoid(self.gain(x.mean((2, 3))))
        gated = self.value(x) * silu(self.gate(x))
        return x + self.mix(gated * gain[:, :, None, None])


class Digits(nn.Module):
    def __init__(self, latents: int) -> None:
        super().__init__()
        self.latents = nn.Linear(latents, 192)
        self.doubt = zeroed(nn.Linear(latents, 192, bias=False))
        self.draw = nn.Sequential(
            *(nn.Linear(192, 192), nn.SiLU()),
            *(nn.Linear(192, 32 * 7 * 7), nn.Unflatten(1, (32, 7, 7))),
            *(nn.Conv2d(32, 64, 1), GatedBlock(64, 48), GatedBlock(64, 48)),
            *(nn.Conv2d(64, 128, 1), nn.PixelShuffle(2), nn.ReLU()),
            *(nn.Conv2d(32, 4, 3, padding=1), nn.PixelShuffle(2)),
        )

    def forward(self, latents: Tensor, variance: Tensor) -> Tensor:
        return self.draw(silu(self.latents(4 * latents - 2) + self.doubt(16 * variance)))


def _photo_trunk() -> nn.Module:
    blocks = (GatedBlock(96, 64) for _ in range(4))
    return nn.Sequential(*blocks, zeroed(nn.Conv2d(96, 48, 3, padding=1)), nn.PixelShuffle(4))


class AnalogPhoto(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.snr = nn.Sequential(nn.Linear(1, 32), nn.SiLU())
        self.trust, self.hint = nn.Linear(32, channels), nn.Linear(32, 96)
        self.latents = nn.Conv2d(channels, 96, 3, padding=1)
        self.draw = _photo_trunk()

    def forward(self, latents: Tensor, snr_db: Tensor) -> Tensor:
        snr = self.snr(0.2 * snr_db - 2)
        trust = 2 * torch.sigmoid(self.trust(snr))[:, :, None, None]
        features = self.latents(latents * trust) + self.hint(snr)[:, :, None, None]
        return 0.125 * self.draw(features).float() + 0.5


class DigitalPhoto(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.latents = nn.Conv2d(channels, 96, 3, padding=1)
        self.doubt = zeroed(nn.Conv2d(channels, 96, 1, bias=False))
        self.draw = _photo_trunk()

    def forward(self, latents: Tensor, variance: Tensor) -> Tensor:
        features = self.latents(4 * latents - 2) + self.doubt(16 * variance)
        return 0.125 * self.draw(features).float() + 0.5


class DigitsPaper(nn.Module):
    """The paper's mirror of its encoder.

    Its "deconvolutions" have stride 1, which makes them plain convolutions.
    """

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.draw = nn.Sequential(
            *(nn.Linear(latents, 64 * 7 * 7), nn.ReLU(), nn.Unflatten(1, (64, 7, 7))),
            *(nn.Conv2d(64, 32, 3, padding=1), nn.ReLU(), nn.Upsample(scale_factor=2)),
            *(nn.Conv2d(32, 16, 3, padding=1), nn.ReLU(), nn.Upsample(scale_factor=2)),
            nn.Conv2d(16, 1, 3, padding=1),
        )

    def forward(self, latents: Tensor) -> Tensor:
        return torch.sigmoid(self.draw(4 * latents - 2).float() - 2)  # it starts out dark


class TransformerBlock(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        zeroed(self.attention.out_proj)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, hidden),
            nn.SiLU(),
            zeroed(nn.Linear(hidden, width)),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        normal = self.norm(tokens)
        # With `need_weights=False`, PyTorch picks a kernel that trains far slower on a CPU.
        tokens = tokens + self.attention(normal, normal, normal, average_attn_weights=False)[0]
        return tokens + self.mlp(tokens)


class PhotoPaper(nn.Module):
    """A vision transformer on 4x4 patches, then a denoising autoencoder with a learned shortcut."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(channels, 96, 4, stride=4)
        self.positions = nn.Parameter(0.02 * torch.randn(1, 64, 96))
        self.transformer = nn.Sequential(*(TransformerBlock(96, 2, 160) for _ in range(4)))
        self.unembed = nn.Sequential(nn.Conv2d(96, 48, 1), nn.PixelShuffle(4))
        self.shortcut = nn.Conv2d(3, 3, 1)
        self.denoise = nn.Sequential(
            *(nn.Conv2d(3, 32, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(32, 64, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(64, 128, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(128, 256, 3, padding=1), nn.ReLU(), nn.PixelShuffle(2)),
            *(nn.Conv2d(64, 128, 3, padding=1), nn.ReLU(), nn.PixelShuffle(2)),
            *(zeroed(nn.Conv2d(32, 12, 3, padding=1)), nn.PixelShuffle(2)),
        )

    def forward(self, latents: Tensor) -> Tensor:
        tokens = self.embed(latents).flatten(2).transpose(1, 2) + self.positions
        draft = self.unembed(self.transformer(tokens).transpose(1, 2).unflatten(2, (8, 8)))
        return 0.25 * (self.shortcut(draft) + self.denoise(draft)).float() + 0.5
