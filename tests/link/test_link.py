import numpy as np
import pytest
from PIL import Image

from semlink import Link, SemlinkError, samples
from semlink.codecs.seam import LOST_GREY

DIGITS, LABELS = samples.digits()


def send(images, model="digits", labels=None, **options):
    with Link(model, **options) as link:
        return link.send(images, labels)


def test_digits_cross_a_good_channel_as_if_there_were_none():
    result = send(DIGITS, labels=LABELS, ebn0_db=6)
    assert np.array_equal(result.received, send(DIGITS, radio="ideal").received)
    assert (result.frames, result.frames_lost, result.symbols_per_image) == (10, 0, 204.8)
    assert result.snr_db == pytest.approx(6 - 1.072, abs=1e-3)
    assert result.snr_db_measured == pytest.approx(result.snr_db, abs=0.15)
    assert result.psnr_db > 25.5
    assert result.accuracy >= 0.96


def test_failed_frames_are_counted_marked_and_still_shown():
    result = send(DIGITS, labels=LABELS, ebn0_db=2.5)
    assert result.frames_lost >= 5
    assert result.damaged.sum() == 10 * result.frames_lost
    assert result.accuracy > 0.7


@pytest.mark.parametrize("count", [1, 9, 11, 83])
def test_digits_need_not_fill_a_frame(count):
    result, whole = send(DIGITS[:count], radio="ideal"), send(DIGITS, radio="ideal")
    assert result.frames == -(-count // 10)
    assert np.abs(result.received.astype(int) - whole.received[:count]).max() <= 1


def test_the_seed_decides_the_noise():
    first, again, other = (send(DIGITS, ebn0_db=2, seed=seed).received for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_lost_burst_is_grey_and_costs_nothing_else():
    with Link(radio="ideal") as link:
        whole, carry = link.send(DIGITS), link.radio.carry
        link.radio.carry = lambda bursts: [None, *carry(bursts[1:])]
        result = link.send(DIGITS)
    assert (result.received[:80] == LOST_GREY).all()
    assert np.abs(result.received[80:].astype(int) - whole.received[80:]).max() <= 1
    assert (result.bursts_lost, result.frames_lost, result.damaged.sum()) == (1, 8, 80)
    assert result.psnr_db < 12


@pytest.mark.parametrize("shape", [(1, 1, 3), (33, 95, 3), (40, 70), (2, 32, 64, 3), (2, 17, 9)])
def test_a_photo_of_any_size_comes_back_at_that_size(shape):
    sent = np.resize(
        np.linspace(60, 190, shape[-1], dtype=np.uint8)
        if shape[-1] != 3
        else np.uint8([90, 140, 200]),
        shape,
    )
    result = send(sent, "photo", snr_db=20)
    assert result.received.shape == shape
    assert result.psnr_db > 28


def test_an_analog_model_fades_gracefully():
    photo = samples.photos()[0, :96, 64:192]
    awgn = [send(photo, "photo", snr_db=snr_db).psnr_db for snr_db in (-10, 0, 10, 20)]
    assert np.all(np.diff(awgn) > 1)
    assert awgn[1] < send(photo, "photo", radio="rayleigh", snr_db=10).psnr_db < awgn[2]


def test_pictures_of_several_sizes_come_back_as_a_list():
    photos = [Image.fromarray(samples.photos()[1, :side, :50]) for side in (20, 64)]
    assert [picture.shape for picture in send(photos, "photo").received] == [
        (20, 50, 3),
        (64, 50, 3),
    ]


def test_files_may_come_from_a_glob():
    assert send(samples.FOLDER.glob("c*.png")).images == 2


def test_two_links_share_a_radio_and_its_snr():
    with Link(snr_db=10) as first:
        with Link("jpeg:digits", radio=first) as second:
            second.set_snr_db(-5)
            assert second.send(DIGITS).snr_db_measured == pytest.approx(-5, abs=0.2)
        result = first.send(DIGITS)
    assert (result.snr_db, result.frames_lost) == (-5, 10)


def test_labels_that_count_from_one_are_refused():
    with pytest.raises(SemlinkError, match="from 1 to 10"):
        send(DIGITS, labels=LABELS + 1)


def test_a_result_draws_itself():
    result = send(DIGITS, labels=LABELS)
    assert f"PSNR {result.psnr_db:.2f} dB" in result._repr_html_()
    assert "data:image/png;base64,iVBOR" in result._repr_html_()
    assert np.mean(np.array(result.verdicts) == LABELS.astype(str)) == result.accuracy


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"snr_db": 1, "ebn0_db": 1}, "not both"),
        ({"snr_db": float("nan")}, "must lie between"),
        ({"radio": "ideal", "snr_db": 3}, "no noise"),
        ({"model": "photo", "ebn0_db": 3}, "not Eb/N0"),
        ({"model": "digit"}, "one of: .*digits"),
        ({"fpga": "zynq"}, "no FPGA 'zynq'"),
    ],
)
def test_a_wrong_option_is_refused(options, cause):
    with pytest.raises(SemlinkError, match=cause):
        Link(**options)
