"""Opening, setting up and silencing one radio."""

import subprocess
import sys
from dataclasses import replace
from importlib.metadata import requires

import adi
import numpy as np
import pytest
from click.testing import CliRunner

from semlink import modem
from semlink.burst import MAX_BURST_SYMBOLS
from semlink.cli import semlink
from semlink.errors import SemlinkError
from semlink.radio import RadioSettings, connection, open_listener, open_radio, open_sender
from semlink.radio.checks import check_radio
from semlink.radio.device import BUFFER_SAMPLES, LEAD_SAMPLES, Transceiver
from semlink_sim.pluto.channel import Channel


def test_the_defaults_are_safe():
    assert RadioSettings().ism_band_hz
    assert RadioSettings().tx_gain_db <= -30


def test_the_longest_burst_fits_one_buffer():
    assert LEAD_SAMPLES + modem.burst_samples(MAX_BURST_SYMBOLS) < BUFFER_SAMPLES


@pytest.mark.parametrize("uri", ["", "ip:", "ip: ", "ip::30431", "usb:", "xml:a.xml", "pluto"])
def test_nothing_is_searched_for(uri, monkeypatch):
    monkeypatch.setattr(connection, "load_libiio", lambda: pytest.fail("libiio was reached"))
    for opener in (open_radio, open_sender, open_listener):
        with pytest.raises(SemlinkError, match=r"ip:192\.168\.2\.1"):
            opener(uri)


def test_a_radio_that_does_not_answer_is_reported_with_the_cause(bench, settings):
    bench.servers[0].disconnect(600)
    with pytest.raises(SemlinkError, match=r"does not answer: \w+.*iio_info"):
        open_sender(bench.uris[0], settings=settings)


def test_a_lost_usb_address_recommends_an_ip_one():
    assert "ip:" in str(connection.unreachable("usb:1.5.5", OSError(19, "No such device")))


def test_a_context_without_a_radio_lists_what_it_has(bench, settings):
    radio = bench.radios[0]
    radio.xml = radio.xml.replace(b'"ad9361-phy"', b'"xadc"')
    with pytest.raises(SemlinkError, match="lacks ad9361-phy, and has xadc"):
        open_sender(bench.uris[0], settings=settings)


def test_a_binding_that_does_not_fit_its_library_is_reported_with_both(tmp_path, monkeypatch):
    (tmp_path / "adi.py").write_text("raise AttributeError('undefined symbol: iio_backends')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "adi")
    (check,) = check_radio(None)
    assert not check.ok
    assert "pylibiio 0.25 does not work with libiio" in check.detail
    radio_extra = [r.partition(";")[0] for r in requires("semlink") if "extra == 'radio'" in r]
    assert f"`pip install {' '.join(radio_extra)}`" in check.detail


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"frequency_hz": 5.8e9}, "--frequency-hz from 3.25e.08 to 3.8e.09"),
        ({"rate_hz": 1e5}, "--rate-hz from 521000"),
        ({"rate_hz": 1e8}, "--rate-hz from 521000"),
        ({"tx_gain_db": 3}, "--tx-gain-db from -89.75 to 0"),
        ({"rx_gain_db": 73}, "--rx-gain-db from -3 to 71"),
        ({"rx_gain_db": float("nan")}, "--rx-gain-db"),
    ],
)
def test_settings_are_checked_against_the_radio(bench, settings, is_silent, changes, message):
    with pytest.raises(SemlinkError, match=message):
        open_sender(bench.uris[0], settings=replace(settings, **changes))
    assert is_silent(bench.radios[0])


def test_an_ad9361_board_works_beyond_a_plutos_range(
    make_bench, make_duplex, make_bursts, true_snrs_db
):
    radio = make_duplex(make_bench(board="ad9361"), frequency_hz=5.8e9, rate_hz=10e6)
    bursts = make_bursts(4)
    assert true_snrs_db(bursts, radio.carry(bursts)).min() > 14


def test_whatever_another_program_left_behind_is_undone(
    bench, make_duplex, make_bursts, true_snrs_db
):
    for uri in bench.uris:
        sdr = adi.Pluto(uri)
        sdr.sample_rate, sdr.loopback = 600_000, 1
        sdr.rx_dec8_filter_en = sdr.tx_int8_filter_en = True
        sdr.dds_single_tone(10_000, 0.9)
        sdr._ctrl.find_channel("voltage0").attrs["quadrature_tracking_en"].value = "0"
        for oscillator in ("RX_LO", "TX_LO"):
            sdr._ctrl.find_channel(oscillator, True).attrs["powerdown"].value = "1"
    bursts = make_bursts(2, symbols=8192)
    assert true_snrs_db(bursts, make_duplex(bench).carry(bursts)) == pytest.approx(20.5, abs=0.5)


def test_a_radio_that_another_program_streams_with_is_left_alone(bench, settings, make_bursts):
    with Transceiver(bench.uris[0], settings, transmits=True) as first:
        first.push(modem.transmit(make_bursts(1)[0]))
        with pytest.raises(SemlinkError, match="Another program"):
            open_listener(bench.uris[0], settings=settings)
        assert not first.is_silent()


def test_samples_are_scaled_rounded_and_clipped_for_the_dac(bench, settings):
    sent = np.array([1.5, -1.5j, 0.5, 0.7 / 2048, -0.4 / 2048], np.complex64)
    with Transceiver(bench.uris[0], settings, transmits=True) as radio:
        radio.set_digital_loopback(True)
        radio.start_capture()
        radio.push(sent)
        heard = np.concatenate([radio.pull() for _ in range(3)])
    np.testing.assert_array_equal(2048 * np.trim_zeros(heard), [2047, -2048j, 1024, 1])
    assert radio.faults.clipped_buffers == 1


def test_a_listener_silences_its_own_transmitter(bench, settings, is_silent):
    with Transceiver(bench.uris[0], settings, transmits=False):
        assert is_silent(bench.radios[0])


def test_a_closed_radio_stays_closed(bench, make_duplex, make_bursts, is_silent):
    radio = make_duplex(bench)
    radio.close()
    with pytest.raises(SemlinkError, match="closed"):
        radio.carry(make_bursts(1))
    assert is_silent(bench.radios[0])


def test_a_transmitter_is_silenced_even_if_its_connection_broke(bench, settings, is_silent):
    with Transceiver(bench.uris[0], settings, transmits=True):
        bench.servers[0].disconnect(0, reboot=False)
    assert is_silent(bench.radios[0])


def test_a_second_ctrl_c_does_not_stop_the_silencing(bench, settings, is_silent, monkeypatch):
    def interrupt(_context):
        monkeypatch.setattr(connection, "mute", mute)
        raise KeyboardInterrupt

    radio, mute = Transceiver(bench.uris[0], settings, transmits=True), connection.mute
    monkeypatch.setattr(connection, "mute", interrupt)
    with pytest.raises(KeyboardInterrupt):
        radio.close()
    assert is_silent(bench.radios[0])


CARELESS_SCRIPT = """
import gc, os, signal, sys, time
import numpy as np
from semlink.radio import RadioSettings
from semlink.radio.device import Transceiver

signal.signal(signal.SIGHUP, signal.SIG_DFL)
radio = Transceiver(sys.argv[1], RadioSettings(timeout_s=60), transmits=True)
radio.cycle = radio  # With live buffers, collecting this crashes a bare pyadi-iio device.
radio.push(np.ones(100, np.complex64))
radio.pull()
del radio
gc.collect()
"""


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("", 0),
        ("1 / 0", 1),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)", 143),
        ("os.kill(os.getpid(), signal.SIGHUP); time.sleep(60)", 129),
    ],
)
def test_a_script_that_never_closes_still_leaves_silence(bench, is_silent, ending, status):
    command = [sys.executable, "-c", CARELESS_SCRIPT + ending, bench.uris[0]]
    assert subprocess.run(command, capture_output=True).returncode == status
    assert is_silent(bench.radios[0])


@pytest.mark.parametrize("board", ["pluto", "ad9361"])
def test_the_silence_command(make_bench, is_silent, board):
    bench = make_bench(board=board)
    for tone in bench.radios[0].chip.tones:
        tone.scale = 0.5
    assert CliRunner().invoke(semlink, ["silence", "--radio", bench.uris[0]]).exit_code == 0
    assert is_silent(bench.radios[0])


@pytest.mark.parametrize(
    ("path_loss_db", "remedy"), [(50, None), (150, "does not hear itself"), (0, "clips")]
)
def test_the_staged_checks(make_bench, settings, is_silent, path_loss_db, remedy):
    bench = make_bench(Channel(path_loss_db))
    connection.silence_radio(bench.uris[1], settings.timeout_s)
    *early, last = check_radio(bench.uris[0], settings)
    assert [check.name for check in early if check.ok] == [
        "libiio",
        "radio devices",
        "digital loopback",
    ]
    assert last.ok == (remedy is None)
    assert (remedy or "SNR") in last.detail
    assert is_silent(bench.radios[0])
