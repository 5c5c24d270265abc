"""The long proof of the polar decoder's RTL: `make proof`."""

from contextlib import closing

import numpy as np
import pytest

import line_coverage
from polar_cases import LENGTHS, corner_llrs, expected_bits, noisy_llrs, patchwork_mask
from polar_faults import FAULTS, run_with_fault
from polar_harness import run_bench
from semlink.fpga import open_fpga
from semlink.polar import PolarCode, gaussian_approximation
from semlink_hw.polar import PolarDecoder
from simulator import BenchFailure

pytestmark = pytest.mark.proof


def test_100_000_frames_equal_the_reference():
    """Half on the main code and half on a hundred random ones, through the real driver."""
    rng = np.random.default_rng(1)
    main = gaussian_approximation(2048, 1600)
    masks = [main] * 100 + [patchwork_mask(n, rng) for n in LENGTHS for _ in range(20)]
    frames = 0
    with closing(open_fpga("sim")) as fpga:
        for count, mask in enumerate(masks):
            code = PolarCode(mask, systematic=count % 2)
            corners = corner_llrs(code.n, rng)
            llr = np.vstack([corners, noisy_llrs(code, 500 - len(corners), rng)])
            np.testing.assert_array_equal(fpga.decode(llr, code), expected_bits(code, llr))
            frames += len(llr)
    print(f"\n{frames} frames, no mismatch")


def test_line_coverage(tmp_path):
    run_bench(PolarDecoder(), tmp_path, flags=line_coverage.FLAGS)
    hit, total, missed = line_coverage.line_coverage(tmp_path)
    print(f"\nLine coverage of the decoder: {hit} of {total}, {hit / total:.1%}", *missed, sep="\n")
    assert hit >= 0.95 * total


def test_bench_passes_with_every_fault_switched_off(tmp_path):
    run_with_fault(None, tmp_path)


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_bench_catches(fault, tmp_path):
    with pytest.raises(BenchFailure):
        run_with_fault(fault, tmp_path, only=fault.caught_by, retrace=False)


def test_failure_leaves_a_waveform_and_its_seed(tmp_path):
    with pytest.raises(BenchFailure, match=r"dump\..*SEMLINK_SEED=\d+"):
        run_with_fault(FAULTS[0], tmp_path, only=FAULTS[0].caught_by)
    assert next(tmp_path.glob("dump.*")).stat().st_size
