"""The benchmark's input files. Each function writes one into a folder, and says what it is."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from semlink import samples
from semlink.polar.channel import BpskAwgn
from semlink.polar.design import Design
from semlink.radio import RadioSettings
from semlink.transmitter import Transmitter

EBN0_DB = 3.5


def nothing(folder: Path, _: int) -> tuple[Path, str]:
    return folder, ""


def digits(folder: Path, count: int) -> tuple[Path, str]:
    """The sample digits, over and over."""
    np.save(path := folder / "digits.npy", np.resize(samples.digits()[0], (count, 28, 28)))
    return path, _counted(count, "digit")


def recording(folder: Path, count: int) -> tuple[Path, str]:
    """Those digits as a transmitter sends them."""
    stack, label = digits(folder, count)
    transmit(stack, path := folder / "air.sigmf-meta")
    return path, label


def transmit(stack: Path, path: Path) -> None:
    pictures = np.load(stack, mmap_mode="r")[..., None]
    with Transmitter("digits", "model", str(path), snr_db=None, settings=RadioSettings()) as end:
        end.transmit([pictures], len(pictures))


def photo(folder: Path, width: int) -> tuple[Path, str]:
    """A JPEG file at 4:3, paved with the sample photographs so that its detail does not vary."""
    height = max(32, width * 3 // 4)
    strip = np.hstack(list(samples.photos()))
    repeats = -(-height // strip.shape[0]), -(-width // strip.shape[1]), 1
    picture = Image.fromarray(np.tile(strip, repeats)[:height, :width])
    picture.save(path := folder / "photo.jpg", quality=95)
    return path, f"{width}x{height}"


def frames(folder: Path, count: int) -> tuple[Path, str]:
    """Float LLRs of the main polar code, with the `bits` that were sent."""
    code, rng = Design().code(EBN0_DB), np.random.default_rng(0)
    bits = rng.integers(0, 2, (count, code.k), np.uint8)
    llr = BpskAwgn(EBN0_DB, code.k / code.n).draw(code.encode(bits), rng)
    np.savez(path := folder / "frames.npz", llr=llr, frozen=code.frozen, bits=bits)
    return path, _counted(count, "frame")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
