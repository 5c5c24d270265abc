"""`semlink build`, and the agreement of the RTL and the docs with the design's one description."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from semlink.cli import semlink
from semlink.errors import SemlinkError
from semlink.fpga.design import CORES, TOP
from semlink.fpga.registers import ERRORS, REGISTERS, STATUS, WINDOWS
from semlink_hw.synth import synthesize
from semlink_hw.tools import verilator_environment
from semlink_hw.utilisation import COUNTS, LIMITS, excesses

MANUAL = Path(__file__).parents[2] / "docs" / "overlay.md"

STORE = """
module store (input clk, we, input [9:0] address, input [15:0] a, b, output reg [31:0] y, z);
  reg [31:0] deep [0:1023];
  reg [5:0] shallow [0:31];
  always @(posedge clk) begin
    if (we) deep[address] <= a * b;
    if (we) shallow[a[4:0]] <= b[5:0];
    y <= deep[address];
    z <= shallow[address[4:0]];
  end
endmodule
"""
AROUND = """
module around (input logic clk, we, input logic [9:0] address, input logic [15:0] a, b,
               output logic [31:0] total);
  logic [31:0] y, z;
  store store (.*);
  always_ff @(posedge clk) total <= y + z;
endmodule
"""


def build(*arguments):
    result = CliRunner().invoke(semlink, ["build", *map(str, arguments), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_the_written_rtl_is_complete(tmp_path):
    folder = build("--model", "digits", "--until", "rtl", "--out", tmp_path)["rtl"]
    lint = ["verilator", "--lint-only", "--no-timing", "-Wno-fatal", "--top-module", TOP]
    run = subprocess.run(
        [*lint, "-f", "files.f"], cwd=folder, env=verilator_environment(), capture_output=True
    )
    assert run.returncode == 0, run.stderr
    assert not re.search(rb"%%Warning-\w+: %s\.v" % TOP.encode(), run.stderr)


def test_a_model_that_is_no_bundle_gets_one_message():
    result = CliRunner().invoke(semlink, ["build", "--model", "nothing"])
    assert result.exit_code == 1
    assert "neither a bundle's folder" in result.stderr


def test_cells_are_counted_across_parts():
    store = synthesize("store", {"store.v": STORE})
    assert (store.dsp, store.bram36, store.cells["RAM32M"], store.ff) == (1, 1, 1, 6)
    assert store.lut >= 4
    whole = synthesize("around", {"around.sv": AROUND}, parts=[store])
    assert (whole.dsp, whole.bram36, whole.ff) == (1, 1, 38)
    assert whole.lut >= store.lut + 32
    assert 2.4 < store.cell_delay_ns <= whole.cell_delay_ns < 5  # a block RAM alone takes 2.45


def test_yosys_s_complaint_is_passed_on():
    with pytest.raises(SemlinkError, match=r"(?s)Yosys failed.*syntax error"):
        synthesize("broken", {"broken.v": "module broken (;"})


def test_a_figure_past_its_limit_is_named():
    assert excesses(LIMITS) == []
    assert excesses({**LIMITS, "dsp": 221}) == ["dsp is 221, and the limit is 220"]


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("choice", ["--polar-only", "--model=digits", "--model=photo"])
def test_the_overlay_fits_the_pynq_z2(choice, tmp_path):
    report = build(choice, "--until", "synth", "--out", tmp_path)
    assert report["fits"], report
    assert report["polar_decoder"]["lut"] <= 15_000
    assert all(report["shell"][count] >= 0 for count in COUNTS)


def test_address_ranges_are_aligned_and_apart():
    ranges = sorted(segment[2:] for core in CORES.values() for segment in core.segments())
    for (address, span), (following, _) in itertools.pairwise([*ranges, (0x8000_0000, 0)]):
        assert address % span == 0
        assert 0x4000_0000 <= address <= following - span  # the range of the Zynq's GP0
    for window in WINDOWS.values():
        assert window.offset % (4 * window.words) == 0
        assert 0 < window.offset <= window.core.span - 4 * window.words


def manual_rows():
    for core in CORES.values():
        for cell, bus, address, span in core.segments():
            yield f"| `{cell}` | `{bus}` | `{address:#010x}` | {span >> 10:,} KB |"
    for name, r in REGISTERS.items():
        cores = r.core.name if r.core else "both"
        yield f"| `{r.offset:#04x}` | `{name}` | {cores} | {r.access} | {r.bits} | {r.meaning} |"
    for name, w in WINDOWS.items():
        yield f"| `{w.offset:#x}` | `{name}` | {w.core.name} | {w.words:,} | {w.meaning} |"
    for register, bits in (("status", STATUS), ("errors", ERRORS)):
        for bit, (name, meaning) in enumerate(bits.items()):
            yield f"| `{register}` | {bit} | `{name}` | {meaning} |"


def test_the_manual_gives_the_register_map():
    section = MANUAL.read_text().partition("## Addresses and registers")[2].partition("\n## ")[0]
    assert [row for row in section.splitlines() if row.startswith("| `")] == list(manual_rows())
