import json
import math

import numpy as np
import pytest

from semlink import Link, SemlinkError, samples
from semlink.baselines import codecs, coding, is_baseline, open_baseline
from semlink.codecs.seam import LOST_GREY

PHOTO = samples.photos()[0]


def send(model, pictures=PHOTO, labels=None, **options):
    with Link(model, **options) as link:
        return link.send(pictures, labels)


def test_the_mode_follows_the_snr_and_capacity_bounds_it():
    coded = [send("jpeg", snr_db=snr_db) for snr_db in (-3, 5, 15)]
    bound = send("jpeg-capacity", snr_db=5)
    assert [result.frames_lost for result in coded] == [0, 0, 0]
    assert coded[0].psnr_db < coded[1].psnr_db < bound.psnr_db < coded[2].psnr_db
    assert {result.symbols_per_image for result in (*coded, bound)} == {64 * 512}


def test_a_held_mode_has_a_cliff_and_a_ceiling():
    above, at, below = (send("jpeg@10", snr_db=snr_db) for snr_db in (20, 10, 8))
    assert np.array_equal(above.received, at.received)
    assert below.frames_lost == below.frames
    assert (below.received == LOST_GREY).all()


def test_a_baseline_takes_a_bundles_symbols_and_classifier():
    digits, labels = samples.digits()
    ours, theirs = (send(m, digits[:93], labels[:93]) for m in ("digits", "jpeg:digits"))
    assert theirs.symbols_per_image == ours.symbols_per_image
    assert theirs.accuracy > 0.9


@pytest.mark.parametrize("shape", [(1, 1, 3), (33, 70, 3), (200, 20), (5, 32, 32, 3)])
def test_any_size_and_budget(shape):
    ramp = np.broadcast_to(np.linspace(60, 200, 200)[: shape[-2]][:, None], (*shape[:-1], 1))
    pictures = np.broadcast_to(ramp, shape).astype(np.uint8)
    result = send("jpeg:300", pictures, snr_db=15)
    assert result.received.shape == shape
    assert result.psnr_db > 35


def test_a_picture_that_cannot_fit_is_lost():
    result = send("jpeg:64", PHOTO[:32, :32], snr_db=-9)
    assert result.frames_lost == 1
    assert (result.received == LOST_GREY).all()


def test_avif_beats_jpeg():
    assert send("avif", PHOTO[:96, :96]).psnr_db > send("jpeg", PHOTO[:96, :96]).psnr_db + 2


def test_without_numba_the_mode_backs_off_for_plain_sc(monkeypatch):
    with_list = send("jpeg", snr_db=5)
    for module in codecs, coding:
        monkeypatch.setattr(module, "has_list_decoder", lambda: False)
    plain = send("jpeg", snr_db=5)
    assert plain.frames_lost == 0
    assert with_list.psnr_db - 1 < plain.psnr_db < with_list.psnr_db


def test_uncoded_qam_has_the_symbol_error_rate_of_theory():
    result = send("qam256", snr_db=26)
    on_axis = 15 / 16 * math.erfc(math.sqrt(1.5 * 10**2.6 / 255))
    assert np.mean(result.received != PHOTO) == pytest.approx(1 - (1 - on_axis) ** 2, rel=0.03)
    assert np.array_equal(send("qam256", radio="ideal").received, PHOTO)


@pytest.mark.parametrize("radio", ["rayleigh", "sim"])
def test_the_mode_suits_the_radio(radio):
    assert send("jpeg", radio=radio, snr_db=12).frames_lost == 0


def test_the_two_ends_agree_through_a_recording(semlink):
    np.save("photo.npy", PHOTO[None])
    radio = "--radio", "air.sigmf-meta"
    assert "jpeg@10" in semlink("tx", "photo.npy", "--model", "jpeg", *radio).stderr
    assert semlink("tx", "photo.npy", "--model", "jpeg@12", *radio).exit_code == 0
    result = semlink("rx", "--model", "jpeg", *radio, "--reference", "photo.npy", "--json")
    assert json.loads(result.stdout)["psnr_db"] > 30


def test_names():
    assert all(map(is_baseline, ["avif-capacity:digits", "jpeg:my/bundle@-2.5", "qam256"]))
    assert not any(map(is_baseline, ["jpegs", "./jpeg", "jpeg@high", "digits"]))
    assert open_baseline("jpeg", mode_snr_db=7).info.name == "jpeg@7"
    assert len({open_baseline(name).info.codec_id for name in ("jpeg", "avif", "jpeg:256")}) == 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [("jpeg:0", "at least 64"), ("jpeg:99999", "fit a burst"), ("qam256@3", "no mode")],
)
def test_bad_names_are_refused(name, cause):
    with pytest.raises(SemlinkError, match=cause):
        Link(name)
