"""A bundle: one folder that holds all that a link needs. `docs/formats.md` gives its layout."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatch
from functools import cached_property
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from semlink.burst import Modulation
from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.neural import Network

if TYPE_CHECKING:
    from semlink.polar import PolarCode

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
QONNX = "encoder.onnx"
NETWORKS = ENCODER, DECODER, CLASSIFIER = "encoder.npz", "decoder.npz", "classifier.npz"
VARIANTS = "decoder-*.npz"


@dataclass(frozen=True)
class Framing:
    """How a digital model's latents travel.

    A frame's information bits are the latents of `tiles_per_frame` tiles, each most significant
    bit first, and then the CRC if there is one.
    """

    frozen: str  # the mask, as hexadecimal digits with bit 0 of the frame leading
    tiles_per_frame: int
    systematic: bool = True
    crc_bits: int = 16  # or 0, for none
    modulation: str = "BPSK"
    # After a failed CRC of a systematic code, each bit's channel LLR is moved this far towards
    # the polar decoder's decision, and the neural decoder gets soft bits. None keeps them hard.
    decision_llr: float | None = None

    def __post_init__(self) -> None:
        _require(self, "frozen", "modulation", kind=str, wanted="text")
        _require(self, "systematic", kind=bool, wanted="true or false")
        _require(self, "tiles_per_frame", "crc_bits", kind=Integral, wanted="a whole number")

    @cached_property
    def code(self) -> PolarCode:
        from semlink.polar import PolarCode

        mask = np.unpackbits(np.frombuffer(bytes.fromhex(self.frozen), np.uint8))
        return PolarCode(mask.astype(bool), systematic=self.systematic)


@dataclass(frozen=True)
class Manifest:
    """What a bundle says of itself."""

    name: str
    tile_shape: tuple[int, int, int]  # height, width, channels
    latents: int  # per tile
    latent_bits: int  # unsigned if digital, signed if analog
    framing: Framing | None  # None for an analog model
    folding: Mapping[str, Any]  # the encoder's parallelism and queue depths in the FPGA
    tiled: bool = True  # False: a picture is brought to the size of one tile, as a digit is
    snr_range_db: tuple[float, float] | None = None  # what an analog decoder was trained on
    classes: tuple[str, ...] = ()  # the classifier's verdicts
    recipe: Mapping[str, Any] = field(default_factory=dict)
    quality: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._check_kinds()
        if self.framing is None:
            if self.latents % 2 or not self.snr_range_db:
                raise SemlinkError(
                    "An analog model needs an even number of latents and an SNR range."
                )
            return
        framing = self.framing
        if framing.crc_bits not in (0, 16) or not 1 <= self.latent_bits <= 8:
            raise SemlinkError("A digital model has 1 to 8 bits a latent, and a CRC of 16 or none.")
        if framing.modulation not in Modulation.__members__ or framing.modulation == "ANALOG":
            raise SemlinkError(f"'{framing.modulation}' is not a digital modulation.")
        weight = framing.decision_llr
        if weight is not None and not (isinstance(weight, int | float) and weight >= 0):
            raise SemlinkError(f"decision_llr must be a number from 0 up, or null, not {weight!r}.")
        bits = framing.tiles_per_frame * self.latents * self.latent_bits + framing.crc_bits
        if bits != framing.code.k:
            raise SemlinkError(f"A frame has {bits} bits, but its code carries {framing.code.k}.")

    def _check_kinds(self) -> None:
        """A manifest may have been edited by hand."""
        _require(self, "name", kind=str, wanted="text")
        _require(self, "tiled", kind=bool, wanted="true or false")
        _require(self, "latents", "latent_bits", kind=Integral, wanted="a whole number")
        _require(self, "folding", "recipe", "quality", kind=Mapping, wanted="an object")
        shape, snrs = self.tile_shape, self.snr_range_db
        if not (_holds(shape, Integral) and len(shape) == 3 and min(shape) > 0):
            raise SemlinkError(f"tile_shape must be a height, width and channels, not {shape!r}.")
        if snrs is not None and not (_holds(snrs, Real) and len(snrs) == 2 and snrs[0] <= snrs[1]):
            raise SemlinkError(f"snr_range_db must be two numbers in rising order, not {snrs!r}.")
        if not _holds(self.classes, str):
            raise SemlinkError(f"classes must be a list of names in quotes, not {self.classes!r}.")


@dataclass(frozen=True)
class Bundle:
    """A checked bundle folder. Each network is read when it is first used."""

    folder: Path
    manifest: Manifest
    sha256: Mapping[str, str]  # by file name
    variant: str | None = None  # which of `variants` stands in for the default decoder

    @property
    def name(self) -> str:
        return f"{self.manifest.name}:{self.variant}" if self.variant else self.manifest.name

    @property
    def variants(self) -> list[str]:
        """The further decoders, `decoder-<variant>.npz`, which `BUNDLE:<variant>` selects."""
        return [Path(n).stem.partition("-")[2] for n in self.sha256 if fnmatch(n, VARIANTS)]

    @cached_property
    def encoder(self) -> Network:
        """Pixels `(tiles, H, W, C)` from 0 to 255 -> integer latents, as FINN streamlined it."""
        return Network.load(self.folder / ENCODER)

    @cached_property
    def decoder(self) -> Network:
        """What arrived -> pixels `(tiles, H, W, C)` from 0 to 1.

        Digital: soft bits `(tiles, latents * latent_bits)`, +1 for a sure 0 and -1 for a sure 1.
        Analog: the noisy I and Q values `(tiles, latents)`, and `snr_db` as `(tiles, 1)`.
        """
        return Network.load(
            self.folder / (VARIANTS.replace("*", self.variant) if self.variant else DECODER)
        )

    @cached_property
    def classifier(self) -> Network | None:
        """Pixels `(tiles, H, W, C)` from 0 to 255 -> a score for each of `manifest.classes`."""
        return Network.load(self.folder / CLASSIFIER) if CLASSIFIER in self.sha256 else None

    @property
    def qonnx(self) -> Path:
        return self.folder / QONNX

    @property
    def digest(self) -> str:
        """A hash of all that the two ends of a link must agree on."""
        framing = self.manifest.framing
        on_air = framing and (framing.frozen, framing.systematic, framing.modulation)
        return hashlib.sha256(json.dumps([self.sha256[ENCODER], on_air]).encode()).hexdigest()

    @classmethod
    def open(cls, model: str | Path) -> Bundle:
        """Open a shipped bundle by its name, or any bundle by its folder."""
        base, _, variant = str(model).rpartition(":")
        if base and not Path(model).exists() and (base in shipped_bundles() or Path(base).is_dir()):
            bundle = cls.open(base)
            if variant not in bundle.variants:
                others = ", ".join(bundle.variants) or "none but its default"
                raise SemlinkError(f"{base} has no decoder '{variant}'. It has {others}.")
            return replace(bundle, variant=variant)
        folder = shipped_bundles().get(model) if isinstance(model, str) else None
        if folder and Path(model, MANIFEST).is_file() and not folder.samefile(model):
            raise SemlinkError(
                f"'{model}' names both a shipped bundle and a folder here. "
                f"Give ./{model} for the folder, or rename it to use the shipped one."
            )
        folder = folder or Path(model)
        if not (folder / MANIFEST).is_file():
            names = ", ".join(shipped_bundles())
            raise SemlinkError(f"'{model}' is neither a bundle's folder nor one of: {names}.")
        try:
            bundle = cls._parse(folder)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise SemlinkError(f"{folder / MANIFEST} is damaged: {cause}.") from error
        except SemlinkError as error:
            raise SemlinkError(f"The bundle {folder} cannot be used. {error}") from error
        for name in sorted({QONNX, ENCODER, DECODER, *bundle.sha256}):
            if not (folder / name).is_file():
                raise SemlinkError(f"The bundle {folder} lacks its file {name}.")
            if _sha256(folder / name) != bundle.sha256.get(name):
                raise SemlinkError(f"{folder / name} is damaged, or belongs to another bundle.")
        return bundle

    @classmethod
    def _parse(cls, folder: Path) -> Bundle:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if not isinstance(version := fields.pop("format_version"), int):
            raise ValueError(f"format_version must be a whole number, not {version!r}")
        if version != FORMAT_VERSION:
            raise SemlinkError(
                f"Its format is version {version!r}, and this semlink reads version "
                f"{FORMAT_VERSION}. Upgrade semlink."
            )
        sha256, framing = {**fields.pop("sha256")}, fields.pop("framing")
        fields = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
        return cls(folder, Manifest(framing=framing and Framing(**framing), **fields), sha256)

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> Bundle:
        """Make a bundle of the networks in `folder`, by writing the manifest with their hashes."""
        patterns = (QONNX, *NETWORKS, VARIANTS)
        sha256 = {f.name: _sha256(f) for pattern in patterns for f in sorted(folder.glob(pattern))}
        fields = {"format_version": FORMAT_VERSION, **asdict(manifest), "sha256": sha256}
        with atomic_path(folder / MANIFEST) as scratch:
            scratch.write_text(json.dumps(fields, indent=2) + "\n")
        return cls.open(folder)


def shipped_bundles() -> dict[str, Path]:
    zoo = Path(str(files("semlink_zoo")))
    return {manifest.parent.name: manifest.parent for manifest in sorted(zoo.glob(f"*/{MANIFEST}"))}


def _require(record: object, *names: str, kind: type, wanted: str) -> None:
    for name in names:
        if not isinstance(value := getattr(record, name), kind):
            raise SemlinkError(f"{name} must be {wanted}, not {value!r}.")


def _holds(values: object, kind: type) -> bool:
    return isinstance(values, tuple | list) and all(isinstance(value, kind) for value in values)


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
