"""Cycles counted in the RTL, and the virtual board's speed in CPU time.

Usage: python benchmarks/overlay.py [MODEL [TILES]]
"""

import sys
import time
from contextlib import closing

import numpy as np

from semlink.bundle import Bundle
from semlink.cli.output import print_report
from semlink.polar import PolarCode, gaussian_approximation
from semlink_sim.board import build_archive, open_sim

FRAMES = 2000


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start


def main(model="digits", count="100"):
    bundle, rng = Bundle.open(model), np.random.default_rng(0)
    tiles = rng.integers(0, 256, (int(count), *bundle.manifest.tile_shape), np.uint8)
    llr = rng.integers(-10, 32, (FRAMES, 2048), np.int8)
    build_archive(bundle)
    fpga, open_s = timed(open_sim, bundle)
    with closing(fpga):
        _, encode_s = timed(fpga.encode, tiles)
        _, decode_s = timed(fpga.decode, llr, PolarCode(gaussian_approximation(2048, 1600)))
        rates = {"tiles_per_s": len(tiles) / encode_s, "frames_per_s": FRAMES / decode_s}
        print_report({**fpga.report(), "open_s": open_s, **rates}, as_json=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
