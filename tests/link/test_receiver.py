from dataclasses import replace

import numpy as np
import pytest

from semlink import Link, receiver, samples
from semlink.polar import acceleration
from semlink.radio import RadioSettings
from semlink.tiling import cut

DIGITS = np.tile(samples.digits()[0], (4, 1, 1))[..., None]


def arrivals(stream=0, pictures=400):
    """The five bursts of 80 digits each that carry `DIGITS`."""
    with Link(radio="ideal") as link:
        ((tiles, headers),) = cut([DIGITS], link.codec.info, stream=stream, pictures=pictures)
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
    def hear(heard, radio="x.sigmf-meta"):
        monkeypatch.setattr(receiver, "open_listener", lambda *_, **__: Replay(heard))
        with receiver.Receiver(
            "digits", "model", radio, record=None, settings=RadioSettings()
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


def alternately(*streams):
    return [arrival for turn in zip(*streams, strict=True) for arrival in turn]


@pytest.mark.parametrize("radio", ["x.sigmf-meta", "local:"])
def test_two_transmitters_at_once_each_keep_their_numbers(hear, radio):
    firsts, report = hear(alternately(arrivals(stream=7), arrivals(stream=8)), radio)
    assert firsts == alternately(range(0, 400, 80), range(400, 800, 80))
    assert (report["images"], report["lost"], report["bursts_lost"]) == (800, [], 0)


def test_two_transmitters_may_have_drawn_the_same_stream_number(hear):
    ahead, behind = arrivals(), arrivals()
    firsts, report = hear([*ahead[:2], *alternately(ahead[2:], behind[:3]), *behind[3:]])
    assert sorted(firsts) == list(range(0, 800, 80))
    assert report["lost"] == []


def test_two_endless_streams_take_their_numbers_in_turn(hear):
    heard = alternately(arrivals(7, pictures=0), arrivals(8, pictures=0))
    firsts, report = hear([*heard[:2], heard[0], *heard[2:4], *heard[5:]])
    assert firsts == [0, 80, 160, 240, 320, 480, 560, 640, 720]
    assert report["lost"] == [[400, 479]]


def test_a_radio_stops_at_the_end_of_a_sender_that_started_again(hear):
    firsts, _ = hear(arrivals(7)[:2] + arrivals(8) + arrivals(9), "local:")
    assert firsts == [0, 80, *range(400, 800, 80)]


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
