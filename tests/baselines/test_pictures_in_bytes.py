import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from semlink import metrics, samples
from semlink.baselines import formats
from semlink.baselines.formats import FORMATS, Avif
from semlink.baselines.mosaic import Mosaic, best_quality
from semlink.tiling import Grid

JPEG, AVIF = FORMATS["jpeg"], FORMATS["avif"]
PHOTO = samples.photos()[0]
TILES = np.concatenate(list(Grid(256, 256, (32, 32, 3)).split(PHOTO[None])))


def crop(side, mode="RGB"):
    return Image.fromarray(PHOTO[40 : 40 + side, 60 : 60 + side]).convert(mode)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("side", [12, 96])
@pytest.mark.parametrize("quality", [3, 50, 95])
def test_a_stripped_jpeg_shows_what_the_whole_file_does(mode, side, quality):
    image, file = crop(side, mode), io.BytesIO()
    image.save(file, "JPEG", quality=quality, subsampling=0 if quality >= 90 else 2)
    data = JPEG.pack(image, quality)
    assert len(data) < len(file.getvalue()) - 200
    assert JPEG.unpack(data + bytes(99), mode, image.size).tobytes() == Image.open(file).tobytes()


@pytest.mark.parametrize(
    ("mode", "side", "quality"), [("L", 12, 0), ("L", 64, 98), ("RGB", 64, 40)]
)
def test_a_stripped_avif_shows_what_the_whole_file_does(mode, side, quality):
    image = crop(side, mode)
    file, data = Avif.file(image, quality), AVIF.pack(image, quality)
    assert len(data) < len(file) - 250
    whole = Image.open(io.BytesIO(file)).convert(mode)
    assert AVIF.unpack(data + bytes(20_000), mode, image.size).tobytes() == whole.tobytes()


@pytest.mark.parametrize(("count", "columns", "budget"), [(20, 5, 300), (80, 8, 2600)])
def test_avif_beats_libaoms_own_choice_of_tools_on_digits(monkeypatch, count, columns, budget):
    tiles, mosaic = samples.digits()[0][:count, ..., None], Mosaic(count, columns, (28, 28, 1))

    def error():
        formats._avif_files.cache_clear()
        shown = mosaic.expand(mosaic.compress(tiles, AVIF, budget), AVIF)
        formats._avif_files.cache_clear()
        return metrics.squared_error(tiles, shown).sum()

    ours, save = error(), formats._save
    plain = {"advanced": {"tune": "psnr", "enable-cdef": "1"}}
    monkeypatch.setattr(formats, "_save", lambda *what, **how: save(*what, **how | plain))
    assert metrics.psnr_db(ours) > metrics.psnr_db(error()) + 0.5


@given(st.integers(1, 12_000))
def test_the_search_finds_the_last_quality_that_fits(budget):
    image = crop(96)
    quality, data = best_quality(image, JPEG, budget) or (0, b"")
    assert len(data) <= budget
    assert quality == 100 or len(JPEG.pack(image, quality + 1)) > budget


@given(st.integers(1, 20), st.integers(1, 9), st.integers(0, 3000))
def test_a_mosaic_keeps_to_its_budget(tiles, columns, budget):
    mosaic = Mosaic(tiles, min(columns, tiles), (32, 32, 3))
    data = mosaic.compress(TILES[:tiles], JPEG, budget)
    if data is None:
        assert budget < 10 * tiles + 10
    else:
        assert len(data) <= budget
        assert mosaic.expand(data, JPEG).shape == TILES[:tiles].shape


@pytest.mark.parametrize("tiles", [samples.digits()[0][:7, ..., None], TILES[:7]])
def test_each_tile_comes_back_in_its_place(tiles):
    mosaic = Mosaic(7, 3, tiles.shape[1:])
    shown = mosaic.expand(mosaic.compress(tiles, JPEG, 10**6), JPEG)
    assert (metrics.psnr_db(metrics.squared_error(tiles, shown) / tiles[0].size) > 45).all()


@pytest.mark.parametrize("codec", [JPEG, AVIF], ids=["jpeg", "avif"])
def test_damaged_bytes_give_a_picture_or_none(codec):
    mosaic, rng = Mosaic(6, 3, (32, 32, 3)), np.random.default_rng(0)
    data = np.frombuffer(mosaic.compress(TILES[:6], codec, 600), np.uint8)
    for place in [*range(40), *rng.integers(0, len(data), 40)]:
        damaged = data.copy()
        damaged[place] ^= 1 << rng.integers(8, dtype=np.uint8)
        shown = mosaic.expand(damaged.tobytes(), codec)
        assert shown is None or shown.shape == (6, 32, 32, 3)
