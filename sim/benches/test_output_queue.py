from pathlib import Path

import pytest

from semlink_hw.finn.library import FIXES, OUTPUT_QUEUE_OVERFLOW, PORTABILITY, library_sources
from simulator import BenchFailure, simulate

# A 3x3 kernel on one channel, taken whole on each cycle.
SIZES = {"IS_MVU": 1, "VERSION": 1, "MW": 9, "MH": 1, "PE": 1, "SIMD": 9, "NARROW_WEIGHTS": 1}
WIDTHS = {"ACTIVATION_WIDTH": 8, "WEIGHT_WIDTH": 4, "ACCU_WIDTH": 16}


def run(fixes, folder, *flags, **options):
    flags = [*flags, *(f"-G{name}={value}" for name, value in (SIZES | WIDTHS).items())]
    bench = Path(__file__).with_name("output_queue_bench.py")
    simulate("mvu_vvu_axi", library_sources(fixes), bench, folder, flags=flags, **options)


def test_a_stalled_multiplier_keeps_its_results(tmp_path):
    run(FIXES, tmp_path)


def test_finns_own_queue_loses_results(tmp_path, capfd):
    """With FINN's assertion off, as on a board. If this passes no more, the fix can go."""
    assert OUTPUT_QUEUE_OVERFLOW not in PORTABILITY
    with pytest.raises(BenchFailure):
        run(PORTABILITY, tmp_path, "--no-assert", retrace=False)
    assert "== sum(vector)" in capfd.readouterr().out
