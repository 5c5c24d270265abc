from polar_harness import run_bench
from semlink_hw.polar import PolarDecoder


def test_decoder(tmp_path):
    run_bench(PolarDecoder(), tmp_path)
