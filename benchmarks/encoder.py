"""The figures of docs/encoder.md: `python benchmarks/encoder.py cycles|cells [MODEL]...`."""

from __future__ import annotations

import time
from contextlib import closing

import click
import numpy as np

from semlink.bundle import Bundle, shipped_bundles
from semlink.cli.output import print_report
from semlink.fpga import open_fpga
from semlink.fpga.parameters import parameter_writes
from semlink_hw.finn import encoder_rtl
from semlink_hw.synth import synthesize

SIMULATED_CYCLES = 500_000
models_argument = click.argument("models", nargs=-1)


@click.group()
def main() -> None:
    """Measure the encoders' RTL: of the given models, or of all that ship."""


@main.command()
@models_argument
def cycles(models: tuple[str, ...]) -> None:
    """Count cycles in the simulated overlay, compare its output, and time the simulation."""
    for bundle in map(Bundle.open, models or shipped_bundles()):
        estimate = bundle.manifest.folding["estimate"]["cycles"]
        shape = (max(SIMULATED_CYCLES // estimate, 8), *bundle.manifest.tile_shape)
        tiles = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        with closing(open_fpga("sim", bundle)) as fpga:
            start = time.process_time()
            output = fpga.encode(tiles)
            seconds = time.process_time() - start
            figures = {
                "estimated_cycles": estimate,
                "counted_cycles": fpga.report()["encoder_cycles_per_tile"],
                "mismatches": int(np.sum(output != open_fpga("model", bundle).encode(tiles))),
                "simulated_tiles_per_cpu_second": round(len(tiles) / seconds, 1),
                "parameter_writes": len(parameter_writes(bundle)[0]),
            }
        print_report({bundle.manifest.name: figures}, as_json=False)


@main.command()
@models_argument
def cells(models: tuple[str, ...]) -> None:
    """Count 7-series cells and their delay with Yosys, beside the folding's estimate."""
    for bundle in map(Bundle.open, models or shipped_bundles()):
        rtl = encoder_rtl(bundle)
        figures = {
            "estimate": bundle.manifest.folding["estimate"],
            "yosys": synthesize(rtl.top, rtl.sources).report(),
        }
        print_report({bundle.manifest.name: figures}, as_json=False)


if __name__ == "__main__":
    main()
