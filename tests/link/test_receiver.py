from dataclasses import replace

import numpy as np
import pytest

from semlink import Link, receiver, samples
from semlink.polar import acceleration
from semlink.radio import RadioSettings
from semlink.tiling import cut

DIGITS = np.tile(samples.digits()[0], (4, 1, 1))[..., None]


def arrivals(stream=0):
    """The five bursts of 80 digits each that carry `DIGITS`."""
    with Link(radio="ideal") as link:
        ((tiles, headers),) = cut([DIGITS], link.codec.info, stream=stream, pictures=len(DIGITS))
        return link.radio.carry(link.codec.encode(tiles, headers, None))


class Replay:
    name = "replay"
    report, close = dict, dict

    def __init__(self, heard):
        self.heard = heard

    def receive(self, idle_s):
        return ([arrival] for arrival in self.heard)


@pytest.fixture
def hear(monkeypatch):
    def hear(heard):
        monkeypatch.setattr(receiver, "open_listener", lambda *_, **__: Replay(heard))
        with receiver.Receiver(
            "digits", "model", "x.sigmf-meta", record=None, settings=RadioSettings()
        ) as end:
            runs = [*end.receive(None), *end.finish()]
            return [run.first for run in runs], end.report()

    return hear


def test_lost_bursts_at_the_start_middle_and_end_are_all_reported(hear):
    firsts, report = hear(arrivals()[1::2])
    assert firsts == [80, 240]
    assert report["lost"] == [[0, 79], [160, 239], [320, 399]]
    assert (report["images"], report["frames"], report["frames_lost"]) == (160, 40, 24)
    assert (report["bursts"], report["bursts_lost"]) == (5, 3)


def test_a_second_stream_does_not_overwrite_the_first(hear):
    firsts, report = hear(arrivals(stream=7)[:1] + arrivals(stream=8)[:2])
    assert firsts == [0, 400, 480]
    assert report["lost"] == [[80, 399], [560, 799]]


def test_a_failed_frame_marks_its_ten_digits(hear):
    heard = arrivals()
    heard[1].symbols[2048:4096] = 0
    assert hear(heard)[1]["damaged"] == [[90, 99]]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"codec_id": 0x123456}, "another bundle (hash 123456)"),
        ({"height": 60_000, "width": 60_000}, "megapixels"),
        ({"tile": 1}, "outside their picture"),
    ],
)
def test_a_burst_that_cannot_be_ours_is_named_and_gives_no_picture(hear, fields, reason):
    first = arrivals()[0]
    firsts, report = hear([replace(first, header=replace(first.header, **fields))])
    assert not firsts
    assert reason in next(iter(report["bursts_refused"]))


def test_the_polar_kernel_is_loaded_before_a_radio_starts_to_capture(monkeypatch):
    events = []
    monkeypatch.setattr(acceleration, "_calls", 0)
    monkeypatch.setattr(acceleration, "_llrs", 0)
    monkeypatch.setattr(acceleration, "_load", lambda: events.append("load"))
    monkeypatch.setattr(
        receiver, "open_listener", lambda *_, **__: events.append("listen") or Replay([])
    )
    with receiver.Receiver("digits", "model", "local:", record=None, settings=RadioSettings()):
        assert events == ["load", "listen"]
