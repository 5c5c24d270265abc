"""Every URI in these tests is a virtual radio on 127.0.0.1."""

from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest

from semlink import modem
from semlink.radio import RadioSettings, device
from semlink.radio.duplex import DuplexRadio
from semlink_sim.pluto.bench import Bench
from semlink_sim.pluto.channel import Channel
from semlink_sim.pluto.clock import SampleClock


@pytest.fixture(autouse=True)
def _own_cache_and_short_waits(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(device, "FIRST_BACKOFF_S", 0.02)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def make_bench(stack):
    """Two poor radios 50 ppm apart, behind USB. Time is counted in samples unless told."""

    def make(channel=Channel(), clock=None, **options):  # noqa: B008
        return stack.enter_context(Bench(clock or SampleClock(), channel, **options))

    return make


@pytest.fixture
def bench(make_bench):
    return make_bench()


@pytest.fixture
def settings():
    """With a timeout that a loaded host does not reach by accident."""
    return RadioSettings(timeout_s=60)


@pytest.fixture
def make_duplex(stack, settings):
    def make(bench, radios=2, **changes):
        uris = bench.uris[0], bench.uris[1] if radios == 2 else None
        radio = DuplexRadio(*uris, replace(settings, **changes), clock=bench.air.clock.now)
        return stack.enter_context(closing(radio))

    return make


@pytest.fixture
def make_bursts():
    def make(count, symbols=2048, first=0):
        phases = np.random.default_rng(first).random((count, symbols))
        rows = np.exp(2j * np.pi * phases).astype(np.complex64)
        return [modem.wrap(row, sequence=first + number) for number, row in enumerate(rows)]

    return make


@pytest.fixture
def true_snrs_db():
    """Checks that each burst arrived in its place, and compares it with what was sent."""

    def compare(bursts, arrivals):
        assert [arrival and arrival.header for arrival in arrivals] == [b.header for b in bursts]
        errors = [a.symbols - b.symbols.ravel() for a, b in zip(arrivals, bursts, strict=True)]
        return np.array([-10 * np.log10(np.mean(np.abs(error) ** 2)) for error in errors])

    return compare


@pytest.fixture
def is_silent():
    def check(radio):
        chip = radio.chip
        quiet = chip.tx.gain_db == -89.75 and not any(tone.scale for tone in chip.tones)
        return bool(quiet and chip.tx.powered_down and not chip.loopback)

    return check
