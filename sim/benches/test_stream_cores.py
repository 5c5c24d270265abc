from pathlib import Path

import line_coverage
import stream_cores
from simulator import simulate


def test_fork_add_and_pool(tmp_path):
    bench = Path(__file__).with_name("stream_cores_bench.py")
    simulate(stream_cores.TOP, stream_cores.sources(), bench, tmp_path, flags=line_coverage.FLAGS)
    hit, total, missed = line_coverage.line_coverage(tmp_path)
    print(f"Line coverage of the fork, the adder and the pools: {hit} of {total}")
    assert hit >= 0.95 * total, missed
