import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from semlink import Bundle, samples
from semlink.images.digit import prepare_digit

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
    ],
    ids=["askew on a table", "a corner of the table", "in a frame"],
)
def test_what_surrounds_the_paper_is_not_taken_for_ink(paper, pen):
    bare, photo = Image.new("L", (800, 600), 225), Image.new("L", (800, 600), 50)
    ImageDraw.Draw(photo).polygon(paper, fill=225)
    for image in bare, photo:
        ImageDraw.Draw(image).line([(330, 200), (480, 200), (380, 420)], fill=pen, width=6)
    expected = prepare_digit(bare, 28, 28).astype(int)
    assert np.abs(prepare_digit(photo, 28, 28) - expected).mean() < 5
