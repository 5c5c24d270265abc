"""How each shipped bundle is trained. `semlink train --like NAME --from-scratch` repeats it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

from semlink_models.channels import AnalogChannel, DigitalChannel
from semlink_models.code import Code
from semlink_models.encoders import Bits
from semlink_models.fit import Schedule, Stage


@dataclass(frozen=True)
class Recipe:
    architecture: str
    data: str  # a data set's name, a folder or a stack
    latents: int
    bits: Bits
    schedule: Schedule
    code: Code | None = None  # None for an analog model
    snr_range_db: tuple[float, float] = (-10, 20)  # what an analog decoder can be told
    starts_from: str | None = None  # a bundle, whose layers of the same shape are taken over
    variants: Mapping[str, Schedule] = field(default_factory=dict)  # further decoders


CLEAN = DigitalChannel()
FAILING = DigitalChannel(failed_share=0.06, snr_db=(0.5, 2.5))
FAILING_FAR = DigitalChannel(failed_share=0.06, snr_db=(-4.0, -2.0))
FLIPPING = DigitalChannel(ber=0.004, flipped_share=0.15, failed_share=0.1, snr_db=(1.0, 2.5))
AWGN_OR_FADING = AnalogChannel(snr_db=(0, 20), faded_share=0.1)
MOSTLY_AWGN = AnalogChannel(snr_db=(0, 20), faded_share=0.05)
RAYLEIGH_35, RAYLEIGH_15 = (AnalogChannel((snr, snr), faded_share=1) for snr in (35, 15))


def _pass(
    channel: AnalogChannel,
    rates: tuple[float, float, float, float],
    encoder_epochs: float,
    decoder_epochs: float,
    decoder_channel: AnalogChannel | None = None,
) -> Iterator[Stage]:
    """Train the photo encoder's last three layers, freeze them in turn, and end on the decoder."""
    for layers, share, rate in zip((3, 4, 5), (0.5, 0.25, 0.25), pairwise(rates), strict=True):
        yield Stage(share * encoder_epochs, rate, channel, frozen_layers=layers, clips_weights=True)
    yield Stage(decoder_epochs, (rates[-1], 0), decoder_channel or channel, trains_encoder=False)


_PHOTO_WITH_COARSE_WEIGHTS = (
    Stage(26, (2e-3, 8e-4), AWGN_OR_FADING, quantised=False, clips_weights=True),
    Stage(4, (8e-4, 5.5e-4), AWGN_OR_FADING, clips_weights=True),
    Stage(2, (7e-4, 6e-4), AWGN_OR_FADING, frozen_layers=1, clips_weights=True),
    Stage(2, (6e-4, 5e-4), AWGN_OR_FADING, frozen_layers=2, clips_weights=True),
    Stage(2, (5e-4, 4e-4), AWGN_OR_FADING, frozen_layers=3, clips_weights=True),
    Stage(1, (4e-4, 3.5e-4), AWGN_OR_FADING, frozen_layers=4, clips_weights=True),
    Stage(1, (3.5e-4, 3e-4), AWGN_OR_FADING, frozen_layers=5, clips_weights=True),
    Stage(5, (3e-4, 0), AWGN_OR_FADING, trains_encoder=False),
    # Three short passes settle the balance between low and high SNRs.
    *_pass(AnalogChannel((6, 19), 0.1), (3e-4, 3e-4, 2.5e-4, 2e-4), 2, 3),
    *_pass(AnalogChannel((9, 20), 0.1), (4e-4, 3e-4, 3e-4, 2.5e-4), 2, 7, MOSTLY_AWGN),
    *_pass(AnalogChannel((1, 20), 0.05), (3e-4, 3e-4, 2e-4, 2e-4), 1.5, 2.5, MOSTLY_AWGN),
)

# Each recipe trains in floating point first, which is faster. It ends by holding the 4-bit layers
# still, one by one or all at once: such a weight near a boundary flips to and fro at any learning
# rate, and what follows it can only allow for its rounding once that stays put.
RECIPES = {
    "digits": Recipe(
        "digits",
        "mnist",
        latents=40,
        bits=Bits(latents=4, activations=4),
        code=Code(),
        schedule=Schedule(
            (
                Stage(16, (6e-3, 2.6e-3), CLEAN, quantised=False),
                Stage(6, (2.6e-3, 1.3e-3), CLEAN),
                Stage(6, (1.3e-3, 2e-4), FAILING),
                Stage(2, (2e-4, 0), FAILING, trains_encoder=False),
            ),
            batch=128,
            weight_decay=0.05,
        ),
    ),
    "digits-far": Recipe(
        "digits",
        "mnist",
        latents=20,
        bits=Bits(latents=4, activations=4),
        code=Code(),
        starts_from="digits",
        schedule=Schedule(
            (
                Stage(2, (3e-3, 1.5e-3), CLEAN, quantised=False),
                Stage(1, (1.5e-3, 6e-4), FAILING_FAR),
                Stage(1, (6e-4, 0), FAILING_FAR, trains_encoder=False),
            ),
            batch=128,
        ),
    ),
    "digits-paper": Recipe(
        "digits-paper",
        "mnist",
        latents=32,
        bits=Bits(latents=5, activations=4),
        code=Code(systematic=False, crc_bits=0, decision_llr=None),
        schedule=Schedule(
            (
                Stage(13, (1e-3, 1e-3), CLEAN, "bce", quantised=False),
                Stage(1, (1e-3, 1e-3), CLEAN, "bce"),
                Stage(1, (1e-3, 1e-3), CLEAN, "bce", trains_encoder=False),
            ),
            batch=50,
            optimiser="adam",
        ),
        variants={
            # 1 to 7 wrong bits in 160, on 81,000 latent vectors each.
            f"ber{100 * errors / 160:g}": Schedule(
                (
                    Stage(
                        1.5, (1e-3, 1e-3), DigitalChannel(errors / 160), "bce", trains_encoder=False
                    ),
                ),
                batch=50,
                optimiser="adam",
            )
            for errors in range(1, 8)
        },
    ),
    "photo": Recipe(
        "photo",
        "cifar10",
        latents=1024,
        bits=Bits(latents=8, activations=7, weights=8),
        schedule=Schedule(
            (
                *(replace(stage, weight_bits=4) for stage in _PHOTO_WITH_COARSE_WEIGHTS),
                Stage(5, (4e-4, 0), MOSTLY_AWGN, frozen_layers=2),
            ),
            batch=48,
        ),
    ),
    "photo-digital": Recipe(
        "photo-digital",
        "cifar10",
        latents=320,
        bits=Bits(latents=5, activations=7),
        code=Code(tiles_per_frame=1),
        starts_from="photo",
        schedule=Schedule(
            (
                Stage(1.5, (1.5e-3, 8e-4), CLEAN, quantised=False, clips_weights=True),
                Stage(0.5, (8e-4, 6e-4), CLEAN, frozen_layers=2, clips_weights=True),
                Stage(0.5, (6e-4, 4e-4), FLIPPING, frozen_layers=4, clips_weights=True),
                Stage(1.5, (6e-4, 0), FLIPPING, trains_encoder=False),
            ),
            batch=48,
        ),
        variants={
            "clean": Schedule((Stage(0.5, (5e-4, 0), CLEAN, trains_encoder=False),), batch=48)
        },
    ),
    # The paper trains 150 epochs on each channel, which `--epochs 300` does.
    "photo-paper": Recipe(
        "photo-paper",
        "cifar10",
        latents=3072,
        bits=Bits(latents=8, activations=7),
        snr_range_db=(-10, 40),
        schedule=Schedule(
            (
                Stage(1, (2e-3, 2e-3), RAYLEIGH_35, "mse", quantised=False),
                Stage(0.25, (2e-3, 2e-3), RAYLEIGH_15, "mae", quantised=False),
                Stage(0.25, (2e-3, 2e-3), RAYLEIGH_15, "mae"),
                Stage(0.5, (2e-3, 0), RAYLEIGH_15, "mae", trains_encoder=False),
            ),
            batch=32,
            optimiser="adam",
        ),
    ),
}
