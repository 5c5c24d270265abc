"""The receive core: the polar decoder in its shell."""

from __future__ import annotations

from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from semlink.fpga.design import RECEIVE
from semlink.fpga.registers import ERRORS
from semlink_hw.cores.datapath import datapath_ports, instantiate
from semlink_hw.cores.shell import Shell
from semlink_hw.polar import PolarDecoder
from semlink_hw.synth import to_verilog


class ReceiveChain(wiring.Component):
    """Frames of LLRs to information bits, both as `semlink.polar.microcode` packs them."""

    def __init__(self, decoder: PolarDecoder) -> None:
        self._decoder = decoder
        super().__init__(datapath_ports("program"))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        decoder = self._decoder
        instantiate(m, "polar_decoder", decoder)
        wiring.connect(m, wiring.flipped(self.input), decoder.llr)
        wiring.connect(m, decoder.bits, wiring.flipped(self.output))
        m.d.comb += [
            decoder.frames.eq(self.count),
            decoder.program.addr.eq(self.program.p.word),
            decoder.program.data.eq(self.program.p.data),
            decoder.program.en.eq(self.program.valid),
            self.program.ready.eq(1),
            self.busy.eq(~decoder.idle),
            self.item_done.eq(decoder.frame_done),
            *(self.errors[name].eq(decoder.errors[name]) for name in ERRORS),
        ]
        return m


def receive_verilog() -> dict[str, str]:
    """The core's Verilog files."""
    decoder = PolarDecoder()
    return {
        "polar_decoder.v": to_verilog(decoder, "polar_decoder"),
        f"{RECEIVE.module}.v": to_verilog(Shell(RECEIVE, ReceiveChain(decoder)), RECEIVE.module),
    }
