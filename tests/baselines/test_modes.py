import numpy as np
import pytest

from semlink import modem
from semlink.baselines import coding
from semlink.baselines.modes import MODES, Mode, best_plan, capacities, mode_number
from semlink.burst import Burst, Modulation
from semlink.radio.textbook import TextbookChannel


def delivered(mode, frames, symbols, channel, bursts):
    plan, rng, count = best_plan(mode, frames, symbols), np.random.default_rng(0), 0
    for _ in range(bursts):
        data = rng.bytes(plan.payload_bytes)
        sent = coding.protect(data, plan, frames * symbols)
        (arrival,) = channel.carry([Burst(modem.wrap(sent).header, sent.reshape(frames, -1))])
        bits = coding.recover(arrival, plan)
        assert bits is None or np.packbits(bits).tobytes() == data
        count += bits is not None
    return count


def test_capacities_match_the_textbook():
    # Binary signalling carries half a bit from Eb/N0 = 0.187 dB, and 3/4 from 1.626 dB.
    snr_db = [0.187 + 10 * np.log10(0.5), 1.626 + 10 * np.log10(0.75)]
    assert capacities(Modulation.BPSK, snr_db)[:, 0] == pytest.approx([0.5, 0.75], abs=1e-3)
    assert 2 * capacities(Modulation.QAM16, [10]).sum() == pytest.approx(3.16, abs=0.01)


def test_the_mode_fits_the_header_and_never_overstates_the_snr():
    assert len(MODES) == 256
    assert MODES[mode_number(False, 3.49)] == Mode(False, 3.25)
    assert MODES[mode_number(True, 10)] == Mode(True, 10)
    assert MODES[mode_number(False, np.inf)] == Mode(False, 29.75)
    assert MODES[mode_number(True, -np.inf)] == Mode(True, -5)


def test_rates_rise_with_the_snr_within_three_db_of_shannon():
    snr_db = np.arange(-8, 25, 2.0)
    rates = np.array([best_plan(Mode(False, s), 32, 512).payload_bytes / 2048 for s in snr_db])
    assert (np.diff(rates) > 0).all()
    assert (rates < np.log2(1 + 10 ** (snr_db / 10))).all()
    assert (rates > np.log2(1 + 10 ** ((snr_db - 3.3) / 10))).all()


@pytest.mark.parametrize(
    ("snr_db", "frames", "symbols"), [(-3, 32, 512), (10, 32, 512), (16, 7, 512), (22, 3, 1000)]
)
def test_a_mode_works_at_its_snr_and_wastes_no_margin(snr_db, frames, symbols):
    mode = Mode(False, snr_db)
    assert delivered(mode, frames, symbols, TextbookChannel("awgn", snr_db), 20) >= 19
    assert delivered(mode, frames, symbols, TextbookChannel("awgn", snr_db - 1.5), 5) == 0


def test_only_a_fading_mode_survives_fading():
    channel = TextbookChannel("rayleigh", 15)
    assert delivered(Mode(True, 15), 32, 512, channel, 20) >= 19
    assert delivered(Mode(False, 15), 32, 512, channel, 5) == 0


def test_a_fading_mode_wastes_no_margin():
    """One dB more would gain 0.7 dB of PSNR, so it must lose one burst in twenty or more."""
    assert delivered(Mode(True, 10), 32, 512, TextbookChannel("rayleigh", 9), 100) <= 95


def test_padding_does_not_change_the_power():
    symbols = coding.protect(b"", best_plan(Mode(False, 20), 32, 512), 16_384)
    assert np.mean(np.abs(symbols) ** 2) == pytest.approx(1, abs=0.02)
