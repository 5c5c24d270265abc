"""The decoder's top: it guards a core against malformed traffic and untimely programs."""

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import HEADER_AT, TABLE_WORDS, Descent
from semlink_hw.polar.core import Core
from semlink_hw.polar.framer import Framer
from semlink_hw.polar.layouts import Beat, Errors, Header, Instruction, ProgramPort


class PolarDecoder(wiring.Component):
    """A Fast-SSC decoder for whichever code its program describes.

    `semlink.polar.microcode` makes the program and the beats. A reset drops the frames in
    flight and keeps the program.

    Attributes:
        program: Takes the program's words in order, while `idle`.
        frames: How many frames the chunk has. Read at the chunk's first beat.
        llr: Chunks of frames, with `last` on the last beat of each chunk.
        bits: The information bits of the same chunks.
        idle: No frame is inside.
        frame_done: A frame's last beat leaves.
        errors: Pulses. `Framer` tells what becomes of malformed chunks. `bad_program` is
            LLRs without a program, or a program word that came when not `idle` and was ignored.
    """

    program: In(ProgramPort)
    frames: In(16)
    llr: In(stream.Signature(Beat))
    bits: Out(stream.Signature(Beat))
    idle: Out(1)
    frame_done: Out(1)
    errors: Out(Errors)

    def __init__(self, core: wiring.Component | None = None) -> None:
        """`core` has the ports `CorePorts`, and is the RTL's own unless given."""
        super().__init__()
        self._core = core or Core()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.framer = framer = Framer()
        m.submodules.core = core = self._core

        program = core.program
        m.d.comb += [
            program.addr.eq(self.program.addr),
            program.data.eq(self.program.data),
            program.en.eq(self.program.en & self.idle),
        ]
        header, programmed = Signal(Header, reset_less=True), Signal(reset_less=True)
        with m.If(program.en):
            is_finish = Instruction(program.data[: Instruction.size]).descent == Descent.FINISH
            m.d.sync += programmed.eq((program.addr >= TABLE_WORDS) & is_finish)
            with m.If(program.addr == HEADER_AT):
                m.d.sync += header.eq(program.data)

        wiring.connect(m, wiring.flipped(self.llr), framer.chunks_in)
        wiring.connect(m, framer.frames_out, core.llr)
        wiring.connect(m, core.bits, framer.frames_in)
        wiring.connect(m, framer.chunks_out, wiring.flipped(self.bits))
        m.d.comb += [
            core.header.eq(header),
            framer.beats.eq(header.beats_in),
            framer.programmed.eq(programmed),
            framer.frames.eq(self.frames),
            self.frame_done.eq(framer.frame_done),
            self.idle.eq(framer.idle),
            self.errors.eq(framer.errors),
        ]
        with m.If(self.program.en & ~self.idle):
            m.d.comb += self.errors.bad_program.eq(1)
        return m
