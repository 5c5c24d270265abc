import io
import sys

import numpy as np
import pytest
from PIL import Image, ImageCms

from semlink import SemlinkError, samples
from semlink.images.pictures import read_picture

PHOTO = Image.fromarray(samples.photos()[1, :40, :60])


def reread(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return np.asarray(read_picture(io.BytesIO(file.getvalue()), "it")).astype(int)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *(("RGB", kind) for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("P", "PNG"),
        ("RGBA", "WEBP"),
    ],
)
def test_every_format_and_mode_shows_the_same_picture(mode, kind):
    image = PHOTO.quantize() if mode == "P" else PHOTO.convert(mode)
    assert np.abs(reread(image, kind) - np.asarray(PHOTO)).mean() < 5


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(kind):
    levels = np.arange(256, dtype=np.uint16).reshape(16, 16)
    assert np.array_equal(reread(Image.fromarray(levels * 257), kind), levels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_rotation_tag_is_obeyed_once(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert (
        np.abs(reread(PHOTO.rotate(90, expand=True), kind, exif=exif) - np.asarray(PHOTO)).mean()
        < 5
    )


def test_transparency_shows_paper_that_does_not_hide_the_drawing():
    for ink, paper in (0, 255), (255, 0):
        drawing = Image.new("LA", (2, 1), (ink, 0))
        drawing.putpixel((0, 0), (ink, 255))
        assert reread(drawing, "PNG").tolist() == [[ink, paper]]


def test_a_colour_profile_is_applied():
    # sRGB with its red and blue primaries exchanged
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    assert (
        np.abs(reread(PHOTO, "PNG", icc_profile=swapped) - np.asarray(PHOTO)[..., ::-1]).max() <= 2
    )


@pytest.mark.parametrize(("mode", "level"), [("F", 0.5), ("I", 200)])
def test_32_bit_samples_are_refused(mode, level):
    with pytest.raises(SemlinkError, match="unknown range"):
        reread(Image.new(mode, (4, 4), level), "TIFF")


@pytest.mark.parametrize("side", [9_000, 20_000])
def test_too_many_pixels_are_refused(side):
    header = io.BytesIO(f"P5 {side} {side} 255 ".encode())  # with no pixels: none may be read
    with pytest.raises(
        SemlinkError, match="80 megapixels" if sys.maxsize > 2**32 else "13 megapixels"
    ):
        read_picture(header, "it")


def test_all_eight_exif_orientations_come_upright(shared):
    files = sorted((shared / "data/images/exif-orientation").glob("*.jpg"))
    upright, *others = (np.asarray(read_picture(f, f.name).reduce(8)).astype(int) for f in files)
    assert len(others) == 7
    assert all(np.abs(other - upright).mean() < 4 for other in others)


def test_pngsuite_reads_and_interlacing_changes_nothing(shared):
    folder = shared / "data/images/pngsuite"
    pictures = {f.stem: np.asarray(read_picture(f, f.name)) for f in folder.glob("*.png")}
    assert len(pictures) == 161
    for name in (name for name in pictures if name.startswith("basi")):
        assert np.array_equal(pictures[name], pictures[name.replace("basi", "basn")])
        assert pictures[name].std() > 10
    assert (pictures["tbwn0g16"][0, 0], pictures["tbbn3p08"][0, 0].min()) == (255, 255)
