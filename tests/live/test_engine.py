"""The engine and its audience, without a browser."""

import io
import queue
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from semlink import Link, SemlinkError, modem, samples
from semlink.live import audience as audience_module
from semlink.live import rig
from semlink.live.audience import Audience
from semlink.live.controls import Dial
from semlink.live.pictures import ROUND_BUDGET_S, Pacer
from semlink.live.scope import BINS, Scope
from semlink.live.views import MAX_UPLOAD_BYTES, pack, unpack
from semlink.progress import announce
from semlink.radio import RadioSettings
from semlink.radio.gain_map import GainMap, Point, Setup


class Viewer:
    """Speaks to an audience as a page does."""

    def __init__(self, audience):
        self._audience, self._views = audience, queue.Queue()

    def tell(self, kind, payload=b"", **fields):
        self.say(pack({"type": kind, **fields}, payload))

    def say(self, message):
        self._audience.receive(self, message, self._views.put)

    def set(self, **changes):
        self.tell("set", changes=changes)

    def view(self, condition):
        for _ in range(500):
            self.tell("next")
            view, self.pixels = unpack(self._views.get(timeout=180), limit=2**20)
            if condition(view):
                return view
        raise AssertionError(f"no such view came; the last said '{view['text']}'")

    def round(self, **controls):
        def fits(view):
            return "round" in view and controls.items() <= view["round"]["controls"].items()

        return self.view(fits)["round"]

    def status(self, name):
        return self.view(lambda view: view["status"] == name)

    def notice(self):
        return self.view(lambda view: view["notice"])["notice"]


@pytest.fixture
def start(stack, make_engine):
    def make(*model, **setup):
        engine = make_engine(*model, **setup)
        audience = stack.enter_context(closing(Audience(engine)))
        return engine, Viewer(audience), Viewer(audience)

    return make


def test_the_figures_are_those_of_the_pixels_shown_and_both_links_get_the_same_symbols(start):
    _, viewer, _ = start()
    round_ = viewer.round()
    assert round_["shape"] == [10, 28, 28, 1]
    sent, *received = np.frombuffer(viewer.pixels, np.uint8).reshape(3, 10, -1).astype(float)
    for link, pixels in zip(("ours", "classical"), received, strict=True):
        psnr_db = 10 * np.log10(255**2 / ((sent - pixels) ** 2).mean(axis=1))
        assert round_[link]["psnr_db"] == pytest.approx(psnr_db.mean())
        assert round_[link]["symbols"] == 204.8
    assert round_["verdict"] == round_["ours"]["verdict"] == "0"
    viewer.set(sample=1)
    assert viewer.round(sample=1)["ours"]["verdict"] == "7"


def test_every_choice_on_the_menu_runs(start):
    engine, viewer, _ = start(radio="ideal")
    assert viewer.round()["snr_db_measured"] is None
    for baseline in engine.menu.baselines:
        viewer.set(baseline=baseline)
        assert viewer.round(baseline=baseline)["classical"]["psnr_db"] > 12
    for channel in ("awgn", "rayleigh", "sim"):
        viewer.set(channel=channel, snr_db=20, baseline="qam256")
        assert viewer.round(channel=channel)["radio"] == channel
    for model in engine.menu.models:
        viewer.set(model=model, size=32)
        assert viewer.round(model=model)["ours"]["psnr_db"] > 15


def test_a_users_own_codec_runs_and_its_file_is_run_once(start, tmp_path, capsys):
    (tmp_path / "mine.py").write_text("""
from semlink.codecs.learned import AnalogCodec, CodecInfo

def codec():
    print("made")
    info = CodecInfo("mine", "ab" * 8, (32, 32, 3), 1536)
    encode = lambda tiles: tiles.reshape(len(tiles), -1) - 127.5
    return AnalogCodec(info, encode, lambda y, _: y.reshape(-1, 32, 32, 3) * 0.3 + 0.5, (0, 20))
""")
    engine, viewer, _ = start(f"{tmp_path}/mine.py:codec", size=32)
    round_ = viewer.round()
    assert round_["ours"]["symbols"] == round_["classical"]["symbols"] == 1536
    assert capsys.readouterr().out == "made\n"
    assert start(engine.setup.first[1])[0].menu.models[0] == "mine"


def test_the_gain_slider_moves_a_real_radio_and_stop_silences_it(pluto, start):
    engine, viewer, _ = start(**pluto.options)
    assert pluto.is_silent()  # Nobody is watching yet.
    assert engine.menu.channels[pluto.options["radio"]] == Dial("tx_gain_db", -80, -10)
    strong_db = viewer.round()["snr_db_measured"]
    viewer.set(tx_gain_db=-40)
    assert strong_db - viewer.round(tx_gain_db=-40)["snr_db_measured"] == pytest.approx(10, abs=2)
    viewer.set(tx_gain_db=0)
    assert "from -80 to -10" in viewer.notice()
    assert pluto.tx.gain_db == -40
    viewer.set(running=False)
    viewer.status("stopped")
    assert pluto.is_silent()
    viewer.set(running=True)
    viewer.status("running")
    assert (pluto.tx.gain_db, pluto.tx.powered_down) == (-40, False)
    viewer.set(channel="awgn")
    viewer.round(channel="awgn")
    assert pluto.is_silent()


def test_a_duty_cycle_holds_back_the_next_round(start):
    engine, viewer, _ = start(radio="sim", settings=RadioSettings(duty_cycle=1e-6))
    viewer.round()
    assert engine.round.contest.air_s == pytest.approx(2 * modem.burst_samples(2048) / 4e6)
    viewer.set(snr_db=3)
    viewer.view(lambda view: view["controls"]["snr_db"] == 3)
    viewer.view(lambda view: True)  # Only the heartbeat brings this one.
    assert engine.round.number == 1


def test_a_calibrated_radio_has_an_snr_slider(pluto, make_engine, monkeypatch, tmp_path):
    monkeypatch.setenv("SEMLINK_CACHE", str(tmp_path))
    setup = Setup("virtual-0-0", "virtual-0-0", 2_450_000_000, 4_000_000)
    GainMap(setup, (Point(-50, 45, 0.8), Point(-30, 45, 20.8))).save()
    engine = make_engine(snr_db=10, **pluto.options)
    assert engine.menu.channels[pluto.options["radio"]] == Dial("snr_db", 1, 20.5)
    engine.set(channel="awgn", snr_db=25)
    engine.set(channel=pluto.options["radio"])
    assert engine.order.controls.snr_db == 20.5


def test_it_recovers_when_the_radio_is_plugged_in_again(pluto, start):
    _, viewer, _ = start(**pluto.options)
    viewer.round()
    pluto.server.disconnect(3600)
    assert "does not answer" in viewer.status("waiting")["text"]
    viewer.set(tx_gain_db=-35)
    pluto.server.disconnect(0)
    assert viewer.round(tx_gain_db=-35)["ours"]["psnr_db"] > 20
    assert pluto.tx.gain_db == -35


def test_a_page_that_falls_silent_stops_the_radio_for_good(pluto, start, until, monkeypatch):
    _, viewer, _ = start(**pluto.options)
    viewer.round()
    with monkeypatch.context() as patch:
        patch.setattr(audience_module, "LEASE_S", 0.1)
        viewer.set()
        until(pluto.is_silent)
    assert not viewer.status("stopped")["controls"]["running"]


def test_a_model_that_cannot_be_loaded_says_why_and_another_can_be_chosen(start, monkeypatch):
    _, viewer, _ = start()
    viewer.round()
    steps, open_codec = queue.Queue(), rig.open_codec

    def load_slowly(bundle, fpga):
        announce("Compiling the overlay")
        raise steps.get(timeout=180)

    monkeypatch.setattr(rig, "open_codec", load_slowly)
    viewer.set(model="photo")
    assert viewer.view(lambda view: view["text"] == "Compiling the overlay")["status"] == "loading"
    steps.put(SemlinkError("No bitstream fits."))
    assert viewer.status("failed")["text"] == "No bitstream fits."
    monkeypatch.setattr(rig, "open_codec", open_codec)
    viewer.set(model="digits", sample=2, running=True)
    assert viewer.round(sample=2)["ours"]["psnr_db"] > 20


def test_a_camera_picture_goes_when_its_page_does(start, until):
    engine, booth, other = start("photo", size=32)
    other.round()
    booth.set(source="camera")
    booth.tell("feed", bytes([200, 10, 10, 255]) * 256**2, source="camera")
    other.view(lambda _: other.pixels[:3] == bytes([200, 10, 10]))
    other.set(running=False)
    other.status("stopped")
    booth.tell("leave")
    until(lambda: engine.round is None)
    assert (engine.order.picture, engine.order.controls.source) == (None, "sample")


def test_it_goes_too_while_the_radio_is_away_and_only_one_page_films(start, monkeypatch):
    def unplugged(*_):
        raise SemlinkError("The radio does not answer.")

    engine, booth, other = start("photo", size=32)
    other.set(source="camera")
    booth.set(source="camera")
    booth.tell("feed", bytes([200, 10, 10, 255]) * 256**2, source="camera")
    other.tell("feed", bytes([10, 10, 200, 255]) * 256**2, source="camera")
    other.view(lambda _: other.pixels[:3] == bytes([200, 10, 10]))
    monkeypatch.setattr(rig.Rig, "send", unplugged)
    other.status("waiting")
    booth.tell("leave")
    assert engine.round is None


def test_bad_messages_get_a_notice_and_change_nothing(start):
    engine, viewer, _ = start()
    viewer.set(running=False)
    before = engine.order
    Image.fromarray(samples.photos()[0]).save(png := io.BytesIO(), "PNG")
    cases = [
        (pack({"type": "upload", "name": "a.png"}, png.getvalue()[:999]), "a.png cannot be read"),
        (pack({"type": "upload", "name": "a.txt"}, b"text"), "a.txt is not a JPEG"),
        (pack({"type": "upload", "name": "b"}, bytes(MAX_UPLOAD_BYTES + 1)), "not understood"),
        (pack({"type": "feed", "source": "camera"}, b"short"), "wrong size"),
        (pack({"type": "set", "changes": {"model": "../elsewhere"}}), "model is one of"),
        (pack({"type": "set", "changes": {"channel": "ip:127.0.0.1:1"}}), "channel is one of"),
        (pack({"type": "set", "changes": {"snr_db": "3"}}), "goes from -5 to 25"),
        (pack({"type": "set", "changes": {"sample": 0.5}}), "whole number"),
        (pack({"type": "set", "changes": {"self": 1}}), "no control 'self'"),
        (pack({"type": "set", "changes": []}), "not understood"),
        (b"", "cannot be read"),
    ]
    for message, reason in cases:
        viewer.say(message)
        assert reason in viewer.notice()
    assert engine.order == before


def test_python_ends_and_the_radio_is_silenced_though_the_engine_is_left_open(pluto):
    script = f"""
from semlink.live.engine import Engine
from semlink.live.setup import RadioSettings, Setup
engine = Engine(Setup("digits", baseline="qam256", **{pluto.options!r}))
engine.watch(3600)
while engine.round is None:
    engine.news.wait(), engine.news.clear()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=400)
    assert pluto.is_silent()


@pytest.mark.parametrize("start_side", [32, 256])
@pytest.mark.parametrize(("tile_s", "side"), [(0.001, 256), (0.012, 128), (0.04, 64), (1, 32)])
def test_the_size_settles_on_what_the_machine_keeps_up_with(start_side, tile_s, side):
    pacer, sides = Pacer(start_side), []
    for number in range(100):
        hiccup_s = 10 * ROUND_BUDGET_S * (number % 7 == 0)
        pacer.took(0.02 + tile_s * (pacer.side // 32) ** 2 + hiccup_s)
        sides.append(pacer.side)
    assert len(set(sides[50:])) == 1
    assert sides[-1] == side


def test_the_spectrum_of_a_short_burst_stands_its_snr_above_the_noise():
    with Link("digits", radio="sim", snr_db=15) as link:
        scope = Scope.of(link, link.send(samples.digits()[0][:10]))
    shares = np.abs(np.arange(BINS) / BINS - 0.5)
    band, noise = scope.spectrum_db[shares < 0.35], scope.spectrum_db[shares > 0.45]
    assert np.median(band) - np.median(noise) == pytest.approx(15, abs=2)
    assert np.abs(scope.constellation.real).mean() == pytest.approx(1, abs=0.05)


def test_a_tone_has_its_place_and_its_power_and_nothing_heard_is_no_error():
    tone = np.exp(2j * np.pi * 0.25 * np.arange(4096)).astype(np.complex64)
    spectrum_db = Scope(tone, [tone], 1e6, len(tone)).spectrum_db
    assert spectrum_db.argmax() == BINS * 3 // 4
    assert np.mean(10 ** (spectrum_db / 10)) == pytest.approx(1, rel=1e-3)
    nothing = Scope(tone[:0], [], None, 0)
    assert np.isfinite(nothing.spectrum_db).all() and not len(nothing.constellation)
