"""The virtual radio as an ordinary pyadi-iio script meets it, without semlink's driver."""

import errno
import shutil
import socket
import subprocess

import adi
import numpy as np
import pytest

from semlink_sim.pluto.channel import Channel
from semlink_sim.pluto.front_end import Flaws

RATE, LO, SIZE = 4_000_000, 2_450_000_000, 16_384
TONE = 2**14 * np.exp(2j * np.pi * np.arange(SIZE) / 8)  # 500 kHz
STATUS = 0x80000088


@pytest.fixture
def plutos(stack):
    """A transmitter, and a receiver whose own transmitter is off."""

    def connect(bench):
        radios = [adi.Pluto(uri) for uri in bench.uris]
        for sdr in radios:
            stack.callback(sdr.tx_destroy_buffer)
            stack.callback(sdr.rx_destroy_buffer)
            sdr.ctx.set_timeout(60_000)
            sdr.sample_rate, sdr.rx_lo, sdr.tx_lo, sdr.rx_buffer_size = RATE, LO, LO, SIZE
            sdr.gain_control_mode_chan0, sdr.rx_hardwaregain_chan0 = "manual", 40
        power_down(radios[1])
        return radios

    return connect


def power_down(sdr):
    sdr._ctrl.find_channel("TX_LO", True).attrs["powerdown"].value = "1"


def repeat(sdr, samples):
    sdr.tx_destroy_buffer()
    sdr.tx_cyclic_buffer = True
    sdr.tx(samples)


def fresh(sdr):
    sdr.rx_destroy_buffer()
    sdr.rx()
    return sdr.rx()


def level_dbfs(samples):
    return 10 * np.log10(np.var(samples / 2048))


def peak_hz(samples):
    return np.fft.fftfreq(len(samples), 1 / RATE)[np.abs(np.fft.fft(samples)).argmax()]


def idle(bench, seconds):
    bench.air.clock.wait_until(bench.air.clock.now() + seconds)


@pytest.mark.skipif(not shutil.which("iio_info"), reason="needs libiio's tools")
@pytest.mark.parametrize("board", ["pluto", "ad9361"])
def test_iio_info_reads_every_attribute(make_bench, board):
    command = ["iio_info", "-u", make_bench(board=board).uris[0]]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "cf-ad9361-lpc (buffer capable)" in result.stdout
    assert "sampling_frequency value: 30720000" in result.stdout
    assert "ERROR" not in result.stdout + result.stderr


def test_a_tone_arrives_with_the_path_loss_and_the_offset_of_two_crystals(bench, plutos):
    tx, rx = plutos(bench)
    repeat(tx, TONE)
    heard = fresh(rx)
    assert peak_hz(heard) == pytest.approx(500e3 + 50e-6 * LO, abs=RATE / SIZE)
    assert level_dbfs(heard) == pytest.approx(-6 + 7 - 10 - 50 + 40, abs=0.2)
    assert peak_hz(fresh(tx)) == pytest.approx(500e3, abs=RATE / SIZE)
    assert "4.0" in repr(tx)

    tx._ctrl.attrs["xo_correction"].value = "40002000"
    assert peak_hz(fresh(rx)) == pytest.approx(500e3, abs=RATE / SIZE)
    rx.rx_lo = LO + 10_000_000
    assert level_dbfs(fresh(rx)) < -60


def test_gains_scale_the_signal_until_the_converter_clips(bench, plutos):
    tx, rx = plutos(bench)
    repeat(tx, TONE)
    before = level_dbfs(fresh(rx))
    tx.tx_hardwaregain_chan0, rx.rx_hardwaregain_chan0 = -20.25, 46
    assert level_dbfs(fresh(rx)) - before == pytest.approx(-4.25, abs=0.1)
    tx.tx_hardwaregain_chan0, rx.rx_hardwaregain_chan0 = -5, 70
    heard = fresh(rx)
    assert (heard.real.min(), heard.real.max()) == (-2048, 2047)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rx_lo", 324_000_000),
        ("tx_lo", 3_801_000_000),
        ("tx_hardwaregain_chan0", 0.25),
        ("tx_hardwaregain_chan0", -90),
        ("rx_hardwaregain_chan0", 72),
        ("sample_rate", 62_000_000),
        ("gain_control_mode_chan0", "automatic"),
    ],
)
def test_a_setting_out_of_range_is_refused(bench, plutos, name, value):
    with pytest.raises(OSError, match="Invalid argument"):
        setattr(plutos(bench)[0], name, value)


def test_the_gain_range_follows_the_frequency_and_the_two_voltage0_are_apart(bench, plutos):
    sdr, _ = plutos(bench)
    sdr.rx_lo, sdr.rx_hardwaregain_chan0, sdr.tx_hardwaregain_chan0 = 915_000_000, 73, -3
    assert (sdr.rx_hardwaregain_chan0, sdr.tx_hardwaregain_chan0) == (73, -3)


def test_every_filter_of_pyadi_iio_obeys_the_fir_rule(bench):
    sdr = adi.Pluto(bench.uris[0])
    for rate in (521_000, 61_440_000, 2_083_333, 53_333_333, 40_000_000, 1_000_000, 20_000_000):
        sdr.sample_rate = rate
        assert sdr.sample_rate == rate


def test_the_fir_rule_is_enforced(bench):
    sdr = adi.Pluto(bench.uris[0])
    rate = sdr._ctrl.find_channel("voltage0").attrs["sampling_frequency"]
    with pytest.raises(OSError, match="Invalid"):
        rate.value = "1000000"  # too slow without the FIR
    sdr.sample_rate = 40_000_000
    with pytest.raises(OSError, match="Invalid"):
        rate.value = "50000000"  # too fast for 128 taps
    sdr.sample_rate = 1_000_000
    with pytest.raises(OSError, match="Invalid"):
        sdr._ctrl.find_channel("out").attrs["voltage_filter_fir_en"].value = "0"


def test_the_agc_rises_on_silence_and_clips_the_start_of_a_burst(bench, plutos):
    tx, rx = plutos(bench)
    rx.gain_control_mode_chan0 = "slow_attack"
    rx.rx()
    assert rx.rx_hardwaregain_chan0 == 71
    repeat(tx, TONE)
    heard = np.concatenate([rx.rx() for _ in range(6)])
    assert heard.real.max() == 2047
    assert level_dbfs(heard[-SIZE:]) == pytest.approx(-15, abs=1)


def test_digital_loopback_returns_the_top_twelve_bits_of_a_cyclic_buffer(bench, plutos):
    sdr, _ = plutos(bench)
    sent = np.random.default_rng(0).integers(-(2**15), 2**15, (2, 1024))
    sdr.loopback = 1
    repeat(sdr, sent[0] + 1j * sent[1])
    heard, expected = fresh(sdr), (sent[0] >> 4) + 1j * (sent[1] >> 4)
    start = np.flatnonzero(heard == expected[0])[0]
    np.testing.assert_array_equal(heard[start : start + 4096], np.tile(expected, 4))


def test_a_full_queue_keeps_stale_samples_drops_new_ones_and_says_so(bench, plutos):
    tx, rx = plutos(bench)
    rx.rx()
    rx._rxadc.reg_write(STATUS, 0x4)
    assert rx._rxadc.reg_read(STATUS) == 0
    idle(bench, 1.0)
    repeat(tx, TONE)
    idle(bench, 1.0)
    assert [level_dbfs(rx.rx()) > -30 for _ in range(5)] == [False] * 4 + [True]
    assert rx._rxadc.reg_read(STATUS) == 0x4


@pytest.mark.parametrize(("size", "keeps_up"), [(1024, False), (65_536, True)])
def test_small_buffers_cannot_keep_up(bench, plutos, size, keeps_up):
    _, rx = plutos(bench)
    rx.rx_buffer_size = size
    rx.rx()
    rx._rxadc.reg_write(STATUS, 0x4)
    for _ in range(12):
        rx.rx()
    assert (rx._rxadc.reg_read(STATUS) == 0) == keeps_up


@pytest.mark.parametrize(("wait_s", "arrives"), [(0.0, False), (0.01, True)])
def test_destroying_the_buffer_loses_what_was_not_yet_played(bench, plutos, wait_s, arrives):
    tx, rx = plutos(bench)
    rx.rx()
    tx.tx(TONE)
    idle(bench, wait_s)
    tx.tx_destroy_buffer()
    assert (max(level_dbfs(rx.rx()) for _ in range(4)) > -30) == arrives


def test_a_short_push_fails(bench, plutos):
    tx, _ = plutos(bench)
    tx.tx(TONE)
    with pytest.raises(OSError, match=f"Errno {errno.EFBIG}"):
        tx._txbuf.push(SIZE // 2)


def test_the_tones_return_after_a_buffer_and_the_oscillator_leaks_until_powered_down(bench, plutos):
    tx, rx = plutos(bench)
    rx.rx_hardwaregain_chan0, tx.tx_hardwaregain_chan0 = 50, -10
    tx.dds_single_tone(300_000, 0.5)
    repeat(tx, 0 * TONE)
    assert level_dbfs(fresh(rx)) < -45
    tx.tx_destroy_buffer()
    assert peak_hz(fresh(rx)) == pytest.approx(300e3 + 50e-6 * LO, abs=RATE / SIZE)

    tx.dds_scales, tx.tx_hardwaregain_chan0 = [0] * 4, 0
    leaking = fresh(rx)
    assert peak_hz(leaking) == pytest.approx(50e-6 * LO, abs=RATE / SIZE)
    power_down(tx)
    assert level_dbfs(fresh(rx)) < level_dbfs(leaking) - 10


def test_the_amplifier_compresses(make_bench, plutos):
    tx, rx = plutos(make_bench(Channel(saturation_dbm=-5.0)))
    repeat(tx, TONE)
    levels = {}
    for gain_db in (-30, -20, 0):
        tx.tx_hardwaregain_chan0 = gain_db
        levels[gain_db] = level_dbfs(fresh(rx))
    assert levels[-20] - levels[-30] == pytest.approx(10, abs=0.2)
    assert levels[0] == pytest.approx(-5 - 50 + 40, abs=0.3)


def test_rayleigh_fading_has_unit_mean_power_and_deep_fades(make_bench, plutos):
    channel = Channel(doppler_hz=1000.0, rician_k=0.0)
    tx, rx = plutos(make_bench(channel, usb=None))
    repeat(tx, TONE)
    heard = np.concatenate([rx.rx() for _ in range(40)])
    power = np.abs(heard) ** 2
    assert level_dbfs(heard) == pytest.approx(-19, abs=1)
    assert np.mean(power < 0.1 * power.mean()) == pytest.approx(1 - np.exp(-0.1), abs=0.03)


def test_an_echo_ripples_the_band(make_bench, plutos):
    tx, rx = plutos(make_bench(Channel(echo_db=6.0, echo_samples=1), flaws=[Flaws()] * 2))
    levels = []
    for step in range(-3, 5):
        repeat(tx, 2**14 * np.exp(2j * np.pi * np.arange(SIZE) * (step - 0.5) / 8 * 0.875))
        levels.append(level_dbfs(fresh(rx)))
    assert 6 < np.ptp(levels) <= 20 * np.log10(1.5 / 0.5) + 0.1


def test_nonsense_gets_an_error_and_the_server_carries_on(bench):
    address = bench.servers[0].server_address
    assert address[0] == "127.0.0.1"
    with socket.create_connection(address) as client, client.makefile("rwb", 0) as stream:
        for command, code in {
            b"ZPRINT": errno.EINVAL,
            b"\xff\xfe": errno.EINVAL,
            b"READ iio:device0 nothing": errno.ENOENT,
            b"OPEN iio:device3 many 00000003": errno.EINVAL,
            b"OPEN iio:device3 99999999998 00000003": errno.EINVAL,
            b"READBUF iio:device3 4096": errno.EBADF,
            b"WRITEBUF iio:device2 99999999999": errno.EBADF,
        }.items():
            stream.write(command + b"\r\n")
            assert int(stream.readline()) == -code
    assert adi.Pluto(bench.uris[0]).sample_rate == 30_720_000
