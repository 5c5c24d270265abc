import math

import numpy as np
import pytest

from semlink import SemlinkError
from semlink.burst import Modulation
from semlink.modem.mapping import constellation, demodulate, modulate

DIGITAL = [modulation for modulation in Modulation if modulation is not Modulation.ANALOG]


def labels(modulation):
    width = modulation.value
    return (np.arange(2**width)[:, None] >> np.arange(width)[::-1]) & 1


@pytest.mark.parametrize("modulation", DIGITAL)
def test_points_have_unit_power_and_neighbours_differ_in_one_bit(modulation):
    bits = labels(modulation)
    points = modulate(bits, modulation)[:, 0]
    distance = np.abs(points[:, None] - points)
    neighbours = np.isclose(distance, distance[distance > 0].min())
    assert np.mean(np.abs(points) ** 2) == pytest.approx(1)
    assert np.unique(points).size == points.size
    assert ((bits[:, None] != bits).sum(-1)[neighbours] == 1).all()


@pytest.mark.parametrize("modulation", DIGITAL)
def test_llrs_equal_a_search_over_all_points(modulation):
    rng = np.random.default_rng(0)
    symbols = rng.normal(size=(2, 200)) + 1j * rng.normal(size=(2, 200))
    noise_var = rng.uniform(0.1, 2, symbols.shape)
    cost = np.abs(symbols[..., None] - constellation(modulation)) ** 2 / noise_var[..., None]
    searched = [
        cost[..., bit == 1].min(-1) - cost[..., bit == 0].min(-1) for bit in labels(modulation).T
    ]
    expected = np.stack(searched, -1).reshape(2, -1)
    llr = demodulate(symbols, noise_var, modulation)
    assert llr.dtype == np.float32
    np.testing.assert_allclose(llr, expected, atol=1e-4, rtol=1e-4)


def test_qpsk_has_the_textbook_error_rate():
    rng = np.random.default_rng(1)
    bits = rng.integers(0, 2, 200_000)
    noise = rng.normal(scale=math.sqrt(0.25 / 2), size=bits.size).view(complex)
    llr = demodulate(modulate(bits, Modulation.QPSK) + noise, 0.25, Modulation.QPSK)
    assert np.mean((llr < 0) != bits) == pytest.approx(math.erfc(math.sqrt(2)) / 2, rel=0.05)


def test_bpsk_sends_zero_as_plus_one():
    assert modulate([0, 1], Modulation.BPSK).tolist() == [1, -1]


def test_infinite_noise_erases_and_no_noise_stays_finite():
    llr = demodulate([1 + 1j, 1 + 1j], [np.inf, 0], Modulation.QAM16)
    assert (llr[:4] == 0).all()
    assert np.isfinite(llr).all() and (llr[4:] > 0).all()


def test_mistakes_are_named():
    with pytest.raises(SemlinkError, match="multiple of 6"):
        modulate(np.zeros(2048), Modulation.QAM64)
    with pytest.raises(SemlinkError, match="no bits"):
        demodulate([1], 1, Modulation.ANALOG)
