import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink import SemlinkError, modem
from semlink.burst import Modulation
from semlink.modem import receiver as receiver_module
from semlink_sim.impairments import CarrierOffset, Impairments, noise

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def send(rng, *counts):
    """Random bursts, back to back: their symbols and their samples."""
    sent = [noise(count, 1, rng) for count in counts]
    bursts = [modem.wrap(symbols, sequence=number) for number, symbols in enumerate(sent)]
    return sent, np.concatenate([modem.transmit(burst) for burst in bursts])


def error_db(arrival, sent, part=slice(None)):
    return 10 * np.log10(np.mean(np.abs(arrival.symbols - sent)[part] ** 2))


def surprise(arrival, sent):
    """Each symbol's error over the variance claimed for it. An honest receiver averages 1."""
    return np.abs(arrival.symbols - sent) ** 2 / arrival.noise_var


def rows(first, last):
    """The samples and the symbols of these data rows."""
    return slice((8 + first) * 288, (8 + last) * 288), slice(first * 192, last * 192)


def tone(cycles_per_sample, count):
    return CarrierOffset(cycles_per_sample)(np.ones(count, np.complex64))


@pytest.mark.parametrize("modulation", list(Modulation)[1:])
def test_every_modulation_arrives_without_error(rng, modulation):
    bits = rng.integers(0, 2, 16_384 * modulation.value)
    samples = modem.transmit(modem.wrap(modem.modulate(bits, modulation), modulation))
    (arrival,) = modem.receive(Impairments(40, phase_noise_deg=0.3)(samples, rng))
    llr = modem.demodulate(arrival.symbols, arrival.noise_var, arrival.header.modulation)
    assert ((llr < 0) == bits).all()


@pytest.mark.parametrize("gain", [1e-12, 1, 2048j, 1e11])
def test_clean_samples_come_back_clean_at_any_gain(rng, gain):
    (sent,), samples = send(rng, 5000)
    (arrival,) = modem.receive(samples * gain)
    assert (arrival.symbols.dtype, arrival.noise_var.dtype) == (np.complex64, np.float32)
    assert error_db(arrival, sent) < -70


@pytest.mark.parametrize("gain_db", [-40, 0])
def test_a_12_bit_converter_serves_from_a_few_steps_to_full_scale(rng, gain_db):
    (sent,), samples = send(rng, 5000)
    (arrival,) = modem.receive(Impairments(10, gain_db=gain_db)(samples, rng))
    assert error_db(arrival, sent) < -9.3


@pytest.mark.parametrize("snr_db", [0, 20])
def test_symbols_are_unbiased_and_their_noise_is_as_stated(rng, snr_db):
    sent, samples = send(rng, *[16_384] * 10)
    arrivals = modem.receive(Impairments(snr_db, taps=[1, 0, 0, 0.7])(samples, rng))
    pairs = list(zip(arrivals, sent, strict=True))
    gains = [np.vdot(x, arrival.symbols) / np.vdot(x, x) for arrival, x in pairs]
    assert np.mean(gains) == pytest.approx(1, abs=0.02)
    surprises = np.concatenate([surprise(*pair) for pair in pairs])
    noise_var = np.concatenate([arrival.noise_var for arrival in arrivals])
    faded = noise_var > np.quantile(noise_var, 0.8)
    assert surprises[faded].mean() == pytest.approx(1, abs=0.15)
    assert surprises[~faded].mean() == pytest.approx(1, abs=0.15)


@given(st.lists(st.integers(0, 17_000), max_size=12), st.integers(0, 400))
def test_buffers_may_be_cut_anywhere(cuts, silence):
    rng = np.random.default_rng(silence)
    sent, samples = send(rng, 1, 3000, 192, 193)
    samples = Impairments(20)(np.pad(samples, (silence, 0)), rng)
    receiver = modem.Receiver()
    arrivals = [a for buffer in np.split(samples, sorted(cuts)) for a in receiver.feed(buffer)]
    assert [arrival.header.sequence for arrival in arrivals] == [0, 1, 2, 3]
    assert error_db(arrivals[1], sent[1]) < -19
    assert receiver.flush() == [] and not receiver.dropped
    assert receiver.carrier_offset == pytest.approx(122.5e3 / 4e6, abs=1e-5)


def test_one_reused_buffer_of_one_sample_works(rng):
    (sent,), samples = send(rng, 300)
    receiver, buffer, arrivals = modem.Receiver(), np.zeros(1, np.complex64), []
    for buffer[0] in samples:
        arrivals += receiver.feed(buffer)
    assert error_db(*arrivals, sent) < -70


def test_a_weak_burst_is_found_between_strong_ones(rng):
    _, samples = send(rng, 192, 192, 192)
    samples[2592:5184] *= 0.01
    assert len(modem.receive(samples + noise(samples.size, 1e-7, rng))) == 3


def test_a_lost_header_costs_only_its_own_burst(rng):
    _, samples = send(rng, 1000, 1000, 1000)
    samples[modem.burst_samples(1000) :][864:2304] = noise(1440, 1 / 16, rng)
    receiver = modem.Receiver()
    assert [arrival.header.sequence for arrival in receiver.feed(samples)] == [0, 2]
    assert receiver.dropped == {"header damaged": 1}


def test_a_header_survives_a_jammed_row(rng):
    (sent,), samples = send(rng, 5000)
    samples[1440:1728] += noise(288, 3, rng)
    (arrival,) = modem.receive(Impairments(10, gain_db=-20)(samples, rng))
    assert error_db(arrival, sent) < -9.3


def test_interference_shows_in_the_noise_of_its_own_symbols(rng):
    (sent,), samples = send(rng, 16_384)
    span, hit = rows(30, 34)
    samples[span] += noise(4 * 288, modem.noise_power(1 / 16, 0), rng)
    (arrival,) = modem.receive(Impairments(15)(samples, rng))
    assert arrival.noise_var[hit].mean() == pytest.approx(1, rel=0.3)
    assert np.median(arrival.noise_var) == pytest.approx(10**-1.5, rel=0.15)
    assert surprise(arrival, sent).mean() < 1.15


def test_a_tone_shows_in_the_noise_of_its_own_carriers(rng):
    (sent,), samples = send(rng, 16_384)
    (arrival,) = modem.receive(Impairments(15)(samples + 0.1 * tone(0.1234, samples.size), rng))
    assert arrival.noise_var.max() > 5 and np.median(arrival.noise_var) < 0.05
    assert surprise(arrival, sent).mean() < 1.2


def test_a_tone_that_starts_after_the_header_is_not_believed(rng):
    bits = rng.integers(0, 2, 2 * 16_384)
    samples = modem.transmit(modem.wrap(modem.modulate(bits, Modulation.QPSK), Modulation.QPSK))
    samples[5000:] += 0.1 * tone(50 / 256, samples.size - 5000)
    (arrival,) = modem.receive(Impairments(15)(samples, rng))
    llr = modem.demodulate(arrival.symbols, arrival.noise_var, Modulation.QPSK)
    wrong = (llr < 0) != bits
    assert wrong.sum() > 30 and np.quantile(np.abs(llr[wrong]), 0.9) < 3


def test_fading_within_a_burst_is_followed(rng):
    (sent,), samples = send(rng, 16_384)
    fade = 0.8 + 0.4 * tone(100 / 4e6, samples.size)
    (arrival,) = modem.receive(Impairments(20)(samples * fade, rng))
    ideal_db = -20 + 10 * np.log10(np.mean(np.abs(fade[8 * 288 :]) ** -2))
    assert error_db(arrival, sent) < ideal_db + 1


@pytest.mark.parametrize("fill", [0, np.nan, np.inf])
def test_a_hole_is_erased_and_the_rest_is_kept(rng, fill):
    (sent,), samples = send(rng, 16_384)
    span, hole = rows(30, 40)
    samples = Impairments(15)(samples, rng)
    samples[span] = fill
    (arrival,) = modem.receive(samples)
    assert arrival.noise_var[hole].min() > 0.5
    assert error_db(arrival, sent, rows(41, 86)[1]) < -14


@pytest.mark.parametrize("lost", [20, 288, 5000, 27_072])
def test_samples_lost_unannounced_give_no_confident_garbage(rng, lost):
    # Losing 27,072 joins the head of the first burst exactly to the tail of the second.
    sent, samples = send(rng, 16_384, 16_384, 100)
    at = rows(30, 31)[0].start
    first, *others = modem.receive(np.delete(Impairments(15)(samples, rng), slice(at, at + lost)))
    assert error_db(first, sent[0], rows(0, 30)[1]) < -14
    assert first.noise_var[rows(31, 86)[1]].min() > 1
    assert [arrival.header.sequence for arrival in others] == ([2] if lost > 5000 else [1, 2])


@pytest.mark.parametrize("kept", [0, 1, 40])
def test_a_gap_gives_what_came_and_the_stream_goes_on(rng, kept):
    (sent, _), samples = send(rng, 16_384, 100)
    span, missing = rows(kept, 86)
    receiver = modem.Receiver()
    assert receiver.feed(samples[: span.start]) == []
    (cut,) = receiver.flush()
    assert np.isinf(cut.noise_var[missing]).all() and not cut.symbols[missing].any()
    np.testing.assert_allclose(cut.symbols[: missing.start], sent[: missing.start], atol=1e-2)
    assert [arrival.header.sequence for arrival in receiver.feed(samples[20_000:])] == [1]


def test_a_gap_in_the_header_is_counted(rng):
    receiver = modem.Receiver()
    assert receiver.feed(send(rng, 100)[1][:2000]) + receiver.flush() == []
    assert receiver.dropped == {"header cut short": 1}


def test_it_works_again_after_an_interrupt(rng, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    _, samples = send(rng, 100)
    receiver = modem.Receiver()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(receiver_module, "read_lead", interrupt)
        receiver.feed(samples)
    assert len(receiver.feed(samples)) == 1


FOREIGN = {
    "nothing": lambda rng, n: [],
    "silence": lambda rng, n: np.zeros(n, complex),
    "DC": lambda rng, n: np.full(n, 0.3 - 0.1j),
    "noise": lambda rng, n: noise(10 * n, 1, rng),
    "tones": lambda rng, n: tone(0.1, n) + tone(-0.25, n),
    "keyed tone": lambda rng, n: tone(0.07, n) * np.resize(np.repeat([1, 1, -1], 288), n),
    "chirp": lambda rng, n: np.exp(1j * 1e-5 * np.arange(n) ** 2),
    "clicks": lambda rng, n: (rng.random(n) < 0.002) * 1j,
    "random bytes": lambda rng, n: np.frombuffer(rng.bytes(8 * n), np.complex64),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_signals_give_no_burst(rng, name):
    assert modem.receive(FOREIGN[name](rng, 200_000)) == []


@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_signals_in_place_of_the_data_are_not_trusted(rng, name):
    head = send(rng, 16_384)[1][: 8 * 288]
    (arrival,) = modem.receive(np.concatenate([head, FOREIGN[name](rng, 30_000)]))
    assert np.isfinite(arrival.symbols).all() and np.isfinite(arrival.snr_db)
    assert arrival.noise_var.min() > 0.5


def test_wifi_and_nb_iot_recordings_give_no_burst(shared):
    recordings = sorted((shared / "data/iq").glob("*/*dat*"))
    assert len(recordings) == 7
    for path in recordings:
        assert modem.receive(np.fromfile(path, "<i2").astype(np.float32).view(np.complex64)) == []


@pytest.mark.parametrize("samples", [np.zeros(8, np.int16), np.zeros((2, 8), complex), "burst.iq"])
def test_what_is_not_samples_is_refused(samples):
    with pytest.raises(SemlinkError, match="vector of complex samples"):
        modem.receive(samples)
