"""Slips planted in the decoder's source, to show that its bench would notice them.

Each replaces one expression. All go into one design behind a switch, so that one build serves.
"""

import importlib
import sys
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from amaranth import Instance, Mux, Signal

import semlink_hw.polar
from polar_harness import run_bench


class Fault(NamedTuple):
    name: str
    module: str
    right: str
    wrong: str
    caught_by: str  # the test of the bench that must fail


# fmt: off
FAULTS = [
    Fault("g wraps around", "descent",
          "plane | overflow", "plane", "early_tlast"),
    Fault("g always takes the sign of b", "descent",
          "b_sign ^ (subtract & a_led)", "b_sign", "extreme_masks"),
    Fault("minus zero decides 1", "leaves",
          "reduce(or_, magnitude)", "used", "extreme_masks"),
    Fault("SPC flips the last of a tie", "leaves",
          "exceeds(m, planes, later)", "~exceeds(m, later, planes)", "extreme_masks"),
    Fault("REP decides only eight bits", "leaves",
          "(1 << LONGEST_REP) - 1", "255", "extreme_masks"),
    Fault("G0 uses stale bits", "partial_sums",
          "reading.descent == Descent.G0", "0", "extreme_masks"),
    Fault("a long leaf is misread", "partial_sums",
          "self.task.word & last_word(self.task.leaf_stage)", "self.task.word", "main_code"),
    Fault("the program counter is too short", "sequencer",
          "issue.counter + 1", "(issue.counter + 1)[:8]", "extreme_masks"),
    Fault("loading ignores a busy bank", "llr_store",
          "~writes.bit_select(place.right, 1)", "1", "main_code"),
    Fault("slots are overrun", "engine",
          "(loaded ^ released) != SLOTS", "1", "stalled_output"),
    Fault("reading ignores a stall", "engine",
          "self.frame.en", "1", "random_masks.*512"),
    Fault("large channel LLRs shrink", "unpacker",
          "coarse & fours", "coarse & 0", "extreme_masks"),
    Fault("bits that spill over are lost", "extractor",
          "Mux(packing.row.send, gathered, beat)", "beat", "main_code"),
    Fault("padding is not zero", "framer",
          "Mux(padding, 0, beat.data)", "beat.data", "early_tlast"),
    Fault("surplus beats are kept", "framer",
          "~wanted | counted_out", "~wanted", "missing_tlast"),
    Fault("a busy decoder takes a program", "decoder",
          "self.program.en & self.idle", "self.program.en", "while_busy"),
]
# fmt: on

SWITCH = """\
module fault_switch (output [7:0] fault);
  reg [7:0] setting[0:0];
  initial $readmemh("fault.hex", setting);
  assign fault = setting[0];
endmodule
"""
_switch = Signal(8, name="fault")


def planted(index, right, wrong):
    return Mux(_switch == index, wrong, right)


def _faulty_code(loader, name):
    source = Path(loader.path).read_text()
    for index, fault in enumerate(FAULTS):
        if name == f"semlink_hw.polar.{fault.module}":
            assert source.count(fault.right) == 1, f"the source has changed under '{fault.name}'"
            source = source.replace(fault.right, f"planted({index}, {fault.right}, {fault.wrong})")
    return compile(f"{source}\nfrom polar_faults import planted", loader.path, "exec")


@cache
def _faulty_decoder():
    """The decoder, imported afresh with the faults in, and leaving the real modules as they are."""
    with (
        patch.dict(sys.modules),
        patch.object(semlink_hw, "polar"),
        patch.object(SourceFileLoader, "get_code", _faulty_code),
    ):
        for name in [name for name in sys.modules if name.startswith("semlink_hw.polar")]:
            del sys.modules[name]
        decoder = importlib.import_module("semlink_hw.polar").PolarDecoder

    class FaultyDecoder(decoder):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            m.submodules.switch = Instance("fault_switch", o_fault=_switch)
            return m

    return FaultyDecoder()


def run_with_fault(fault, folder, **options):
    """Run the bench with one fault switched on, or with none."""
    (folder / "fault.hex").write_text(f"{FAULTS.index(fault) if fault else len(FAULTS):x}\n")
    run_bench(_faulty_decoder(), folder, sources={"fault_switch.v": SWITCH}, **options)
