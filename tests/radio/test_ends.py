"""A sender and a listener on a radio each, in real time."""

import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from semlink import modem
from semlink.errors import SemlinkError
from semlink.radio import ends, open_listener, open_sender
from semlink_sim.pluto.clock import WallClock


@pytest.fixture
def bench(make_bench):
    """At this pace the radio's queue alone holds 10 s of the host's time."""
    return make_bench(clock=WallClock(speed=0.1))


@pytest.fixture
def make_ends(stack, settings):
    def make(bench, record=None, **changes):
        own = replace(settings, **changes)
        sender = stack.enter_context(closing(open_sender(bench.uris[0], settings=own)))
        listener = open_listener(bench.uris[1], settings=own, record=record)
        return sender, stack.enter_context(closing(listener))

    return make


def take(listener, count):
    arrivals = []
    for more in listener.receive(idle_s=10):
        arrivals += more
        if len(arrivals) >= count:
            break
    return arrivals


def wait_for(condition):
    while not condition():
        time.sleep(0.01)


@pytest.mark.parametrize("sample_format", ["ci16_le", "cf32_le"])
def test_the_last_burst_has_left_before_closing_and_the_recording_holds_them_all(
    bench, make_ends, make_bursts, true_snrs_db, is_silent, tmp_path, sample_format
):
    path, bursts = tmp_path / "heard.sigmf-meta", make_bursts(6, symbols=16_384)
    sender, listener = make_ends(bench, record=path, sample_format=sample_format)
    sender.transmit(iter(bursts))
    sender.close()
    live_db = true_snrs_db(bursts, take(listener, 6))
    listener.close()
    assert live_db.min() > 19
    assert all(map(is_silent, bench.radios))
    assert listener.report()["receiver"]["overflows"] == 0
    replayed = take(open_listener(str(path)), 6)
    assert true_snrs_db(bursts, replayed) == pytest.approx(live_db, abs=0.05)


def test_a_burst_that_was_pushed_again_is_heard_once(bench, make_ends, make_bursts, true_snrs_db):
    (sender, listener), (first, second) = make_ends(bench), make_bursts(2)
    sender.transmit([first, first, second])
    assert true_snrs_db([first, second], take(listener, 2)).min() > 18
    assert listener.report()["bursts_dropped"] == {"repeated": 1}


def test_a_listener_stops_after_a_quiet_time(bench, make_ends):
    _, listener = make_ends(bench)
    assert list(listener.receive(idle_s=0.05)) == []


def test_a_listener_that_falls_behind_counts_overflows(make_bench, make_ends, monkeypatch):
    monkeypatch.setattr(ends, "CAPTURE_SAMPLES", 8192)
    monkeypatch.setattr(ends, "BACKLOG_BUFFERS", 1)
    bench = make_bench(usb=None)
    _, listener = make_ends(bench)
    wait_for(listener._backlog.full)
    bench.air.clock.wait_until(bench.air.clock.now() + 10)
    assert list(listener.receive(idle_s=0.02)) == []
    assert listener.report()["receiver"]["overflows"] == 1


def test_both_ends_come_back_after_being_unplugged(bench, make_ends, make_bursts, true_snrs_db):
    (sender, listener), bursts = make_ends(bench), make_bursts(2)
    for server in bench.servers:
        server.disconnect(0.05)
    wait_for(lambda: bench.radios[1]._capture)
    sender.transmit(bursts)
    assert true_snrs_db(bursts, take(listener, 2)).min() > 18
    assert sender.report()["transmitter"]["interruptions"] == 1
    assert listener.report()["receiver"]["interruptions"] == 1


def test_a_listener_hands_over_what_it_has_before_it_gives_up(bench, make_ends, make_bursts):
    sender, listener = make_ends(bench, retries=1)
    sender.transmit(make_bursts(3))
    heard = bench.air.clock.now() * 4e6 // ends.CAPTURE_SAMPLES
    wait_for(lambda: listener._backlog.qsize() > heard)
    bench.servers[1].disconnect(600)
    arrivals = []
    with pytest.raises(SemlinkError, match="does not answer"):
        for more in listener.receive(idle_s=None):
            arrivals += more
    assert len(arrivals) == 3


def test_the_duty_cycle_spaces_the_bursts(make_bench, settings, make_bursts, monkeypatch):
    naps = []
    monkeypatch.setattr(ends, "time", type("Time", (), {"monotonic": float, "sleep": naps.append}))
    sender = open_sender(make_bench().uris[0], settings=replace(settings, duty_cycle=0.1))
    with closing(sender):
        sender.transmit(make_bursts(2))
    assert naps == pytest.approx([0, 10 * modem.burst_samples(2048) / 4e6])


def test_an_overflow_that_splices_two_bursts_does_not_pass_one_off_as_the_other(make_bursts):
    first, second = make_bursts(2, symbols=16_384)
    a, b = modem.transmit(first), modem.transmit(second)
    (arrival,) = modem.receive(np.concatenate([a[:10_000], b[10_000:]]))
    assert arrival.header == first.header
    assert abs(np.vdot(arrival.symbols[-4096:], second.symbols.ravel()[-4096:])) < 0.1 * 4096
