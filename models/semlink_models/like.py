"""The recipe for a bundle like an existing one, with a user's changes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, TypeVar

from semlink.bundle import Bundle, shipped_bundles
from semlink.burst import Modulation
from semlink.errors import SemlinkError
from semlink_models.architectures import ARCHITECTURES, Architecture
from semlink_models.channels import AnalogChannel, DigitalChannel
from semlink_models.code import Code
from semlink_models.encoders import Bits
from semlink_models.fit import Schedule, Stage
from semlink_models.recipes import RECIPES, Recipe

T = TypeVar("T")
Channel = AnalogChannel | DigitalChannel
FINE_TUNING_EPOCHS = 10
COARSE_WEIGHT_BITS = 5
_DIGITAL_ONLY = ("code_length", "tiles_per_frame", "modulation", "ber")
_ANALOG_ONLY = ("ratio", "channel")


@dataclass(frozen=True)
class Changes:
    """The options of `semlink train`. None keeps what the model has."""

    data: str | None = None
    epochs: float | None = None
    from_scratch: bool = False
    seed: int = 0
    latents: int | None = None
    ratio: Fraction | None = None
    latent_bits: int | None = None
    activation_bits: int | None = None
    weight_bits: int | None = None
    code_length: int | None = None
    tiles_per_frame: int | None = None
    modulation: str | None = None
    channel: str | None = None  # "awgn" or "rayleigh"
    snr_db: tuple[float, float] | None = None
    ber: float | None = None


def recipe_like(model: str, changes: Changes) -> Recipe:
    bundle = Bundle.open(model)
    base = _recipe_of(bundle)
    _check(changes, base, bundle.name)
    latents = changes.latents or base.latents
    if changes.ratio:
        latents = _latents_at(changes.ratio, ARCHITECTURES[base.architecture])
    bits = _changed(
        base.bits,
        latents=changes.latent_bits,
        activations=changes.activation_bits,
        weights=changes.weight_bits,
    )
    code = base.code and _code(base.code, changes, latents * bits.latents, base)
    recipe = replace(base, data=changes.data or base.data, latents=latents, bits=bits, code=code)

    schedule = base.schedule
    if not changes.from_scratch:
        schedule = _fine_tuning(schedule, reshaped=(latents, bits) != (base.latents, base.bits))
        recipe = replace(recipe, starts_from=model)
    if bits.weights <= COARSE_WEIGHT_BITS and schedule.stages[-1].trains_encoder:
        schedule = _settling(schedule, clips_weights=_clips(base.schedule))
    if changes.snr_db:
        (low, high), (least, most) = changes.snr_db, base.snr_range_db
        recipe = replace(recipe, snr_range_db=(min(low, least), max(high, most)))
    stages = (
        replace(s, channel=_channel(s.channel, changes, recipe, base)) for s in schedule.stages
    )
    schedule = replace(schedule, stages=tuple(stages), seed=changes.seed)
    epochs = changes.epochs or schedule.epochs
    variants = {
        name: replace(variant, seed=changes.seed).scaled(epochs / base.schedule.epochs)
        for name, variant in base.variants.items()
    }
    return replace(recipe, schedule=schedule.scaled(epochs / schedule.epochs), variants=variants)


def _recipe_of(bundle: Bundle) -> Recipe:
    """The shipped recipe behind a bundle, with that bundle's own sizes, code and last channel."""
    record = bundle.manifest.recipe
    if record.get("architecture") not in RECIPES:
        raise SemlinkError(
            f"{bundle.name} was not made by `semlink train`, so its networks cannot be rebuilt. "
            "Train them in Python, and call `make_bundle` again."
        )
    if bundle.folder == shipped_bundles().get(bundle.manifest.name):
        return RECIPES[bundle.manifest.name]
    base = RECIPES[record["architecture"]]
    fields = record["schedule"]["stages"][-1]["channel"]
    kind = DigitalChannel if record["code"] else AnalogChannel
    channel = kind(**{**fields, "snr_db": tuple(fields["snr_db"])})
    stages = tuple(replace(stage, channel=channel) for stage in base.schedule.stages)
    return replace(
        base,
        data=record["data"],
        latents=record["latents"],
        bits=Bits(**record["bits"]),
        schedule=replace(base.schedule, stages=stages),
        code=record["code"] and Code(**record["code"]),
        snr_range_db=tuple(record["snr_range_db"]),
    )


def _check(changes: Changes, base: Recipe, name: str) -> None:
    kind, foreign = ("digital", _ANALOG_ONLY) if base.code else ("analog", _DIGITAL_ONLY)
    for option in foreign:
        if getattr(changes, option) is not None:
            raise SemlinkError(f"{name} is {kind}, so --{option.replace('_', '-')} does not apply.")
    if math.isnan(changes.epochs or 0) or math.isnan(changes.ber or 0):
        raise SemlinkError("--epochs and --ber take a number.")
    if not (changes.data or base.data):
        raise SemlinkError(f"{name} does not record where its pictures are. Give --data.")
    if changes.ratio and changes.latents:
        raise SemlinkError("--ratio and --latents say the same thing. Give one of them.")
    if not base.code and (changes.latent_bits or 6) < 6:
        raise SemlinkError("An analog model needs latents of at least 6 bits.")
    if changes.snr_db and not -30 <= changes.snr_db[0] <= changes.snr_db[1] <= 60:
        raise SemlinkError("--snr-db takes the lowest and then the highest SNR, from -30 to 60 dB.")
    if changes.snr_db and base.code and not base.code.crc_bits:
        raise SemlinkError(f"{name} has no CRC to tell a failed frame by. Use --ber, not --snr-db.")


def _latents_at(ratio: Fraction, architecture: Architecture) -> int:
    step = Fraction(architecture.places, 2 * math.prod(architecture.subject.tile_shape))
    if ratio % step:
        nearest = max(1, round(ratio / step)) * step
        raise SemlinkError(f"The ratio must be a multiple of {step}. The nearest is {nearest}.")
    return ratio // step * architecture.places


def _code(code: Code, changes: Changes, bits_per_tile: int, base: Recipe) -> Code:
    """Unless told otherwise, a frame takes as many tiles as keep the model's own code rate."""
    length = changes.code_length or code.length
    payload = code.tiles_per_frame * base.latents * base.bits.latents * length // code.length
    tiles = changes.tiles_per_frame or max(1, payload // bits_per_tile)
    return _changed(code, length=length, tiles_per_frame=tiles, modulation=changes.modulation)


def _fine_tuning(schedule: Schedule, *, reshaped: bool) -> Schedule:
    """A gentle rate keeps what the weights know; new layers first need a brisk one."""
    last = schedule.stages[-1]
    gentle = Stage(10, (5e-4, 0), last.channel, last.loss, frozen_layers=last.frozen_layers)
    brisk = replace(gentle, learning_rate=(2e-3, 1e-3), quantised=False)
    stages = (replace(brisk, clips_weights=_clips(schedule)), gentle) if reshaped else (gentle,)
    schedule = replace(schedule, stages=stages)
    return schedule.scaled(FINE_TUNING_EPOCHS / schedule.epochs)


def _clips(schedule: Schedule) -> bool:
    """Clipping would spoil weights that were trained coarse without it."""
    return any(stage.clips_weights for stage in schedule.stages)


def _settling(schedule: Schedule, *, clips_weights: bool) -> Schedule:
    """The same schedule for coarse weights: in its last stage, the layers stop one by one."""
    *early, last = (replace(stage, clips_weights=clips_weights) for stage in schedule.stages)
    rate = last.learning_rate[0]
    steady = replace(
        last, epochs=0.1 * last.epochs, learning_rate=(rate, 0.8 * rate), frozen_layers=0
    )
    ending = (
        replace(steady, epochs=0.3 * last.epochs),
        *(replace(steady, frozen_layers=layers) for layers in range(1, 5)),
        replace(
            last, epochs=0.3 * last.epochs, learning_rate=(0.8 * rate, 0), trains_encoder=False
        ),
    )
    return replace(schedule, stages=(*early, *ending))


def _channel(channel: Channel | None, changes: Changes, recipe: Recipe, base: Recipe) -> Channel:
    if isinstance(channel, AnalogChannel):
        faded_share = {"awgn": 0.0, "rayleigh": 1.0, None: None}[changes.channel]
        return _changed(channel, snr_db=changes.snr_db, faded_share=faded_share)
    assert channel and recipe.code and base.code
    if changes.ber is not None:
        channel = replace(channel, ber=changes.ber, flipped_share=1.0)
    # Frames fail at an SNR that moves with the code's capacity limit.
    shift = _shannon_limit_db(recipe, recipe.code) - _shannon_limit_db(base, base.code)
    low, high = channel.snr_db
    return replace(channel, snr_db=changes.snr_db or (low + shift, high + shift))


def _shannon_limit_db(recipe: Recipe, code: Code) -> float:
    payload = code.tiles_per_frame * recipe.latents * recipe.bits.latents
    bits_per_symbol = Modulation[code.modulation].value * min(1, payload / code.length)
    dimensions = 1 if code.modulation == "BPSK" else 2
    return 10 * math.log10((2 ** (2 * bits_per_symbol / dimensions) - 1) * dimensions / 2)


def _changed(value: T, **fields: Any) -> T:
    given = {name: field for name, field in fields.items() if field is not None}
    return replace(value, **given)  # type: ignore[type-var]
