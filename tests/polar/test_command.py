import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from semlink.cli import semlink
from semlink.polar import PolarCode, nr_5g
from semlink.polar.files import read_mask

MASK = nr_5g(128, 64)
SMALL = "-n 128 -k 64 --max-frames 500"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def polar(line, *paths):
    return CliRunner().invoke(semlink, ["polar", *line.split(), *map(str, paths)])


def report(line, *paths):
    result = polar(f"{line} --json", *paths)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_decode_writes_the_information_bits(sionna_file, sionna):
    assert report("decode --decoder exact --out exact.npy", sionna_file)["frames"] == 32
    assert np.array_equal(np.load("exact.npy"), sionna["sc_info"])
    report("decode --out new/fixed.npy", sionna_file)
    fixed = PolarCode(sionna["frozen"]).decode(sionna["llr"])
    assert np.array_equal(np.load("new/fixed.npy"), fixed)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"llr": np.ones((2, 128))}, "", "no array named 'frozen'"),
        ({"llr": np.ones((2, 256)), "frozen": MASK}, "", "mask makes a (128,64) code"),
        ({"llr": np.ones((2, 100)), "frozen": MASK[:100]}, "", "power of two"),
        ({"llr": np.full((2, 128), np.nan), "frozen": MASK}, "", "NaN"),
        ({"llr": np.ones((0, 128)), "frozen": MASK}, "", "no frames"),
        ({"llr": np.array([None]), "frozen": MASK}, "", "not an .npz file of numbers"),
        ({"llr": np.ones(128), "frozen": MASK}, "--decoder exact --fpga sim", "only"),
        ({"llr": np.ones(128), "frozen": MASK}, "--out in.npz", "overwrite the input"),
    ],
)
def test_decode_explains_bad_input(tmp_path, arrays, options, message):
    np.savez("in.npz", **arrays)
    result = polar(f"decode in.npz --out out.npy {options}")
    assert result.exit_code and message in result.stderr
    assert not (tmp_path / "out.npy").exists()


def test_curve_writes_its_results_and_a_plot(tmp_path):
    printed = report(f"curve {SMALL} --ebn0-db 1:9:4")
    saved = json.loads((tmp_path / printed["results"]).read_text())
    assert saved["format_version"] == 1 and saved["points"] == printed["points"]
    assert [point["ebn0_db"] for point in saved["points"]] == [1, 5, 9]
    assert saved["points"][0]["fer"] > 0.3 and saved["points"][2]["fer"] == 0
    with Image.open(printed["plot"]) as plot:
        assert plot.width > 600
    assert report(f"curve {SMALL} --ebn0-db 9")["results"] != printed["results"]


@pytest.mark.slow
def test_the_hardware_gives_the_models_curve():
    model, sim = (
        report(f"curve --ebn0-db 3,4 --max-frames 300 --fpga {fpga}") for fpga in ("model", "sim")
    )
    assert sim["points"] == model["points"] and sim["points"][0]["frame_errors"] > 0
    assert sim["decoder_cycles_per_frame"] > 0


def test_a_users_mask_gives_the_same_curve_however_it_is_saved(tmp_path):
    np.save("mask.npy", MASK)
    (tmp_path / "mask.csv").write_text(",\r\n".join(map(str, MASK * 1)), "utf-8-sig")
    curves = [
        report(f"curve {SMALL} --ebn0-db 2 --decoder list --crc 11 -k 53 {code}")["points"]
        for code in ("--construction 5g", "--mask mask.npy", "--mask mask.csv")
    ]
    assert curves[0] == curves[1] == curves[2]


@pytest.mark.parametrize(
    "text", ["1110", "1;1;1;0", "[True, True, True, False]", '"1","1","1","0"', "1.0 1.0\n1e0 0e0"]
)
def test_a_mask_is_read_as_people_write_it(tmp_path, text):
    (tmp_path / "mask.txt").write_text(text)
    assert read_mask(tmp_path / "mask.txt").tolist() == [True, True, True, False]


def test_a_mask_that_marks_the_open_bits_instead_is_pointed_out():
    np.save("mask.npy", ~MASK)
    assert "must mean frozen" in polar("curve --mask mask.npy --ebn0-db 2 --max-frames 1").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-n 1000", "power of two"),
        ("-n 128", "from 1 to 128 bits"),
        ("--mask mask.npy -n 256", "has 128 bits"),
        ("--mask words.txt", "not a mask"),
        ("--ebn0-db 4:2:1", "FIRST:LAST:STEP"),
        ("--ebn0-db 1:2:0", "FIRST:LAST:STEP"),
        ("--ebn0-db nan", "FIRST:LAST:STEP"),
        ("--list-size 4", "--decoder list"),
        ("--decoder list --list-size 3", "list size"),
        ("--decoder list --adaptive", "needs a CRC"),
    ],
)
def test_curve_explains_bad_options(tmp_path, options, message):
    np.save("mask.npy", MASK)
    (tmp_path / "words.txt").write_text("frozen bits")
    result = polar(f"curve {options}")
    assert result.exit_code and message in result.stderr
