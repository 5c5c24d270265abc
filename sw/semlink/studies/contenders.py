"""The codecs that a sweep compares, in a form that another process can open."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semlink.baselines import Spec, is_baseline, open_baseline
from semlink.baselines.bit_errors import BitCodec
from semlink.bundle import Bundle, shipped_bundles
from semlink.cache import content_key
from semlink.codecs import Model
from semlink.codecs.framed import Floats, Symbols
from semlink.codecs.learned import DigitalCodec, bundle_codec
from semlink.codecs.scripts import is_script, script_codec
from semlink.codecs.seam import Codec, CodecInfo, Tiles
from semlink.errors import SemlinkError
from semlink.fpga.model import ModelFpga
from semlink.fpga.seam import Fpga
from semlink.modem.mapping import demodulate
from semlink.polar import quantise_llr


@dataclass(frozen=True)
class StoredBundle:
    """A bundle by its place and hash. Each process reads it once."""

    model: str
    hash: str
    variant: str | None

    @classmethod
    def of(cls, model: str | Path | Bundle) -> StoredBundle:
        bundle = model if isinstance(model, Bundle) else Bundle.open(model)
        name = bundle.manifest.name
        shipped = shipped_bundles().get(name) == bundle.folder  # so a cluster has it by that name
        return cls(name if shipped else str(bundle.folder.resolve()), _hash(bundle), bundle.variant)


@lru_cache(maxsize=32)
def _open(stored: StoredBundle) -> Bundle:
    if stored.variant:
        return replace(_open(replace(stored, variant=None)), variant=stored.variant)
    bundle = Bundle.open(stored.model)
    if _hash(bundle) != stored.hash:
        raise SemlinkError(f"{stored.model} is not the bundle that this sweep began with.")
    return bundle


def _hash(bundle: Bundle) -> str:
    """Of all that decides a result: the decoders too, which `Bundle.digest` leaves out."""
    manifest = asdict(replace(bundle.manifest, folding={}, recipe={}, quality={}))
    return content_key(repr((manifest, bundle.sha256)))


class _RememberingFpga(ModelFpga):
    """Encodes pictures once for all the points of a sweep, and for all of a bundle's decoders."""

    def __init__(self, stored: StoredBundle) -> None:
        super().__init__(None)
        self._stored = replace(stored, variant=None)

    def encode(self, tiles: Tiles) -> NDArray[Any]:
        return _encode(self._stored, tiles.tobytes())


@lru_cache(maxsize=16)  # of at most eight bursts each
def _encode(stored: StoredBundle, pixels: bytes) -> NDArray[Any]:
    bundle = _open(stored)
    tiles = np.frombuffer(pixels, np.uint8).reshape(-1, *bundle.manifest.tile_shape)
    return ModelFpga(bundle).encode(tiles)


@dataclass(frozen=True)
class Contender:
    """A bundle, a baseline's name, or a codec. A baseline gets the budget of `like`."""

    name: str
    model: StoredBundle | str | Codec
    like: Contender | None = None

    @property
    def bundle(self) -> Bundle | None:
        return _open(self.model) if isinstance(self.model, StoredBundle) else None

    @property
    def info(self) -> CodecInfo:
        return self.codec().info

    @property
    def hash(self) -> str:
        if isinstance(self.model, StoredBundle):
            return content_key(self.model.hash, self.model.variant or "")
        own = self.info.digest
        return content_key(own, self.like.hash) if self.like else own[:16]

    def snr_db(self, ebn0_db: float) -> float:
        """A baseline gets the Es/N0 of the model that it stands against."""
        return (self.like or self).info.snr_db(ebn0_db)

    def codec(self, fpga: Fpga | None = None, radio: str = "awgn") -> Codec:
        """Without an `fpga`, a bundle runs on the integer reference."""
        if isinstance(self.model, StoredBundle):
            return bundle_codec(_open(self.model), fpga or _RememberingFpga(self.model))
        if isinstance(self.model, str):
            like = self.like.info if self.like else None
            return open_baseline(self.model, like=like, radio=radio)
        return self.model

    def codec_with_errors(self, fpga: Fpga | None, ber: float, seed: int) -> Codec:
        codec = self.codec(fpga)
        if isinstance(self.model, StoredBundle):
            bundle = _open(self.model)
            if framing := bundle.manifest.framing:
                codec = _HardBits(bundle, framing, fpga or _RememberingFpga(self.model))
        if not isinstance(codec, BitCodec):
            raise SemlinkError(f"{self.name} sends no bits, so it has no bit error rate.")
        return codec.with_bit_errors(ber, seed)


class _HardBits(DigitalCodec, BitCodec):
    """A digital model whose neural decoder is given bit errors that no CRC has flagged."""

    def from_symbols(self, symbols: Symbols, noise_var: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        code, framing = self._framing.code, self._framing
        bits = self._fpga.decode(quantise_llr(demodulate(symbols, 1.0, self.modulation)), code)
        payload = self.corrupt(bits[:, : code.k - framing.crc_bits])
        signs = 1 - 2 * payload.reshape(len(bits) * framing.tiles_per_frame, -1).astype(np.float32)
        return self._bundle.decoder(signs), np.zeros(len(bits), bool)


def line_up(models: Sequence[Model]) -> list[Contender]:
    """A baseline that names no budget gets that of the first model that is not a baseline."""
    if not models:
        raise SemlinkError("A sweep needs at least one model.")
    entered = [_contender(model) for model in models]
    names = [contender.name for contender in entered]
    if twice := {name for name in names if names.count(name) > 1}:
        raise SemlinkError(f"Two models are named {min(twice)}. Give each a name of its own.")
    first = next((c for c in entered if not isinstance(c.model, str)), None)
    return [_with_budget(c, first) if isinstance(c.model, str) else c for c in entered]


def _contender(model: Model) -> Contender:
    if isinstance(model, str) and is_baseline(model):
        return Contender(model, model)
    if isinstance(model, str) and is_script(model):
        return Contender(model, script_codec(model))
    if isinstance(model, str | Path | Bundle):
        name = model.name if isinstance(model, Bundle) else str(model)
        return Contender(name, StoredBundle.of(model))
    return Contender(model.info.name, model)


def _with_budget(baseline: Contender, default: Contender | None) -> Contender:
    spec = Spec.parse(baseline.name)
    if spec.like is None:
        return replace(baseline, like=default)
    if spec.like.isdecimal():
        return baseline
    return Contender(baseline.name, str(replace(spec, like=None)), _contender(spec.like))
