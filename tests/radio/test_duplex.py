"""Both ends in one process: `--radio sim`, and URIs with all their faults."""

import time
from contextlib import closing

import numpy as np
import pytest

from semlink.errors import SemlinkError
from semlink.radio import open_radio
from semlink.radio.device import BUFFER_SAMPLES, RX_QUEUE_BUFFERS, Transceiver
from semlink_sim.pluto.channel import Channel
from semlink_sim.pluto.clock import WallClock


def before_call(monkeypatch, method, number, action):
    """Run `action` just before the driver's `method` is called for the `number`th time."""
    original, calls = getattr(Transceiver, method), iter(range(1, 10**6))

    def wrapped(*args):
        if next(calls) == number:
            action()
        return original(*args)

    monkeypatch.setattr(Transceiver, method, wrapped)


def test_sim_gives_and_measures_the_snr_that_is_asked_for(make_bursts, true_snrs_db):
    bursts = make_bursts(2, symbols=16_384)
    with closing(open_radio("sim")) as radio:
        assert radio.carry(bursts)[0].snr_db == pytest.approx(10, abs=0.5)
        for snr_db in (40, -2, 25, 3.3):
            radio.set_snr_db(snr_db)
            arrivals = radio.carry(bursts)
            assert [arrival.snr_db for arrival in arrivals] == pytest.approx([snr_db] * 2, abs=0.5)
            assert true_snrs_db(bursts, arrivals) == pytest.approx(snr_db, abs=0.7)
        radio.set_snr_db(-20)
        assert radio.carry(bursts) == [None, None]
        assert radio.report()["bursts_resent"] == 0
        with pytest.raises(SemlinkError, match="reaches 45 dB"):
            radio.set_snr_db(60)


def test_sim_depends_on_its_seed_and_not_on_the_pace_of_the_host(make_bursts, monkeypatch):
    def run(seed):
        with closing(open_radio("sim", snr_db=-20, seed=seed)) as radio:
            radio.carry(make_bursts(1))  # Waiting for a lost burst is where a clock is read.
            radio.set_snr_db(5)
            return np.concatenate([a.symbols for a in radio.carry(make_bursts(9))]), radio.report()

    symbols, report = run(1)
    assert not np.array_equal(symbols, run(2)[0])
    before_call(monkeypatch, "push", 1, lambda: time.sleep(0.3))
    np.testing.assert_equal(run(1), (symbols, report))


@pytest.mark.parametrize("radios", [1, 2])
@pytest.mark.parametrize("rate_hz", [1e6, 4e6, 20e6])
def test_bursts_arrive_in_order_despite_a_stale_queue(
    make_bench, make_duplex, make_bursts, true_snrs_db, radios, rate_hz
):
    bench = make_bench(Channel(path_loss_db=45))
    radio = make_duplex(bench, radios, frequency_hz=915e6, rate_hz=rate_hz)
    for count in (10, 1):
        bursts = make_bursts(count, first=count)
        assert true_snrs_db(bursts, radio.carry(bursts)).min() > 15
        bench.air.clock.wait_until(bench.air.clock.now() + 10)
    assert radio.report()["bursts_resent"] == 0
    assert radio.carry([]) == []


def test_bursts_arrive_in_real_time(make_bench, settings, make_bursts, true_snrs_db, is_silent):
    bench, bursts = make_bench(clock=WallClock(speed=0.1)), make_bursts(10)
    with closing(open_radio(bench.uris[0], rx_spec=bench.uris[1], settings=settings)) as radio:
        assert true_snrs_db(bursts, radio.carry(bursts)).min() > 18
    assert radio.report()["receiver"]["serial"] == "virtual-0-1"
    assert all(map(is_silent, bench.radios))


@pytest.mark.parametrize("board", ["pluto", "ad9361"])
def test_one_radio_under_two_names_is_noticed(make_bench, settings, is_silent, board):
    bench = make_bench(board=board)
    alias = bench.uris[0].replace("127.0.0.1:", "127.0.0.1:0")  # the same port
    with pytest.raises(SemlinkError, match="same radio"):
        open_radio(bench.uris[0], rx_spec=alias, settings=settings)
    assert is_silent(bench.radios[0])


def test_an_overflow_is_counted_and_is_not_blamed_on_the_channel(
    bench, make_duplex, make_bursts, true_snrs_db, monkeypatch
):
    clock, radio, bursts = bench.air.clock, make_duplex(bench), make_bursts(8)
    before_call(monkeypatch, "push", 3, lambda: clock.wait_until(clock.now() + 1))
    assert true_snrs_db(bursts, radio.carry(bursts)).min() > 18
    assert radio.report()["receiver"]["overflows"] == 1
    assert radio.report()["bursts_resent"] > 0


def test_a_burst_that_an_overflow_cuts_in_two_is_sent_again(
    make_bench, make_duplex, make_bursts, true_snrs_db, monkeypatch
):
    bench, bursts = make_bench(usb=None), make_bursts(1, symbols=16_384)
    clock, radio = bench.air.clock, make_duplex(bench)
    buffer_s = BUFFER_SAMPLES / 4e6
    late_s = (RX_QUEUE_BUFFERS - 0.5) * buffer_s
    before_call(monkeypatch, "push", 1, lambda: clock.wait_until(clock.now() + late_s))
    before_call(monkeypatch, "pull", 1, lambda: clock.wait_until(clock.now() + 2 * buffer_s))
    assert true_snrs_db(bursts, radio.carry(bursts)).min() > 18
    assert radio.report()["bursts_resent"] == 1


def test_bursts_that_vanish_with_the_transmitter_are_sent_again(
    make_bench, make_duplex, make_bursts, true_snrs_db, monkeypatch
):
    bench, bursts = make_bench(usb=None), make_bursts(3)
    radio = make_duplex(bench)
    before_call(monkeypatch, "pull", 2, lambda: bench.servers[0].disconnect(0))
    assert true_snrs_db(bursts, radio.carry(bursts)).min() > 18
    assert radio.report()["bursts_resent"] == 2


def test_what_the_channel_loses_is_not_sent_again(make_bench, make_duplex, make_bursts):
    radio = make_duplex(make_bench(Channel(path_loss_db=120)))
    assert radio.carry(make_bursts(9)) == [None] * 9
    assert radio.report()["bursts_resent"] == radio.report()["receiver"]["overflows"] == 0


@pytest.mark.parametrize(("victim", "method"), [(0, "push"), (1, "push"), (1, "pull")])
def test_a_radio_that_is_unplugged_for_a_moment_loses_nothing(
    bench, make_duplex, make_bursts, true_snrs_db, monkeypatch, victim, method
):
    radio, bursts = make_duplex(bench), make_bursts(10)
    before_call(monkeypatch, method, 3, lambda: bench.servers[victim].disconnect(0.05))
    assert true_snrs_db(bursts, radio.carry(bursts)).min() > 18
    assert (radio.tx, radio.rx)[victim].faults.interruptions == 1


@pytest.mark.parametrize("method", ["push", "pull"])
def test_a_stall_is_retried(bench, make_duplex, make_bursts, true_snrs_db, monkeypatch, method):
    radio, bursts = make_duplex(bench, radios=1, timeout_s=1.0), make_bursts(3)
    server, disconnect = bench.servers[0], Transceiver._disconnect
    before_call(monkeypatch, method, 2, lambda: server.stall(600))
    # The stall lasts until the driver has noticed it, however slow the host is.
    monkeypatch.setattr(radio.tx, "_disconnect", lambda: (server.stall(0), disconnect(radio.tx)))
    assert true_snrs_db(bursts, radio.carry(bursts)).min() > 12
    assert radio.tx.faults.interruptions >= 1


def test_retries_end_what_arrived_is_kept_and_a_later_call_recovers(
    bench, make_duplex, make_bursts, true_snrs_db, monkeypatch
):
    radio, bursts = make_duplex(bench, retries=2), make_bursts(10)
    before_call(monkeypatch, "push", 9, lambda: bench.servers[1].disconnect(600))
    arrivals = radio.carry(bursts)
    assert true_snrs_db(bursts[:8], arrivals[:8]).min() > 18
    assert arrivals[8:] == [None, None]
    assert "does not answer" in radio.report()["stopped"]
    with pytest.raises(SemlinkError, match="does not answer"):
        radio.carry(bursts)
    bench.servers[1].disconnect(0)
    assert true_snrs_db(bursts, radio.carry(bursts)).min() > 18
    assert "stopped" not in radio.report()


def test_another_radio_at_the_same_address_is_not_used(bench, make_duplex, make_bursts):
    radio = make_duplex(bench, radios=1)
    bench.radios[0].xml = bench.radios[1].xml
    bench.servers[0].disconnect(0)
    with pytest.raises(SemlinkError, match="now another radio"):
        radio.carry(make_bursts(1))


def test_the_link_holds_on_a_harsh_channel(make_bench, make_duplex, make_bursts, true_snrs_db):
    channel = Channel(70, saturation_dbm=-5, echo_db=6, doppler_hz=5, wifi_duty=0.1, wifi_dbm=-85)
    radio = make_duplex(make_bench(channel), tx_gain_db=-10)
    bursts = make_bursts(6, symbols=16_384)
    assert true_snrs_db(bursts, radio.carry(bursts)).min() > 8
