"""FINN's RTL library, read from the installed package and mended on the way."""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from semlink.errors import SemlinkError

SHIFT_QUEUE = Path(__file__).with_name("shift_queue.sv")
# In compiling order, which has the packages first.
FILES = (
    "mvu/mvu_pkg.sv",
    "swg/swg_pkg.sv",
    "axi/hdl/axilite.sv",
    "dwc/hdl/vpc.sv",
    "fifo/hdl/fifo.sv",
    "fmpadding/hdl/axi2we.sv",
    "fmpadding/hdl/fmpadding.sv",
    "fmpadding/hdl/fmpadding_axi.sv",
    "memstream/hdl/memstream.sv",
    "memstream/hdl/memstream_axi.sv",
    "mvu/add_multi.sv",
    "mvu/mvu.sv",
    "mvu/mvu_vvu_axi.sv",
    "mvu/replay_buffer.sv",
    "swg/swg_common.sv",
    "thresholding/hdl/thresholding.sv",
    "thresholding/hdl/thresholding_axi.sv",
)


@dataclass(frozen=True)
class Fix:
    """Replaces `old` in one file. There, `...` is any text and a space is any white space."""

    file: str
    old: str
    new: str  # `\1` is what the first `...` matched

    def apply(self, text: str) -> str:
        pieces = [r"\s+".join(map(re.escape, piece.split())) for piece in self.old.split("...")]
        text, count = re.subn("(.*?)".join(pieces), self.new, text, flags=re.DOTALL)
        if count != 1:
            raise SemlinkError(
                f"FINN's {self.file} has changed: `{self.old}` occurs {count} times, not once. "
                "Run `semlink setup` to install the version of FINN that semlink was made for."
            )
        return text


# The queue is sized for the results in the multipliers' pipeline. But the input stops only after
# two have queued, and a cycle late, so at one result a cycle a stalled output loses some.
OUTPUT_QUEUE_OVERFLOW = Fix(
    "mvu_vvu_axi.sv",
    "MAX_IN_FLIGHT = CORE_PIPELINE_DEPTH;",
    "MAX_IN_FLIGHT = CORE_PIPELINE_DEPTH + 4;",
)
# Constructs that Verilator or Yosys's slang front end rejects.
PORTABILITY = (
    Fix(
        "add_multi.sv",
        "uwire [SUM_WIDTH-1:0] sum0;...typedef int unsigned leaf_load_t...: init_leaf_loads",
        r"typedef int unsigned leaf_load_t\2: init_leaf_loads\n\tuwire [SUM_WIDTH-1:0] sum0;\1",
    ),
    Fix("fifo.sv", "typedef struct {", "typedef struct packed {"),
    Fix("fifo.sv", "`default_nettype none...`default_nettype wire", r"\1"),
    Fix("vpc.sv", "`default_nettype none...`default_nettype wire", r"\1"),
    Fix("mvu.sv", "if(1) begin : blkRecoveryWatch...end : blkRecoveryWatch", ""),
    Fix("thresholding.sv", "p.ptr[M-1:SN+1] <", "(p.ptr[M-1:0] >> (SN+1)) <"),
)
# Four queues are shift registers read at a moving index, which Vivado maps to SRLs but Yosys to
# flip-flops. Both put a ring buffer in LUT RAM, and Verilator runs it faster too.
RING_BUFFERS = (
    Fix("fifo.sv", 'DEPTH <= 33? "shift" :', ""),
    Fix(
        "memstream.sv",
        '(* SHREG_EXTRACT = "yes" *) data_t OSrl[FULL_CREDIT-1];...always_ff...-3] }; end',
        r"""\1uwire data_t  queued;
        shift_queue #(.WIDTH(WIDTH), .DEPTH(FULL_CREDIT-1)) queue (
            .clk, .push(Rs3), .idat(Dat3), .age(OPtr), .odat(queued));""",
    ),
    Fix("memstream.sv", "OSrl[OPtr]", "queued"),
    Fix(
        "mvu_vvu_axi.sv",
        '(* SHREG_EXTRACT = "YES" *) output_t OBuf[0:MAX_IN_FLIGHT];',
        """uwire output_t  queued;
        shift_queue #(.WIDTH($bits(output_t)), .DEPTH(MAX_IN_FLIGHT+1)) queue (
            .clk(ap_clk), .push(ovld), .idat(odat), .age(OPtr), .odat(queued));""",
    ),
    Fix("mvu_vvu_axi.sv", "// Catch every output...OBuf[0:MAX_IN_FLIGHT-1] }; end", ""),
    Fix("mvu_vvu_axi.sv", "OBuf[OPtr[$left(OPtr)-1:0]]", "queued"),
    Fix("thresholding.sv", "ADat[A_DEPTH];", "found, queued;"),
    Fix("thresholding.sv", "foreach(pipe[pe]) ADat[0][pe]...ADat[i-1];", ""),
    Fix("thresholding.sv", "ADat[APtr]", "queued"),
    Fix(
        "thresholding.sv",
        "assign ovld = BVld;",
        """assign ovld = BVld;
        for(genvar  pe = 0; pe < PE; pe++)  assign  found[pe] = pipe[pe][M].ptr;
        shift_queue #(.WIDTH(PE*M), .DEPTH(A_DEPTH)) queue (
            .clk, .push(aload), .idat(found), .age(APtr), .odat(queued));""",
    ),
)
FIXES = (OUTPUT_QUEUE_OVERFLOW, *PORTABILITY, *RING_BUFFERS)


def library_sources(fixes: tuple[Fix, ...] = FIXES) -> dict[str, str]:
    """File name -> text, in compiling order."""
    folder = files("finn") / "finn-rtllib"
    sources = {path.rpartition("/")[2]: (folder / path).read_text("utf-8") for path in FILES}
    for fix in fixes:
        sources[fix.file] = fix.apply(sources[fix.file])
    return sources | {SHIFT_QUEUE.name: SHIFT_QUEUE.read_text()}
