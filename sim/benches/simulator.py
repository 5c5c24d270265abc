"""Runs a bench's cocotb tests in Verilator, from pytest."""

import os
import sys
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

from cocotb_tools import config
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from semlink.cache import cached_build, content_key
from semlink_hw.tools import verilator_environment, verilator_version
from semlink_sim.verilated import LANGUAGE_FLAGS

# cocotb would expose every signal, which makes both the build and the run several times slower.
FLAGS = [*LANGUAGE_FLAGS, "--no-public-flat-rw"]
VISIBLE = '`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n'


class BenchFailure(AssertionError):
    """The design was built and run, and a cocotb test failed."""


def simulate(top, sources, bench, folder, *, flags=(), environment=None, only=None, retrace=True):
    """Run the cocotb tests of the file `bench` on the module `top`, in `folder`.

    `sources` maps file names to Verilog text, in compiling order. `SEMLINK_SEED` sets the seed.
    The tests see the signals of `top` itself, and none further down.
    A failing run is repeated with tracing, and the error names the waveform and the seed.
    `retrace=False` spares that second build where a failure is expected.
    """
    seed = int(os.environ.get("SEMLINK_SEED", 1))
    sources = {"visible.vlt": VISIBLE.format(top=top), **sources}
    run = (top, sources, Path(bench), Path(folder), [*FLAGS, *flags], environment or {}, only, seed)
    if not _passes(*run, waves=False):
        if retrace:
            _passes(*run, waves=True)
        waveform = next(Path(folder).glob("dump.*"), None)
        raise BenchFailure(f"{top} failed. Waveform: {waveform}. Repeat with SEMLINK_SEED={seed}.")


def build_key(top, sources, flags, waves):
    """A build is linked to cocotb's libraries where they lie, so it serves one environment."""
    tools = [verilator_version(), version("cocotb"), config.libs_dir]
    return content_key(str([tools, top, flags, waves]), *sources.values())


def _passes(top, sources, bench, folder, flags, environment, only, seed, *, waves):
    runner = get_runner("verilator")

    def build(into):
        for name, text in sources.items():
            (into / name).write_text(text)
        runner.build(
            sources=[into / name for name in sources],
            hdl_toplevel=top,
            build_args=flags,
            build_dir=into,
            timescale=("1ns", "1ps"),
            waves=waves,
        )

    key = build_key(top, sources, flags, waves)
    results = folder / "results.xml"
    # cocotb reads both from this process. Under pytest it would exit on the first failure.
    with (
        patch.dict(os.environ, verilator_environment()),
        patch.object(sys, "path", [str(bench.parent), str(Path(__file__).parent), *sys.path]),
    ):
        os.environ.pop("PYTEST_CURRENT_TEST", None)
        runner.test(
            test_module=bench.stem,
            hdl_toplevel=top,
            hdl_toplevel_lang="verilog",
            build_dir=cached_build("benches", key, build),
            test_dir=folder,
            results_xml=str(results),
            extra_env=environment,
            test_filter=only,
            seed=seed,
            waves=waves,
        )
    tests, failures = get_results(results)
    assert tests, f"{bench} ran no test"
    return not failures
