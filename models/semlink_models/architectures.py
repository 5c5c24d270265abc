"""The pairs of networks that ship, each for any number of latents and bits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import nn

from semlink_models import augment, classifiers, decoders, encoders
from semlink_models.fit import Schedule, Stage


@dataclass(frozen=True)
class Subject:
    """A kind of picture, with the classifier that judges it."""

    tile_shape: tuple[int, int, int]
    tiled: bool
    classifier: Callable[[int], nn.Module]
    augment: augment.Augmentation
    schedule: Schedule


DIGITS = Subject(
    (28, 28, 1), False, classifiers.digits, augment.shifted, Schedule((Stage(8, (3e-3, 0)),), 128)
)
PHOTOS = Subject(
    (32, 32, 3),
    True,
    classifiers.photo,
    augment.mirrored_and_shifted,
    Schedule((Stage(10, (5e-3, 0)),), 128),
)


@dataclass(frozen=True)
class Architecture:
    """Both networks are built for a number of latents at each of `places` places in a tile."""

    encoder: Callable[[int, encoders.Bits], nn.Module]
    decoder: Callable[[int], nn.Module]
    subject: Subject
    cycles: int  # a tile, which the folding must sustain
    places: int = 1
    augment: augment.Augmentation | None = None


ARCHITECTURES = {
    "digits": Architecture(encoders.digits, decoders.Digits, DIGITS, cycles=3_000),
    "digits-paper": Architecture(encoders.digits_paper, decoders.DigitsPaper, DIGITS, cycles=6_272),
    "photo": Architecture(
        encoders.photo,
        decoders.AnalogPhoto,
        PHOTOS,
        cycles=26_000,
        places=8 * 8,
        augment=augment.like_large_photographs,
    ),
    "photo-digital": Architecture(
        partial(encoders.photo, digital=True),
        decoders.DigitalPhoto,
        PHOTOS,
        cycles=26_000,
        places=8 * 8,
        augment=augment.like_large_photographs,
    ),
    "photo-paper": Architecture(
        encoders.photo_paper, decoders.PhotoPaper, PHOTOS, cycles=26_000, places=32 * 32
    ),
}
