"""The documented figures, by the benchmark's own method on fewer bursts."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from semlink import modem
from semlink_sim.impairments import Impairments, noise

bench = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/modem.py")))


@pytest.mark.parametrize("snr_db", [-2, 5, 12, 20])
@pytest.mark.parametrize(("rate_hz", "clock_ppm"), [(4e6, 50), (1e6, -50), (4e6, 0)])
def test_a_flat_channel_costs_little_and_its_snr_is_measured(snr_db, rate_hz, clock_ppm):
    quality = bench.measure(Impairments(snr_db, rate_hz=rate_hz, clock_ppm=clock_ppm), 20)
    assert quality.found == 1
    assert 0 < quality.loss_db < 0.7
    assert np.sqrt(np.mean(quality.snr_errors_db**2)) < 0.3


@pytest.mark.parametrize("snr_db", [-2, 8, 20])
@pytest.mark.parametrize("delay", bench.ECHO_DELAYS)
def test_an_echo_costs_little_more_than_if_it_were_known(snr_db, delay):
    quality = bench.measure(Impairments(snr_db, taps=bench.echo(delay)), 20)
    assert quality.found == 1
    assert 0 < quality.loss_db < 1


def test_bursts_are_found_at_minus_two_db():
    assert bench.measure(Impairments(-2), 600, symbols=192).found >= 0.995


@pytest.mark.parametrize(
    "channel",
    [
        Impairments(15, clock_ppm=190),
        Impairments(15, clock_ppm=-190, rate_hz=1e6),  # a carrier offset of 47% of the rate
        Impairments(15, taps=[0.5, *[0] * 29, 1]),
        Impairments(15, taps=0.5 ** np.arange(12) * 1j ** np.arange(12) ** 2),
        Impairments(15, dc_db=20, gain_db=-24),
        Impairments(15, leakage_db=-10, clock_ppm=1),
        Impairments(15, phase_noise_deg=3),
    ],
    ids=["fast", "far off", "weak first path", "many paths", "DC", "leakage", "phase noise"],
)
def test_it_holds_well_past_a_plutos_faults(channel):
    quality = bench.measure(channel, 10)
    assert quality.found == 1
    assert quality.loss_db < 1


def test_overhead_counts_what_is_really_sent():
    samples = modem.transmit(modem.wrap(noise(16_384, 1, np.random.default_rng(0))))
    spectra = np.abs(np.fft.fft(samples.reshape(-1, 288)[:, 32:]))
    cells = np.count_nonzero(spectra > 1e-4)
    shares = modem.overhead(16_384)
    assert samples.size == modem.burst_samples(16_384)
    assert shares.framing == pytest.approx(1 - 16_384 / cells) and shares.framing < 0.20
    assert shares.with_guards == pytest.approx(1 - 16_384 / (cells * 288 / 256))
    assert shares.with_guards < 0.35


def test_memory_does_not_grow_with_the_stream():
    for samples in (bench.stream(10, 5), noise(100_000, 1, np.random.default_rng(0))):
        bench.listen(samples)
        assert bench.peak_bytes(samples, 30) < 1.2 * bench.peak_bytes(samples, 3)
