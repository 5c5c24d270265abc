"""What the driver loads: one ZIP file with a bitstream, its `.hwh` and a manifest."""

from __future__ import annotations

import json
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from platformdirs import user_data_path

from semlink.cache import cached_build, content_key
from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.fpga import registers
from semlink.fpga.design import CLOCK_MHZ, RECEIVE, TRANSMIT, Core

if TYPE_CHECKING:
    from semlink.bundle import Bundle

FORMAT_VERSION = 1
MANIFEST, BITSTREAM, HANDOFF = "manifest.json", "semlink.bit", "semlink.hwh"
BUILT = Path("bitstreams")  # below the working folder


def overlay_shape(bundle: Bundle) -> int:
    """A 32-bit hash of all that a bitstream fixes. Weights and the polar code are not in it."""
    from semlink.fpga.parameters import shape_id

    m = bundle.manifest
    fixed = [shape_id(bundle), m.tile_shape, m.latents, m.latent_bits, m.framing is None]
    return zlib.crc32(json.dumps(fixed).encode())


@dataclass(frozen=True)
class OverlayManifest:
    """What an archive says of itself."""

    model: str | None  # the bundle that it was built for; None if it only decodes
    shape: int | None  # that bundle's `overlay_shape`
    clock_mhz: float = CLOCK_MHZ
    version: int = registers.VERSION
    virtual: bool = False  # its bitstream is for the virtual board alone
    report: Mapping[str, Any] = field(default_factory=dict)  # the build's figures

    @classmethod
    def of(cls, bundle: Bundle | None, **fields: Any) -> OverlayManifest:
        if bundle is None:
            return cls(None, None, **fields)
        return cls(bundle.manifest.name, overlay_shape(bundle), **fields)

    @property
    def cores(self) -> tuple[Core, ...]:
        return (RECEIVE,) if self.shape is None else (TRANSMIT, RECEIVE)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"


@dataclass(frozen=True)
class Archive:
    """A checked archive."""

    path: Path
    manifest: OverlayManifest

    @classmethod
    def write(cls, path: Path, manifest: OverlayManifest, bit: bytes, hwh: str) -> Archive:
        with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as z:
            z.writestr(MANIFEST, manifest.to_json())
            z.writestr(BITSTREAM, bit)
            z.writestr(HANDOFF, hwh)
        return cls.open(path)

    @classmethod
    def open(cls, path: Path) -> Archive:
        try:
            with zipfile.ZipFile(path) as archive:
                if missing := {MANIFEST, BITSTREAM, HANDOFF} - set(archive.namelist()):
                    raise SemlinkError(f"{path} lacks its {min(missing)}. {_remedy('M')}")
                if damaged := archive.testzip():
                    raise zipfile.BadZipFile(f"{damaged} fails its checksum")
                fields = {**json.loads(archive.read(MANIFEST))}
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise SemlinkError(
                    f"{path} has format version {version}, and this semlink reads version "
                    f"{FORMAT_VERSION}. Install the same semlink here as where it was built."
                )
            return cls(path, OverlayManifest(**fields))
        except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError) as error:
            raise SemlinkError(
                f"{path} is damaged, or is not an overlay's archive ({error}). {_remedy('M')}"
            ) from error

    @classmethod
    def find(cls, bundle: Bundle | None) -> Archive:
        """The newest archive that serves `bundle`, of those built here or installed."""
        folders = (BUILT, installed_folder())
        paths = [path for folder in folders for path in folder.glob("[!.]*.zip")]
        refusals = []
        for path in sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True):
            try:
                archive = cls.open(path)
                archive.check(bundle)
            except SemlinkError as error:
                refusals.append(f"\n  {error}")
            else:
                return archive
        model = bundle.manifest.name if bundle else "M"
        raise SemlinkError(
            f"No bitstream in {BUILT}/ or {folders[1]} will do. "
            + ("".join(refusals) or _remedy(model))
        )

    def check(self, bundle: Bundle | None) -> None:
        """Refuse a bitstream that is for another version of semlink, or another encoder shape."""
        built = self.manifest
        model = bundle.manifest.name if bundle else built.model or "M"
        if built.version != registers.VERSION:
            raise SemlinkError(
                f"{self.path} holds version {built.version} of the overlay, and this semlink "
                f"drives version {registers.VERSION}. {_remedy(model)}"
            )
        if bundle and built.shape != overlay_shape(bundle):
            holds = f"the encoder shape of '{built.model}'" if built.model else "no encoder"
            raise SemlinkError(
                f"{self.path} was built with {holds}, which does not fit the bundle "
                f"{bundle.folder}. {_remedy(model)}"
            )

    def unpack(self) -> Path:
        """The `.bit` file, with its `.hwh` beside it as pynq needs."""

        def extract(folder: Path) -> None:
            with zipfile.ZipFile(self.path) as archive:
                archive.extractall(folder, [BITSTREAM, HANDOFF])

        return cached_build("overlays", content_key(self.path), extract) / BITSTREAM

    def install(self) -> Path:
        """Keep a copy where `find` sees it from any working folder, one for each shape."""
        path = installed_folder() / f"{self.manifest.shape or 0:08x}.zip"
        with atomic_path(path) as scratch:
            shutil.copyfile(self.path, scratch)
        return path


def installed_folder() -> Path:
    return user_data_path("semlink") / "bitstreams"


def _remedy(model: str) -> str:
    return (
        f"Build one with `semlink build --model {model} --until bitstream`, copy the .zip file "
        f"to the board, and run `semlink flash FILE.zip --model {model}` there."
    )
