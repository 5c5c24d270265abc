import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from semlink.cli import semlink
from semlink.errors import SemlinkError
from semlink.radio import open_radio
from semlink.radio.calibration import map_gains, measure_snr_db, survey
from semlink.radio.gain_map import GainMap, Point, Setup
from semlink_sim.pluto.channel import Channel


def test_an_snr_on_a_real_radio_comes_from_its_calibration(make_bench, settings, is_silent):
    bench = make_bench(Channel(path_loss_db=25), usb=None)
    tx, rx = bench.uris
    with pytest.raises(SemlinkError, match="semlink calibrate"):
        open_radio(tx, rx_spec=rx, snr_db=10, settings=settings)

    command = ["calibrate", "--tx-radio", tx, "--rx-radio", rx, "--timeout-s", "60", "--json"]
    report = json.loads(CliRunner().invoke(semlink, command, catch_exceptions=False).stdout)
    assert all(map(is_silent, bench.radios))
    assert max(point["tx_gain_db"] for point in report["gains"]) <= -10
    assert report["gains"][-1]["rx_gain_db"] < report["gains"][0]["rx_gain_db"]

    with closing(open_radio(tx, rx_spec=rx, snr_db=10, settings=settings)) as radio:
        assert measure_snr_db(radio) == pytest.approx(10, abs=0.5)
        for snr_db in (0.5, 17.2, 31):
            radio.set_snr_db(snr_db)
            assert measure_snr_db(radio) == pytest.approx(snr_db, abs=0.5)
        assert radio.rx.faults.clipped_buffers == 0
        with pytest.raises(SemlinkError, match="calibrated from"):
            radio.set_snr_db(50)
    with pytest.raises(SemlinkError, match="semlink calibrate"):
        open_radio(rx, rx_spec=tx, snr_db=10, settings=settings)


def test_the_survey_finds_the_wifi(make_bench, make_duplex):
    channel = Channel(wifi_duty=0.3, wifi_frequency_hz=2.437e9)
    radio = make_duplex(make_bench(channel, usb=None), rate_hz=8e6)
    channels = survey(radio)
    assert 2.4e9 < channels[0].frequency_hz < channels[-1].frequency_hz < 2.4835e9
    for found in channels:
        overlaps = abs(found.frequency_hz - 2.437e9) < 14e6
        assert found.busy == (pytest.approx(0.3, abs=0.2) if overlaps else 0)
    assert radio.rx.settings.frequency_hz == 2.45e9
    assert radio.tx.settings.tx_gain_db == -30


def test_a_link_that_carries_nothing_gives_no_map(make_bench, make_duplex):
    with pytest.raises(SemlinkError, match="antennas"):
        map_gains(make_duplex(make_bench(Channel(path_loss_db=150), usb=None)), -80)


@pytest.mark.parametrize("damage", [lambda text: text[:20], lambda t: t.replace('t": 1', 't": 2')])
def test_a_damaged_or_newer_map_asks_for_a_calibration(damage):
    setup = Setup("a", "b", 915_000_000, 4_000_000)
    GainMap(setup, (Point(-40, 60, 5.0), Point(-37, 54, 8.0))).save()
    assert GainMap.load(setup).gains_db(6) == (-39, 54)
    setup.path.write_text(damage(setup.path.read_text()))
    with pytest.raises(SemlinkError, match="semlink calibrate"):
        GainMap.load(setup)
