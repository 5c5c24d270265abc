"""An encoder and a decoder, trained together through a channel."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy

from semlink.bundle import Framing
from semlink_models.channels import AnalogChannel, DigitalChannel
from semlink_models.fit import Examples, Stage, Task
from semlink_models.layers import clip_weights, fit_ranges, freeze, limit_weight_bits, set_quantised

SNR_RANGE_DB = (-10.0, 40.0)


def _log_mse(output: Tensor, tiles: Tensor) -> Tensor:
    """The mean of per-tile PSNRs, softly capped at 43 dB so that flat tiles do not take over."""
    return ((output - tiles).square().mean((1, 2, 3)) + 5e-5).log().mean()


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "log_mse": _log_mse,
    "mse": nn.functional.mse_loss,
    "mae": nn.functional.l1_loss,
    "bce": binary_cross_entropy,
}


def decode(decoder: nn.Module, latents: Tensor, side: Tensor) -> Tensor:
    """Call a decoder, with the side information if it takes any."""
    arguments = inspect.signature(decoder.forward).parameters.values()
    wants_side = sum(argument.default is argument.empty for argument in arguments) > 1
    return decoder(latents, side) if wants_side else decoder(latents)


class Autoencoder(Task):
    """A digital model needs `framing`, and latents from 0 to 1 in `latent_bits` bits.

    `augment` alters each training batch.
    """

    def __init__(
        self,
        encoder: nn.Module,
        decoder: nn.Module,
        *,
        latent_bits: int = 8,
        framing: Framing | None = None,
        snr_range_db: tuple[float, float] = SNR_RANGE_DB,
        augment: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder
        self.latent_bits, self.framing = latent_bits, framing
        self.snr_range_db, self.augment = snr_range_db, augment
        self.register_buffer("ranges_fitted", torch.tensor(False))

    def begin(self, stage: Stage, sample: Examples) -> None:
        limit_weight_bits(self.encoder, stage.weight_bits)
        if stage.quantised and not self.ranges_fitted:
            fit_ranges(self.encoder, self.tensor(sample))
        self.ranges_fitted.fill_(stage.quantised)
        set_quantised(self.encoder, stage.quantised)
        freeze(self.encoder, stage.frozen_layers if stage.trains_encoder else math.inf)

    def constrain(self, stage: Stage) -> None:
        if stage.clips_weights:
            clip_weights(self.encoder)

    def forward(self, stage: Stage, tiles: Tensor) -> Tensor:
        with self.fast_arithmetic(not stage.quantised):
            latents = self.encoder(tiles).float().movedim(1, -1)
        if isinstance(stage.channel, AnalogChannel):
            received, snr_db = stage.channel(latents.flatten(1))
            side = snr_db.clamp(*self.snr_range_db)
            # As in the link, a deep fade is scaled down until its noise is within the range.
            received = received * 10 ** ((snr_db - side).clamp(max=0) / 20)
        else:
            assert isinstance(stage.channel, DigitalChannel) and self.framing
            received, side = stage.channel(latents.flatten(1), self.latent_bits, self.framing)
            side = side.view(latents.shape).movedim(-1, 1)
        with self.fast_arithmetic():
            output = decode(self.decoder, received.view(latents.shape).movedim(-1, 1), side).float()
        # The receiver clips. Overshooting black or white is then free, and other errors still pull.
        return output.detach().clamp(0, 1) + (output - output.detach())

    def loss(self, stage: Stage, batch: Examples) -> Tensor:
        tiles = self.tensor(batch)
        tiles = self.augment(tiles) if self.augment else tiles
        return LOSSES[stage.loss](self(stage, tiles), tiles)

    def score(self, stage: Stage, batch: Examples) -> str:
        torch.manual_seed(0)
        parts = self.tensor(batch).split(100)
        errors = torch.cat([(self(stage, x) - x).square().mean((1, 2, 3)) for x in parts])
        return f"PSNR {-10 * errors.clamp(min=1e-10).log10().mean():.2f} dB"
