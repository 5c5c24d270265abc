import pytest

from semlink.bundle import Bundle
from semlink_hw.finn import encoder_rtl
from semlink_hw.finn.library import library_sources
from semlink_hw.synth import synthesize

QUEUES = """
module queues(input clk, rst, valid, ready, input [63:0] i, input [4:0] at, output [63:0] o, p);
    fifo #(.DEPTH(33), .DATA_WIDTH(64)) a (
        .clk, .rst, .idat(i), .ivld(valid), .odat(o), .ordy(ready));
    memstream #(.SETS(1), .DEPTH(32), .WIDTH(64)) b (
        .clk, .rst, .config_ce(valid), .config_we(1), .config_address(at), .config_d0(i),
        .ordy(ready), .odat(p));
endmodule
"""


def test_queues_become_lut_ram():
    cells = synthesize("queues", library_sources() | {"queues.sv": QUEUES})
    assert cells.cells["RAM32M"] >= 3 * 64 / 8
    assert cells.ff < 7 * 64  # as shift registers, the two queues alone take 39 * 64


@pytest.mark.slow
@pytest.mark.parametrize("name", ["digits", "photo"])
def test_the_estimate_holds_in_yosys(name):
    bundle = Bundle.open(name)
    rtl, estimate = encoder_rtl(bundle), bundle.manifest.folding["estimate"]
    cells = synthesize(rtl.top, rtl.sources)
    assert cells.dsp == estimate["dsp"]
    assert cells.bram36 == pytest.approx(estimate["bram36"], rel=0.15)
    assert cells.lut == pytest.approx(estimate["lut"], rel=0.15)
    assert cells.cell_delay_ns <= 6
