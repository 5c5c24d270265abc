"""The driver on the virtual board, against the integer reference."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pynq
import pytest

import passthrough
from semlink.errors import SemlinkError
from semlink.fpga import chains, open_fpga
from semlink.fpga.archive import OverlayManifest
from semlink.fpga.model import ModelFpga
from semlink.polar import PolarCode, gaussian_approximation
from semlink_sim.board import open_sim, virtual_archive

MAIN_CODE = PolarCode(gaussian_approximation(2048, 1600))


@pytest.mark.parametrize("count", [1, 4, 5, 70_001])
def test_any_number_of_tiles(fpga, bundle, tiles, count):
    sent = tiles(count)
    assert np.array_equal(fpga.encode(sent), ModelFpga(bundle).encode(sent))


def test_nothing_in_gives_nothing_out(fpga, tiles):
    assert fpga.encode(tiles(0)).shape == (0, 256)
    assert fpga.decode(np.zeros((0, 2048), np.int8), MAIN_CODE).shape == (0, 1600)
    assert fpga.report() == {}


def test_frames_beyond_a_buffer_go_in_chunks(fpga, rng):
    llr = rng.integers(-128, 128, (1000, 2048), np.int8)[::-1]
    assert llr.nbytes * 5 // 8 > chains.BUFFER_BYTES
    assert np.array_equal(fpga.decode(llr, MAIN_CODE), MAIN_CODE.decode(llr))
    assert fpga.report()["decoder_cycles_per_frame"] <= 350


def test_the_code_may_change_between_calls(fpga, rng):
    for n in (128, 2048, 512, 128):
        code = PolarCode(rng.random(n) < 0.5, systematic=n == 512)
        llr = rng.integers(-31, 32, (3, n), np.int8)
        assert np.array_equal(fpga.decode(llr, code), code.decode(llr))


def test_sustained_cycles_leave_out_the_fill_even_for_one_item(fpga, tiles):
    fpga.encode(tiles(1))
    fpga.decode(np.zeros((1, 2048), np.int8), MAIN_CODE)
    few = fpga.report()
    fpga.decode(np.zeros((100, 2048), np.int8), MAIN_CODE)
    many = fpga.report()
    assert few["encoder_cycles_per_tile"] == passthrough.LATENTS
    assert few["decoder_cycles_per_frame"] == pytest.approx(many["decoder_cycles_per_frame"], 0.02)
    assert many["decoder_latency_cycles"] > 2 * many["decoder_cycles_per_frame"]


def test_analog_latents_are_signed(analog_bundle, libraries_for, rng):
    manifest = OverlayManifest.of(analog_bundle, virtual=True)
    archive = virtual_archive(manifest, libraries_for(analog_bundle))
    sent = rng.integers(0, 256, (7, *passthrough.TILE_SHAPE), np.uint8)
    with closing(open_sim(analog_bundle, archive)) as fpga:
        latents = fpga.encode(sent)
    assert latents.dtype == np.int16
    assert np.array_equal(latents, sent.view(np.int8).reshape(7, -1))


def test_two_boards_in_two_threads(bundle, archive, tiles):
    sent = tiles(2000)
    with ThreadPoolExecutor(2) as pool:
        for coded in pool.map(lambda _: open_sim(bundle, archive).encode(sent), range(2)):
            assert np.array_equal(coded, ModelFpga(bundle).encode(sent))
    assert not hasattr(pynq.Device, "_active_device")


def test_wrong_input_is_refused(fpga, tiles):
    with pytest.raises(SemlinkError, match="uint8 tiles of shape"):
        fpga.encode(tiles(2).astype(np.float32))
    with pytest.raises(SemlinkError, match=r"shape \(frames, 2048\)"):
        fpga.decode(np.zeros((2, 1024), np.int8), MAIN_CODE)
    with pytest.raises(SemlinkError, match="lengths from 128 to 2048"):
        fpga.decode(np.zeros((2, 64), np.int8), PolarCode(np.arange(64) < 9))


@pytest.mark.parametrize(
    ("frozen", "message"),
    [
        (np.arange(64) < 4, "lengths from 128 to 2048"),
        (np.random.default_rng(0).permutation(128) < 38, "partial order"),
    ],
)
def test_a_code_that_the_encoder_cannot_make_is_refused(frozen, message, archive, tmp_path):
    framing = passthrough.framing_for(frozen, systematic=True, crc_bits=0)
    with pytest.raises(SemlinkError, match=message):
        open_sim(passthrough.write_bundle(tmp_path, framing), archive)


def test_the_known_answer_test_catches_a_wrong_bit(fpga):
    fpga.self_test()
    fpga.transmitter.driver.write("systematic", 0)
    with pytest.raises(SemlinkError, match=r"The transmit chain failed the known-answer"):
        fpga.self_test()


def test_a_closed_fpga_is_left_alone(fpga, tiles):
    fpga.close()
    with pytest.raises(SemlinkError, match="has been closed"):
        fpga.encode(tiles(1))


def test_the_polar_only_overlay_does_not_encode(tiles):
    with closing(open_fpga("sim")) as fpga, pytest.raises(SemlinkError, match="only decodes"):
        fpga.encode(tiles(1))


@pytest.mark.parametrize("model", [None, "digits"])
def test_a_second_opening_imports_no_generator(model):
    opening = f"from semlink import bundle, fpga; m = {model!r}\n"
    opening += "fpga.open_fpga('sim', m and bundle.Bundle.open(m)).close()\n"
    exec(opening)
    check = "import sys; assert not {'amaranth', 'finn', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", opening + check], check=True)
