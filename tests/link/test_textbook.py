import math

import numpy as np
import pytest

from semlink.burst import Burst
from semlink.radio import open_radio

ONES = Burst(None, np.ones((4096, 4), np.complex64))


def carry(channel, snr_db):
    return open_radio(channel, snr_db=snr_db, seed=3).carry([ONES] * 8)


@pytest.mark.parametrize("snr_db", [-2, 4])
def test_bpsk_error_rates_follow_theory(snr_db):
    snr = 10 ** (snr_db / 10)
    theory = {
        "awgn": math.erfc(math.sqrt(snr)) / 2,
        "rayleigh": (1 - math.sqrt(snr / (1 + snr))) / 2,
    }
    for channel, ber in theory.items():
        wrong = [arrival.symbols.real < 0 for arrival in carry(channel, snr_db)]
        assert np.mean(wrong) == pytest.approx(ber, rel=0.06)


@pytest.mark.parametrize("channel", ["awgn", "rayleigh"])
def test_the_stated_noise_and_snr_are_the_true_ones(channel):
    for arrival in carry(channel, 7):
        assert np.mean(np.abs(arrival.symbols - 1) ** 2 / arrival.noise_var) == pytest.approx(
            1, abs=0.04
        )
        assert arrival.snr_db == pytest.approx(7, abs=0.3)


def test_rayleigh_fades_a_whole_frame_at_once():
    noise_var = carry("rayleigh", 7)[0].noise_var.reshape(ONES.symbols.shape)
    assert not noise_var.std(axis=1).round(1)[noise_var[:, 0] < 10].any()
    assert len(np.unique(noise_var)) > 4000
