"""The figures of docs/polar-rtl.md: `python benchmarks/polar_rtl.py cycles|cells|ecp5|fer`."""

from __future__ import annotations

from contextlib import closing

import click
import numpy as np

from semlink.cli.output import print_report
from semlink.fpga import open_fpga
from semlink.polar import PolarCode, gaussian_approximation, nr_5g
from semlink.polar.channel import BpskAwgn
from semlink.polar.exact import decode_min_sum
from semlink_hw.ecp5 import place_and_route
from semlink_hw.polar import PolarDecoder
from semlink_hw.synth import synthesize, to_verilog

MAIN = PolarCode(gaussian_approximation(2048, 1600))
BATCH_FRAMES = 1000


@click.group()
def main() -> None:
    """Measure the polar decoder's RTL."""


@main.command()
def cycles() -> None:
    """Count cycles in the simulated overlay. They do not depend on the LLRs."""
    codes = {
        "(2048,1600)": MAIN,
        "(2048,1616) systematic": PolarCode(
            gaussian_approximation(2048, 1616, payload_bits=1600), systematic=True
        ),
        "(2048,1723)": PolarCode(gaussian_approximation(2048, 1723)),
        "(2048,1024)": PolarCode(gaussian_approximation(2048, 1024)),
        "5G (1024,512)": PolarCode(nr_5g(1024, 512)),
        "5G (128,64)": PolarCode(nr_5g(128, 64)),
        "every odd bit of 2048 frozen": PolarCode(np.arange(2048) % 2 == 1),
    }
    with closing(open_fpga("sim")) as fpga:
        for name, code in codes.items():
            fpga.decode(np.zeros((401, code.n), np.int8), code)
            print_report({name: fpga.report()}, as_json=False)


@main.command()
def cells() -> None:
    """Count 7-series cells and their delay with Yosys."""
    sources = {"polar_decoder.v": to_verilog(PolarDecoder(), "polar_decoder")}
    print_report(synthesize("polar_decoder", sources).report(), as_json=False)


@main.command()
def ecp5() -> None:
    """Place and route for an ECP5 with nextpnr."""
    print_report(place_and_route(PolarDecoder()), as_json=False)


@main.command()
def fer() -> None:
    """Frame errors of the fixed-point arithmetic over float min-sum SC's, on the same noise."""
    rng = np.random.default_rng(0)
    for ebn0_db, frames in ((3.0, 20_000), (4.0, 300_000)):
        channel, failed = BpskAwgn(ebn0_db, MAIN.k / MAIN.n), []
        for _ in range(frames // BATCH_FRAMES):
            bits = rng.integers(0, 2, (BATCH_FRAMES, MAIN.k), np.uint8)
            llr = channel.draw(MAIN.encode(bits), rng)
            decisions = (MAIN.decode(llr), decode_min_sum(MAIN, llr))
            failed.append([(found != bits).any(axis=1) for found in decisions])
        fixed, floating = np.concatenate(failed, axis=1)
        ratio = fixed.sum() / floating.sum()
        # The delta method, for a ratio of paired counts.
        margin = 1.96 * np.linalg.norm(fixed - ratio * floating) / floating.sum()
        figures = {"frames": frames, "fer": fixed.mean(), "fer_float": floating.mean()}
        figures |= {"ratio": ratio, "ratio_margin_95": margin}
        print_report({f"Eb/N0 {ebn0_db} dB": figures}, as_json=False)


if __name__ == "__main__":
    main()
