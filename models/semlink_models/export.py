"""From a Brevitas encoder and a PyTorch decoder to a bundle."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from semlink.bundle import CLASSIFIER, DECODER, ENCODER, QONNX, VARIANTS, Bundle, Manifest
from semlink.errors import SemlinkError
from semlink.neural import Network
from semlink_hw import finn
from semlink_models.autoencoder import SNR_RANGE_DB, decode
from semlink_models.channels import SoftLatents
from semlink_models.code import Code
from semlink_models.convert import to_network
from semlink_models.layers import set_quantised, trace_quantisers
from semlink_models.qonnx_file import write_qonnx

TileShape = tuple[int, int, int]


def check(
    encoder: nn.Module,
    decoder: nn.Module,
    tile_shape: TileShape,
    *,
    code: Code | None = None,
    cycles: int | None = None,
) -> list[str]:
    """What stops the pair from becoming a bundle, each with a way round. Call it before training.

    `encoder` takes `(batch, channels, height, width)` from 0 to 1, and `decoder` takes what it
    gives. `tile_shape` is `(height, width, channels)`. The options are those of `make_bundle`.
    """
    problems: list[str] = []
    with _borrowed(encoder, decoder), _noted_in(problems):
        latents = Latents.of(encoder, tile_shape)
        with _noted_in(problems), tempfile.TemporaryDirectory() as folder:
            write_qonnx(encoder, tile_shape, qonnx := Path(folder, QONNX))
            # FINN names a node, as in "Gelu 'encoder.3#4'"; the user knows a layer.
            faults = finn.check(qonnx)
            problems += [re.sub(r"^(\w+) '(.*?)#\d+'", r"\2 (\1)", fault) for fault in faults]
            if not faults:
                _manifest(qonnx, latents, tile_shape, code, cycles)
        _decoder_network(decoder, latents, tile_shape)
    return problems


def make_bundle(
    folder: str | Path,
    encoder: nn.Module,
    decoder: nn.Module,
    tile_shape: TileShape,
    *,
    code: Code | None = None,
    snr_range_db: tuple[float, float] = SNR_RANGE_DB,
    cycles: int | None = None,
    tiled: bool = True,
    classifier: nn.Module | Network | None = None,
    classes: Sequence[str] = (),
    variants: Mapping[str, nn.Module] | None = None,
    recipe: Mapping[str, Any] | None = None,
    measure: Callable[[Bundle], Mapping[str, Any]] | None = None,
) -> Bundle:
    """Write a bundle that is named after `folder`, in place of any that is there.

    The networks are as for `check`. Signed latents make an analog model, whose decoder is given
    them at unit power. Unsigned ones make a digital model, which by default fills a frame of 2048
    bits to a rate of up to 0.8. The encoder is folded to sustain `cycles` a tile, or else to be
    as fast as fits. `variants` are further decoders. `measure` gives the manifest's `quality`.
    """
    folder, variants = Path(folder), variants or {}
    with _borrowed(encoder, decoder, classifier, *variants.values()):
        latents = Latents.of(encoder, tile_shape)
        networks = {DECODER: _decoder_network(decoder, latents, tile_shape)}
        for name, variant in variants.items():
            networks[VARIANTS.replace("*", name)] = _decoder_network(variant, latents, tile_shape)
        if classifier is not None:
            networks[CLASSIFIER] = _classifier_network(classifier, classes, tile_shape)

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".semlink-", dir=folder) as scratch:
        draft = Path(scratch)
        with _borrowed(encoder):
            write_qonnx(encoder, tile_shape, draft / QONNX)
        networks[ENCODER] = finn.streamline(draft / QONNX)
        for name, network in networks.items():
            network.save(draft / name)
        manifest = replace(
            _manifest(draft / QONNX, latents, tile_shape, code, cycles),
            name=folder.resolve().name,
            tiled=tiled,
            snr_range_db=snr_range_db if latents.signed else None,
            classes=tuple(map(str, classes)),
            recipe=recipe or {},
        )
        bundle = Bundle.seal(draft, manifest)
        if measure:
            Bundle.seal(draft, replace(manifest, quality=measure(bundle)))
        for stale in (*folder.glob(VARIANTS), *folder.glob(CLASSIFIER)):
            stale.unlink()
        for file in draft.iterdir():
            file.replace(folder / file.name)
    return Bundle.open(folder)


def _manifest(
    qonnx: Path, latents: Latents, tile_shape: TileShape, code: Code | None, cycles: int | None
) -> Manifest:
    """What follows from the encoder's shape. This fails if it fits no frame, or not the FPGA."""
    if latents.signed and code:
        raise SemlinkError("A polar code carries unsigned latents. End the encoder in a QuantReLU.")
    bits = latents.count * latents.bits
    code = code or Code(tiles_per_frame=max(1, 1600 // bits))
    return Manifest(
        name="the model",
        tile_shape=tile_shape,
        latents=latents.count,
        latent_bits=latents.bits,
        framing=None if latents.signed else code.framing(bits),
        folding=finn.fold(qonnx, cycles=cycles),
        snr_range_db=SNR_RANGE_DB if latents.signed else None,
    )


@dataclass(frozen=True)
class Latents:
    """What an encoder gives, as its last quantiser says."""

    shape: tuple[int, ...]  # as in PyTorch, without the batch
    bits: int
    signed: bool
    full_scale: float  # what the largest unsigned integer stands for

    @property
    def count(self) -> int:
        return int(np.prod(self.shape))

    @classmethod
    def of(cls, encoder: nn.Module, tile_shape: TileShape) -> Latents:
        set_quantised(encoder, True)
        try:
            quantisers, latents = trace_quantisers(encoder, tile_shape)
        except RuntimeError as error:
            raise SemlinkError(
                f"The encoder cannot take a tile of {tile_shape}: {error}"
            ) from error
        if len(quantisers) < 2:
            raise SemlinkError(
                "The encoder must begin and end with Brevitas quantisers: for instance "
                "`layers.pixels()`, and `layers.signed(bits)` or `layers.DigitalLatents(bits)`."
            )
        last, bits = quantisers[-1], int(quantisers[-1].bit_width())
        return cls(
            tuple(latents.shape), bits, last.is_signed, last.scale().max().item() * (2**bits - 1)
        )


class _Receiver(nn.Module):
    """A decoder behind the inputs that the link gives it."""

    def __init__(self, decoder: nn.Module, latents: Latents) -> None:
        super().__init__()
        self.decoder, self.latents, self.soft = decoder, latents, SoftLatents(latents.bits)

    def forward(self, arrived: Tensor, snr_db: Tensor | None = None) -> Tensor:
        if snr_db is not None:
            return decode(self.decoder, self._shaped(arrived), snr_db)
        (mean, variance), scale = self.soft(arrived), self.latents.full_scale
        return decode(self.decoder, self._shaped(scale * mean), self._shaped(scale**2 * variance))

    def _shaped(self, flat: Tensor) -> Tensor:
        """Latents travel with their channels last."""
        channels, *places = self.latents.shape
        return flat.unflatten(1, (*places, channels)).movedim(-1, 1)


class _Judge(nn.Module):
    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, pixels: Tensor) -> Tensor:
        return self.classifier(pixels / 255)


def _decoder_network(decoder: nn.Module, latents: Latents, tile_shape: TileShape) -> Network:
    analog = {"latents": (latents.count,), "snr_db": (1,)}
    inputs = analog if latents.signed else {"soft_bits": (latents.count * latents.bits,)}
    network = to_network(_Receiver(decoder, latents), inputs)
    drawn = network(*(np.zeros((1, *shape)) for shape in inputs.values())).shape[1:]
    if drawn != tuple(tile_shape):
        raise SemlinkError(
            f"The decoder draws {drawn}, channels last, and the encoder takes {tile_shape}."
        )
    return _halved(network)


def _classifier_network(
    classifier: nn.Module | Network, classes: Sequence[str], tile_shape: TileShape
) -> Network:
    if isinstance(classifier, nn.Module):
        height, width, channels = tile_shape
        classifier = _halved(to_network(_Judge(classifier), {"pixels": (channels, height, width)}))
    if (scores := classifier(np.zeros((1, *tile_shape))).shape[1:]) != (len(classes),):
        raise SemlinkError(f"The classifier gives {scores} scores for {len(classes)} `classes`.")
    return classifier


def _halved(network: Network) -> Network:
    """Store the large weights as float16, whose rounding is far below a grey level."""

    def stored(weight: Any) -> Any:
        suits = weight.size > 4096 and 1e-3 < abs(weight).max() < 1e4
        return weight.astype(np.float16) if suits else weight

    steps = (
        replace(s, weights={k: stored(w) for k, w in s.weights.items()}) for s in network.steps
    )
    return Network(network.inputs, tuple(steps))


@contextmanager
def _borrowed(*networks: object) -> Iterator[None]:
    """Export needs the CPU and evaluation mode. The user's later training needs them put back."""
    homes = {n: next(n.parameters(), Tensor()).device for n in networks if isinstance(n, nn.Module)}
    modes = {module: module.training for network in homes for module in network.modules()}
    try:
        for network in homes:
            network.cpu()
        yield
    finally:
        for network, device in homes.items():
            network.to(device)
        for module, training in modes.items():
            module.training = training


@contextmanager
def _noted_in(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except SemlinkError as error:
        problems += str(error).splitlines()
