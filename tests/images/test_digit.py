import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from semlink import Bundle, samples
from semlink.images.digit import is_prepared, prepare_digit
from semlink.images.masks import regions, widened

DIGITS, LABELS = (part[:30] for part in samples.digits())


def photographed(digit, rng):
    """A fine dark pen, off centre, on unevenly lit and speckled paper."""
    pen = Image.fromarray(digit).resize((224, 224), Image.BICUBIC).filter(ImageFilter.MinFilter(7))
    page = Image.new("L", (640, 480))
    page.paste(pen, tuple(rng.integers(20, 240, 2).tolist()))
    ImageDraw.Draw(page).ellipse((600, 440, 604, 444), fill=255)
    light = np.linspace(130, 230, 640) + rng.normal(0, 4, (480, 640))
    return Image.fromarray((light * (1 - 0.7 * np.asarray(page) / 255)).astype(np.uint8))


@pytest.mark.parametrize(
    "style",
    [
        photographed,
        lambda d, _: Image.fromarray(255 - d),
        lambda d, _: Image.fromarray(d).resize((200, 200)),
        lambda d, _: Image.fromarray(255 - d).crop(Image.fromarray(d).getbbox()),
    ],
    ids=["photographed", "inverted", "enlarged", "cropped"],
)
def test_a_prepared_digit_looks_like_mnist(style):
    rng = np.random.default_rng(0)
    prepared = np.stack([prepare_digit(style(digit, rng), 28, 28) for digit in DIGITS])
    verdicts = Bundle.open("digits").classifier(prepared[..., None]).argmax(axis=1)
    assert (verdicts == LABELS).mean() >= 0.9
    assert np.abs(prepared.astype(int) - DIGITS).mean() < 20
    assert prepared.mean() == pytest.approx(DIGITS.mean(), rel=0.25)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (100, 100)])
def test_blank_paper_gives_no_ink(size):
    assert not prepare_digit(Image.new("L", size, 240), 28, 28).any()


@pytest.mark.parametrize("pen", [40, 170], ids=["ink", "pencil"])
@pytest.mark.parametrize(
    "paper",
    [
        [(90, -20), (790, 60), (720, 620), (20, 520)],
        [(200, 0), (800, 0), (800, 600), (0, 600), (0, 200)],
        [(3, 3), (796, 3), (796, 596), (3, 596)],
        [(250, 130), (560, 150), (540, 490), (230, 470)],
    ],
    ids=["askew on a table", "a corner of the table", "in a frame", "a small note"],
)
def test_what_surrounds_the_paper_is_not_taken_for_ink(paper, pen):
    bare, photo = Image.new("L", (800, 600), 225), Image.new("L", (800, 600), 50)
    ImageDraw.Draw(photo).polygon(paper, fill=225)
    for image in bare, photo:
        ImageDraw.Draw(image).line([(330, 200), (480, 200), (380, 420)], fill=pen, width=6)
    expected = prepare_digit(bare, 28, 28).astype(int)
    assert np.abs(prepare_digit(photo, 28, 28) - expected).mean() < 5


def pen(digit, bolder=0):
    """A digit's ink as a mask of 224x224, with sharp edges."""
    large = np.asarray(Image.fromarray(digit).resize((224, 224), Image.BICUBIC)) > 110
    return Image.fromarray(255 * widened(large, bolder).astype(np.uint8))


def difference(image, expected):
    tiles = (prepare_digit(picture, 28, 28).astype(int) for picture in (image, expected))
    return np.abs(np.subtract(*tiles)).mean()


@pytest.mark.parametrize("size", [None, (28, 28)])
def test_a_bold_digit_that_is_cropped_tightly_is_not_inverted(size):
    coverage = []
    for digit in DIGITS[:10]:
        ink = pen(digit, bolder=10)
        ink = ink.crop(ink.getbbox())
        ink = ink.resize(size or ink.size)
        cropped = ImageOps.invert(ink)
        coverage.append(np.mean(ink) / 255)
        assert not is_prepared(cropped, 28, 28)
        assert difference(cropped, ImageOps.expand(ink, ink.height // 2)) < 15
    assert np.median(coverage) > 0.5


@pytest.mark.parametrize("contrast", [0.75, 0.35], ids=["ink", "pencil"])
@pytest.mark.parametrize(
    "shadow",
    [
        [(250, 0), (640, 0), (640, 480), (380, 480)],
        [(300, 480), (420, 480), (380, 220), (280, 220)],
    ],
    ids=["a phone", "an arm"],
)
def test_a_shadow_across_the_digit_is_not_taken_for_ink(shadow, contrast):
    light, ink = Image.new("L", (640, 480), 220), Image.new("L", (640, 480))
    ImageDraw.Draw(light).polygon(shadow, fill=115)
    ImageDraw.Draw(ink).line([(250, 150), (400, 150), (290, 350)], fill=255, width=8)
    photo = light.filter(ImageFilter.GaussianBlur(8)) * (1 - contrast * np.asarray(ink) / 255)
    assert difference(Image.fromarray(photo.astype(np.uint8)), ink) < 8


@pytest.mark.parametrize(("scale", "width"), [(8, 2), (0.5, 4)], ids=["hairline", "tiny"])
def test_a_digit_is_found_on_a_page_of_twelve_megapixels(scale, width):
    seven = np.array([(-70, -110), (70, -110), (-20, 110)])
    page, expected = Image.new("L", (4000, 3000), 235), Image.new("L", (400, 400), 235)
    ImageDraw.Draw(page).line((1500 + scale * seven).ravel().tolist(), fill=40, width=width)
    ImageDraw.Draw(expected).line((200 + seven).ravel().tolist(), fill=40, width=8)
    assert difference(page, expected) < 10


def test_mnist_itself_needs_no_preparing():
    assert all(is_prepared(Image.fromarray(digit), 28, 28) for digit in samples.digits()[0])


def test_the_morphology_equals_scipys():
    ndimage = pytest.importorskip("scipy.ndimage", reason="the outside reference")
    plane = np.random.default_rng(0).integers(0, 256, (23, 40), np.uint8)
    for radius in 0, 1, 5, 30:
        assert np.array_equal(widened(plane, radius), ndimage.maximum_filter(plane, 2 * radius + 1))
    ours, (theirs, count) = regions(plane > 110), ndimage.label(plane > 110)
    assert len(set(zip(ours.flat, theirs.flat, strict=True))) == len(set(ours.flat)) == count + 1
