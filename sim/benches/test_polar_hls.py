"""The HLS kernel, compiled by g++ against the open ap_int headers that hls4ml carries."""

import ctypes
import os
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

from polar_cases import LENGTHS, corner_llrs, expected_bits, noisy_llrs, patchwork_mask
from polar_harness import run_bench
from semlink.cache import cached_build, content_key
from semlink.polar import PolarCode, gaussian_approximation
from semlink.polar.microcode import PROGRAM_WORDS, compile_program
from semlink_hw.polar import PolarDecoder
from semlink_hw.polar.hls import HlsCore, kernel_sources

CALL = Path(__file__).with_name("polar_kernel_call.cpp")


@pytest.fixture(scope="module")
def library():
    sources = {**kernel_sources(), CALL.name: CALL.read_text()}
    headers = distribution("hls4ml").locate_file("hls4ml/templates/vivado/ap_types")

    def build(folder):
        for name, text in sources.items():
            (folder / name).write_text(text)
        flags = ["-std=c++14", "-O1", "-shared", "-fPIC", "-isystem", headers]
        subprocess.run(["g++", *flags, CALL.name, "-o", "kernel.so"], cwd=folder, check=True)

    return cached_build("benches", content_key(*sources.values()), build) / "kernel.so"


def check_kernel(library, code, llr):
    decode_frame, program = ctypes.CDLL(library).decode_frame, compile_program(code)
    words = np.pad(program.words, (0, PROGRAM_WORDS - len(program.words)))
    beats = np.zeros((len(llr), 32), np.uint64)
    for frame, out in zip(program.pack(llr), beats, strict=True):
        assert decode_frame(words.ctypes, len(frame), frame.ctypes, out.ctypes) == program.beats_out
    np.testing.assert_array_equal(program.unpack(beats), expected_bits(code, llr))


@pytest.mark.parametrize("systematic", [False, True])
@pytest.mark.parametrize("n", LENGTHS)
def test_kernel_equals_the_reference(library, n, systematic):
    rng = np.random.default_rng([n, systematic])
    for mask in (gaussian_approximation(n, n * 25 // 32), patchwork_mask(n, rng)):
        code = PolarCode(mask, systematic)
        check_kernel(library, code, np.vstack([noisy_llrs(code, 5, rng), corner_llrs(n, rng)]))


def test_kernel_runs_the_longest_program(library):
    rng = np.random.default_rng(0)
    check_kernel(library, PolarCode(np.arange(2048) % 2 == 1), corner_llrs(2048, rng)[-2:])


def run_hls_bench(folder, sources, flags=()):
    environment = {"POLAR_CORE": "hls"}
    run_bench(
        PolarDecoder(HlsCore()), folder, sources=sources, flags=flags, environment=environment
    )


@pytest.mark.slow
def test_kernel_behind_the_decoders_ports(library, tmp_path):
    double = CALL.with_suffix(".sv")
    run_hls_bench(tmp_path, {double.name: double.read_text()}, [str(library)])


@pytest.mark.skipif("SEMLINK_HLS_VERILOG" not in os.environ, reason="needs Vitis HLS's output")
def test_verilog_from_vitis(tmp_path):
    folder = Path(os.environ["SEMLINK_HLS_VERILOG"])
    for contents in folder.glob("*.dat"):  # memories are read from the working folder
        shutil.copy(contents, tmp_path)
    run_hls_bench(tmp_path, {path.name: path.read_text() for path in sorted(folder.glob("*.v"))})
