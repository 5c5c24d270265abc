"""Reading a picture file as a viewer shows it, and writing one."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.images import MAX_PIXELS, check_size

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
)
# Pictures too, as phones save them. In a folder they are named as unreadable, not passed over.
FOREIGN_SUFFIXES = (".heic", ".heif", ".avif")

Resampling: Any = getattr(Image, "Resampling", Image)  # the board's Pillow 9.0 has no such class
PictureLike = Path | IO[bytes] | Image.Image


def read_picture(picture: PictureLike, name: str) -> Image.Image:
    """The picture, or an animation's first frame: upright, in sRGB, as mode L or RGB."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd metadata, and of sizes that we check ourselves
            if isinstance(picture, Image.Image):
                return _as_shown(picture, name)
            with Image.open(picture, formats=FORMATS) as image:
                return _as_shown(image, name)
    except Image.DecompressionBombError as error:
        raise SemlinkError(
            f"{name} is past the limit of {MAX_PIXELS // 10**6} megapixels."
        ) from error
    except UnidentifiedImageError as error:
        raise SemlinkError(f"{name} is not a JPEG, PNG, WebP, TIFF, BMP or GIF picture.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise SemlinkError(f"{name} cannot be read: {error}.") from error


def _as_shown(image: Image.Image, name: str) -> Image.Image:
    check_size(image.height, image.width, name)
    # Pillow gives 16-bit PNG and PGM files the same mode as 32-bit integers.
    if image.mode == "F" or (image.mode == "I" and image.format not in ("PNG", "PPM")):
        raise SemlinkError(
            f"{name} has signed or 32-bit samples of unknown range. Save it with 8 or 16 bits."
        )
    image.load()
    if image.format != "TIFF":  # which loading has turned upright already
        image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.mode == "I" or image.mode.startswith("I;16"):
        image = _eight_bit(image)
    grey = image.mode in ("1", "L", "LA")
    if "transparency" in image.info or image.mode in ("LA", "PA", "RGBA"):
        image = _on_paper(image.convert("RGBA"))
    if profile and not grey:
        image = _in_srgb(image if image.mode in ("RGB", "CMYK") else image.convert("RGB"), profile)
    mode = "L" if grey else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _eight_bit(image: Image.Image) -> Image.Image:
    """16-bit grey, which Pillow's own conversion would clip at 255."""
    values = np.asarray(image)
    grey = Image.fromarray(((values.astype(np.uint32) + 128) // 257).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _on_paper(image: Image.Image) -> Image.Image:
    """Over white; or over black, if white would hide it, as it would a white drawing."""
    for shade in ("white", "black"):
        paper = Image.new("RGB", image.size, shade)
        paper.paste(image, mask=image)
        darkest = min(low for low, _ in paper.getextrema())  # type: ignore[misc]
        if darkest < 250 or not image.getchannel("A").getbbox():
            break
    return paper


def _in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    try:
        srgb = ImageCms.createProfile("sRGB")
        return (
            ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        )
    except ImageCms.PyCMSError:
        return image  # viewers, too, ignore a profile that is broken


def to_image(picture: NDArray[np.uint8]) -> Image.Image:
    """One `(height, width, channels)` array for Pillow."""
    return Image.fromarray(picture[..., 0] if picture.shape[-1] == 1 else picture)


def write_png(picture: NDArray[np.uint8], path: Path) -> None:
    with atomic_path(path) as scratch:
        to_image(picture).save(scratch, compress_level=1)
