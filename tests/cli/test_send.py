import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from semlink import Link, SemlinkError, samples
from semlink.radio.textbook import TextbookChannel

DIGITS, LABELS = samples.digits()


def save(path, picture):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)


def names(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir())


def test_a_stack_gives_what_python_gives(semlink):
    stack = np.tile(DIGITS, (15, 1, 1))[:1493]  # several batches and chunks, and a part frame
    np.save("many.npy", np.asfortranarray(stack))
    np.save("labels.npy", np.tile(LABELS, 15)[:1493])
    report = json.loads(
        semlink("send", "many.npy", "--ebn0-db", 3, "--labels", "labels.npy", "--json").stdout
    )
    with Link(ebn0_db=3) as link:
        result = link.send(stack, np.load("labels.npy"))
    assert np.array_equal(np.load("out/many.npy"), result.received)
    assert {key: report[key] for key in result.report} == result.report
    assert report == json.loads(Path("out/report.json").read_text())
    assert names() == ["many.npy", "report.json"]


def test_a_folder_as_people_keep_it(semlink):
    for index, name in enumerate(["0/a b.PNG", "1/é.JPG", "2/a b.bmp", "3/A B.png", "4/a b-2.png"]):
        save(f"in/{name}", DIGITS[index])
    save("in/.thumbnails/x.png", DIGITS[0])
    for stray in ("._a.png", "notes.txt", "Thumbs.db"):
        Path("in", stray).write_text("not a picture")
    Path("in/0/up").symlink_to("..")
    for _ in range(2):  # the second run must not take the first one's output for input
        report = json.loads(semlink("send", "in", "--out", "in/out", "--json").stdout)
        assert (report["images"], report["frames"], report["accuracy"]) == (5, 1, 1)
    outputs = [file["output"] for file in report["files"]]
    assert outputs == ["a b.png", "é.png", "a b-3.png", "A B-4.png", "a b-2.png"]
    assert [file["verdict"] for file in report["files"]] == list("01234")
    assert names("in/out") == sorted([*outputs, "report.json"])


def test_files_that_are_scored_together_each_keep_their_own_figures(semlink):
    photos = samples.photos()[:, :32, :32]
    pictures = [photos[0], photos[1], photos[2, ..., 0], photos[3, :20], photos[3]]
    for index, picture in enumerate(pictures):
        save(f"in/{index}.png", picture)
    files = json.loads(semlink("send", "in", "--model", "photo", "--json").stdout)["files"]
    for picture, file in zip(pictures, files, strict=True):
        error = np.asarray(Image.open(f"out/{file['output']}"), float) - picture
        assert file["psnr_db"] == pytest.approx(10 * np.log10(255**2 / np.square(error).mean()))
    assert ["verdict" in file for file in files] == [True, True, True, False, True]


def test_one_broken_file_is_named_and_the_rest_are_sent(semlink):
    for name in "abc":
        save(f"in/{name}.png", DIGITS[0])
    Path("in/b.png").write_bytes(Path("in/b.png").read_bytes()[:90])
    Path("in/IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    result = semlink("send", "in")
    assert result.exit_code == 1
    assert "b.png cannot be read" in result.stderr
    assert "IMG_1.HEIC is not a JPEG" in result.stderr
    assert names() == ["a.png", "c.png", "report.json"]


def test_a_drawn_digit_is_prepared_and_the_report_says_so(semlink):
    save("seven.png", 255 - np.kron(DIGITS[7], np.ones((9, 9), np.uint8)))
    assert "prepared like an MNIST digit" in semlink("send", "seven.png").stdout
    assert Image.open("out/seven.png").size == (28, 28)


def test_no_output_overwrites_an_input(semlink):
    save("in/a.png", DIGITS[0])
    result = semlink("send", "in", "--out", "in")
    assert "would overwrite an input" in result.stderr
    assert np.array_equal(Image.open("in/a.png"), DIGITS[0])
    np.save("test.npy", DIGITS)
    np.save("in/test.npy", LABELS)
    result = semlink("send", "test.npy", "--labels", "in/test.npy", "--out", "in")
    assert "would overwrite an input" in result.stderr


@pytest.mark.parametrize(
    ("array", "model", "cause"),
    [
        (DIGITS / 255, "digits", "holds float64"),
        (DIGITS[:0], "digits", "is empty"),
        (DIGITS[:, None], "digits", "channels seem to come first"),
        (DIGITS.reshape(100, 784), "digits", "takes 28x28 grey"),
        (np.zeros((2, 28, 28, 3), np.uint8), "digits", "never altered"),
        (np.zeros((3, 32, 32), np.uint8), "photo", "one picture with its channels first"),
        (np.zeros((32, 32, 4), np.uint8), "photo", "not (N, H, W)"),
        (np.zeros((32, 32, 2), np.uint8), "photo", "not (N, H, W)"),
        (np.array([{}]), "digits", "not a whole .npy array"),
    ],
)
def test_an_array_that_could_be_misread_is_refused(semlink, array, model, cause):
    np.save("x.npy", array)
    result = semlink("send", "x.npy", "--model", model)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.png"], "missing.png is not a file"),
        ([""], "name is empty"),
        (["empty"], "holds no picture"),
        (["blank.png"], "not a JPEG"),
        (["blank.npy"], "not a whole .npy"),
        (["a.png", "--radio", "wifi"], "no radio 'wifi'"),
        (["a.png", "--tx-radio", "ip:127.0.0.1:1"], "both --tx-radio and --rx-radio"),
        (["a.png", "--out", "a.png/x"], "Not a directory"),
        (["a.png", "--colour"], "No such option"),
    ],
)
def test_a_mistake_gets_one_message(semlink, words, cause):
    Path("empty").mkdir()
    Path("blank.png").touch()
    Path("blank.npy").touch()
    save("a.png", DIGITS[0])
    result = semlink("send", *words)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert (result.stderr.count("Error:"), result.stdout) == (1, "")


def fail_after_a_chunk(monkeypatch):
    carry = TextbookChannel.carry

    def carry_once(self, bursts):
        if bursts[0].header.sequence:
            raise SemlinkError("The radio does not answer.")
        return carry(self, bursts)

    monkeypatch.setattr(TextbookChannel, "carry", carry_once)


def test_a_radio_that_fails_for_good_leaves_what_had_arrived(semlink, monkeypatch):
    np.save("many.npy", np.tile(DIGITS, (10, 1, 1)))
    semlink("send", "many.npy", "--out", "whole")
    fail_after_a_chunk(monkeypatch)
    result = semlink("send", "many.npy")
    assert result.exit_code == 1
    assert "does not answer. The first 640 pictures are kept" in result.stderr
    assert np.array_equal(np.load("out/many.npy"), np.load("whole/many.npy")[:640])
    assert "does not answer" in json.loads(Path("out/report.json").read_text())["stopped"]


def test_a_large_picture_is_kept_as_far_as_it_came(semlink, monkeypatch):
    save("wide.png", np.tile(samples.photos()[1, :32, :32], (3, 128, 1)))  # 256 tiles a chunk
    fail_after_a_chunk(monkeypatch)
    result = semlink("send", "wide.png", "--model", "photo")
    assert result.exit_code == 1
    assert "does not answer. One picture is kept" in result.stderr
    sent, received = (np.asarray(Image.open(f), int) for f in ("wide.png", "out/wide.png"))
    assert np.abs(received - sent)[:64].mean() < 15
    assert (received[64:] == 128).all()
    report = json.loads(Path("out/report.json").read_text())
    assert (report["frames"], report["frames_lost"]) == (384, 128)
    assert report["files"][0]["images_damaged"] == 1


def test_a_radio_that_fails_within_the_last_bursts_sets_the_exit_status(semlink, monkeypatch):
    monkeypatch.setattr(TextbookChannel, "report", lambda _: {"stopped": "It does not answer."})
    save("a.png", DIGITS[0])
    result = semlink("send", "a.png")
    assert result.exit_code == 1
    assert "It does not answer. One picture is kept" in result.stderr
