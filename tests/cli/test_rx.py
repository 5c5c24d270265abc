import gc
import json
import os
import signal
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from semlink import Link, receiving, samples, transmitter
from semlink.images.pictures import write_png
from semlink.images.sources import find_sources
from semlink.radio import open_sender
from semlink.streams import Reception

DIGITS = samples.digits()[0]
AIR = ("--radio", "air.sigmf-meta")


def numbers():
    return sorted(int(path.stem) for path in Path("out").glob("*.png"))


def test_a_reference_leaves_out_the_broken_file_that_tx_left_out(semlink):
    Path("in").mkdir()
    for index in range(3):
        Image.fromarray(DIGITS[index]).save(f"in/{index}.png")
    Path("in/1.png").write_text("not a picture")
    semlink("tx", "in", *AIR, "--repeat", 2)
    report = json.loads(semlink("rx", *AIR, "--reference", "in", "--json").stdout)
    assert report["images"] == 4
    assert report["psnr_db"] > 20


@pytest.mark.parametrize("out", ["out", "received"])
def test_both_ends_find_the_same_pictures_in_a_folder_that_holds_outputs(semlink, out):
    for index in range(3):
        Image.fromarray(DIGITS[index]).save(f"z{index}.png")
    semlink("send", ".")
    for _ in range(2):
        sent = json.loads(semlink("tx", ".", *AIR, "--json").stdout)
        report = json.loads(semlink("rx", *AIR, "--reference", ".", "--out", out, "--json").stdout)
        assert sent["images"] == report["images"] == 3
        assert report["psnr_db"] > 20


@pytest.fixture
def reference():
    with Link() as link:
        return receiving.Reference(find_sources([DIGITS[:7], DIGITS[7:10]]), link.codec.info)


def test_scoring_an_endless_stream_takes_no_more_memory_as_it_goes(reference):
    pictures = np.resize(DIGITS[:10], (50, 28, 28, 1))

    def held_after(rounds):
        for first in rounds:
            reference.score(Reception(first, pictures, first, skipped=0))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(range(0, 500, 50)), held_after(range(500, 3000, 50))
    finally:
        tracemalloc.stop()
    assert late - early < 20_000  # Each picture's scores would take 80,000 bytes.
    assert reference.report()["ssim"] == pytest.approx(1)


def test_joining_an_endless_stream_late_scores_every_lost_picture_as_grey(reference):
    lost = 2**31 + 5
    reference.score(Reception(lost, DIGITS[3:6, :, :, None], lost, skipped=lost))
    psnr_db = 10 * np.log10(255**2 / np.square(DIGITS[:10] - 128.0).mean(axis=(1, 2)))
    assert reference.report()["psnr_db"] == pytest.approx(psnr_db.mean())


def test_ctrl_c_keeps_every_picture_that_the_report_counts(semlink, monkeypatch):
    def write_and_interrupt(picture, path):
        if path.stem == "000083":
            time.sleep(0.3)  # for the main thread to run ahead, as it does of a slow disk
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        write_png(picture, path)

    np.save("digits.npy", DIGITS)
    semlink("tx", "digits.npy", *AIR, "--repeat", 10)
    monkeypatch.setattr(receiving, "write_png", write_and_interrupt)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        report = json.loads(semlink("rx", *AIR, "--reference", "digits.npy", "--json").stdout)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert 80 <= report["images"] < 1000
    assert numbers() == list(range(report["images"]))
    assert report["psnr_db"] > 20


def test_an_earlier_runs_picture_does_not_pass_for_a_lost_one(semlink):
    np.save("digits.npy", DIGITS)
    semlink("tx", "digits.npy", *AIR, "--repeat", 2)
    semlink("rx", *AIR)
    Path("out/000090 kept.png").touch()
    samples = np.memmap("air.sigmf-data", "<i2").reshape(-1, 2)
    samples[27_500:50_000] = 0  # the second burst of three
    samples.flush()
    assert json.loads(semlink("rx", *AIR, "--json").stdout)["lost"] == [[80, 159]]
    Path("out/000090 kept.png").unlink()
    assert numbers() == [*range(80), *range(160, 200)]
    assert len(list(Path("out/earlier").iterdir())) == 80


@pytest.mark.parametrize(
    ("samples_kept", "cause"), [(200, "same --frequency-hz"), (2200, "(header cut short)")]
)
def test_rx_says_why_it_has_no_picture(semlink, samples_kept, cause):
    np.save("digit.npy", DIGITS[:1])
    semlink("tx", "digit.npy", *AIR)
    os.truncate("air.sigmf-data", 4 * samples_kept)
    assert cause in semlink("rx", *AIR).stderr


@pytest.mark.parametrize(("options", "duty_cycle"), [((), 0.1), (("--duty-cycle", 1), 1)])
def test_tx_leaves_rx_time_unless_told_otherwise(semlink, monkeypatch, options, duty_cycle):
    def open_and_note(radio, settings):
        noted.append(settings.duty_cycle)
        return open_sender(radio, settings=settings)

    noted = []
    monkeypatch.setattr(transmitter, "open_sender", open_and_note)
    np.save("digit.npy", DIGITS[:1])
    semlink("tx", "digit.npy", *AIR, *options)
    assert noted == [duty_cycle]
