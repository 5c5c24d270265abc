import numpy as np
import pytest

from semlink import modem
from semlink_sim.impairments import (
    RESAMPLE_REACH,
    CarrierOffset,
    Echoes,
    Impairments,
    PhaseNoise,
    compress,
    iq_imbalance,
    noise,
    quantise,
    resample,
)


def tone(cycles_per_sample, times):
    return np.exp(2j * np.pi * cycles_per_sample * times).astype(np.complex64)


def level_db(samples):
    return 10 * np.log10(np.mean(np.abs(samples) ** 2))


@pytest.mark.parametrize(
    "make",
    [
        lambda: CarrierOffset(0.0123, 0.3),
        lambda: Echoes([1, 0, 0.5j]),
        lambda: PhaseNoise(5, np.random.default_rng(1)),
    ],
)
def test_a_stream_may_be_cut_anywhere(make):
    samples = noise(3000, 1, np.random.default_rng(0))
    stage = make()
    pieces = [stage(piece) for piece in np.split(samples, [0, 1, 2, 2, 130, 1999])]
    assert {piece.dtype for piece in pieces} == {np.dtype(np.complex64)}
    np.testing.assert_allclose(np.concatenate(pieces), make()(samples), atol=1e-5)


def test_offset_and_echoes_equal_their_definitions():
    samples = noise(100_000, 1, np.random.default_rng(0))
    shifted = samples * tone(0.122, np.arange(samples.size))
    np.testing.assert_allclose(CarrierOffset(0.122)(samples), shifted, atol=1e-5)
    echoed = np.convolve(samples, [1, 0, 0.5j])[:-2]
    np.testing.assert_allclose(Echoes([1, 0, 0.5j])(samples), echoed, atol=1e-5)


@pytest.mark.parametrize("frequency", [0, 0.2, -0.41])
@pytest.mark.parametrize("step", [1, 1 + 50e-6, 1 - 50e-6])
def test_resampling_a_tone_gives_the_tone(frequency, step):
    first = RESAMPLE_REACH + 0.3
    result = resample(tone(frequency, np.arange(40_000)), first, step, 39_001)
    assert level_db(result - tone(frequency, first + step * np.arange(39_001))) < -55


def test_resampling_finds_silence_outside_the_samples():
    result = resample(np.ones(10, np.complex64), -200, 1, 400)
    np.testing.assert_allclose(result, np.pad(np.ones(10), (200, 190)), atol=1e-6)


def test_phase_noise_and_the_image_have_the_stated_levels():
    jitter = PhaseNoise(1, np.random.default_rng(0))(np.ones(1_000_000, np.complex64))
    assert np.angle(jitter, deg=True).std() == pytest.approx(1, rel=0.03)
    spectrum = np.fft.fft(iq_imbalance(tone(1 / 64, np.arange(64)), 40))
    assert level_db(spectrum[-1] / spectrum[1]) == pytest.approx(-40, abs=0.01)


def test_noise_is_white_circular_and_gaussian():
    samples = noise(1_000_000, 3, np.random.default_rng(0))
    assert np.mean(np.abs(samples) ** 2) == pytest.approx(3, rel=0.005)
    assert np.mean(np.abs(samples) ** 2 > 15) == pytest.approx(np.exp(-5), rel=0.05)
    for moment in (samples, samples**2, samples[1:] * samples[:-1].conj()):
        assert abs(moment.mean()) < 0.02


def test_the_amplifier_and_the_converter_limit():
    levels = np.array([0.01, 2j, -100], np.complex64)
    np.testing.assert_allclose(compress(levels, 2), [0.01, 2j / 2**0.25, -2], rtol=1e-5)
    codes = quantise(np.array([0.3 / 2048 + 0.7j / 2048, 5 - 5j], np.complex64)) * 2048
    assert codes.tolist() == [1j, 2047 - 2048j]


def test_the_stated_snr_is_that_of_one_carrier():
    rng = np.random.default_rng(0)
    sent = modem.transmit(modem.wrap(noise(16_384, 1, rng)))
    heard = Impairments(7, dc_db=-np.inf, leakage_db=-np.inf, gain_db=0)(0 * sent, rng)
    signal, hiss = (
        np.fft.fft(x[:26_784].reshape(-1, 288)[:, 32:])[:, 1:105] for x in (sent, heard)
    )
    assert level_db(signal) - level_db(hiss) == pytest.approx(7, abs=0.15)
