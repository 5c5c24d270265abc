"""Differentiable channels. Each maps `(tiles, latents)` to what arrives and how good it is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from semlink.bundle import Framing
from semlink.burst import Modulation
from semlink.errors import SemlinkError
from semlink.frames import failed_frames, pack_frames, soft_bits
from semlink.modem.mapping import demodulate, modulate
from semlink.neural.power import normalise_power

SIMULATED_FRAMES = 2000


@dataclass(frozen=True)
class AnalogChannel:
    """Pairs of latents as I/Q symbols of unit power, in Gaussian noise.

    Each tile has its own Es/N0, uniform in `snr_db`. A share of the tiles also meets a Rayleigh
    gain, which the receiver knows and divides out.
    """

    snr_db: tuple[float, float]
    faded_share: float = 0.0

    def __call__(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """The noisy values, and each tile's SNR in dB after fading, as `(tiles, 1)`."""
        draw = latents.new_empty(3, len(latents), 1)
        fade_db = 10 * draw[0].exponential_().clamp(min=1e-6).log10()
        snr_db = draw[1].uniform_(*self.snr_db) + fade_db * draw[2].bernoulli_(self.faded_share)
        deviation = (0.5 * 10 ** (-snr_db / 10)).sqrt()
        return normalise_power(latents) + deviation * torch.randn_like(latents), snr_db


@dataclass(frozen=True)
class DigitalChannel:
    """Latents as bits. The default has no errors.

    A share of the tiles has bits flipped at the rate `ber`. Another comes from frames that the
    real polar decoder failed on, at an Es/N0 uniform in `snr_db`.
    """

    ber: float = 0.0
    flipped_share: float = 1.0
    failed_share: float = 0.0
    snr_db: tuple[float, float] = (0.0, 0.0)

    def __call__(self, latents: Tensor, bits: int, framing: Framing) -> tuple[Tensor, Tensor]:
        """The expected value and the variance of each latent, which runs from 0 to 1."""
        levels = (latents.detach().clamp(0, 1) * (2**bits - 1)).round().long()
        if (latents - levels / (2**bits - 1)).abs().max() > 1e-4:
            raise SemlinkError(f"To train on bits, end the encoder in DigitalLatents({bits}).")
        places = torch.arange(bits - 1, -1, -1, device=latents.device)
        sent = 1.0 - 2 * (levels[..., None] >> places & 1).flatten(1)
        soft = sent * self._agreement(len(sent), sent.shape[1], framing).to(sent)
        mean, variance = SoftLatents(bits).to(soft.device)(soft)
        return latents + (mean - latents).detach(), variance

    def _agreement(self, tiles: int, bits: int, framing: Framing) -> Tensor:
        """Each soft bit times the sign that was sent: 1 if surely right, -1 if flipped."""
        agreement = torch.ones(tiles, bits)
        if self.ber:
            flipped = torch.rand(tiles, 1) < self.flipped_share
            agreement[flipped & (torch.rand(tiles, bits) < self.ber)] = -1
        if self.failed_share:
            failures = failed_tiles(framing, bits, self.snr_db)
            failed = torch.rand(tiles) < self.failed_share
            agreement[failed] = failures[torch.randint(len(failures), (int(failed.sum()),))]
        return agreement


class SoftLatents(nn.Module):
    """Soft bits `(tiles, latents * bits)` -> the mean and variance of latents from 0 to 1."""

    def __init__(self, bits: int) -> None:
        super().__init__()
        self.bits = bits
        self.register_buffer("half_steps", 2.0 ** torch.arange(bits - 2, -2, -1) / (2**bits - 1))

    def forward(self, soft: Tensor) -> tuple[Tensor, Tensor]:
        soft = soft.unflatten(1, (-1, self.bits))
        steps = self.half_steps
        return 0.5 - (soft * steps).sum(2), ((1 - soft * soft) * (steps * steps)).sum(2)


@cache
def failed_tiles(framing: Framing, bits: int, snr_db: tuple[float, float]) -> Tensor:
    """The agreement `(tiles, bits)` of the soft bits of real frames that failed their CRC."""
    rng = np.random.default_rng(0)
    code, modulation = framing.code, Modulation[framing.modulation]
    payload = rng.integers(2, size=(SIMULATED_FRAMES * framing.tiles_per_frame, bits))
    symbols = modulate(code.encode(pack_frames(payload, 1, framing)), modulation)
    noise_var = 10 ** (-rng.uniform(*snr_db, size=(len(symbols), 1)) / 10)
    noise = rng.standard_normal((*symbols.shape, 2)) @ [1, 1j] * np.sqrt(noise_var / 2)
    llr = demodulate((symbols + noise).astype(np.complex64), noise_var.astype("f4"), modulation)
    decided = code.decode(llr)
    failed = failed_frames(decided, framing)
    agreement = soft_bits(decided, llr, failed, framing) * (1 - 2 * payload)
    failures = agreement[failed.repeat(framing.tiles_per_frame)]
    return torch.tensor(failures if failed.any() else agreement, dtype=torch.float32)
