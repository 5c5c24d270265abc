"""Steps several frames through the program, a cycle each in turn."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import INSTRUCTIONS, TABLE_WORDS, Descent, Leaf
from semlink_hw.polar.layouts import (
    CONTEXTS,
    SLOTS,
    Header,
    Instruction,
    ProgramPort,
    Task,
    block_ram,
    last_word,
)

# `fresh` says that the instruction at `counter` has not begun.
Context = data.StructLayout({"task": Task, "counter": range(INSTRUCTIONS), "fresh": 1})


class Sequencer(wiring.Component):
    """A ring of CONTEXTS registers, each holding one frame's place in the program.

    A frame issues a task every CONTEXTS cycles, by when its previous task has left the
    pipeline. So nothing stalls, all frames take the same time, and they finish in order.
    """

    program: In(ProgramPort)
    header: In(Header)

    waiting: In(1)  # a frame is loaded, in `slot`
    slot: In(range(SLOTS))
    start: Out(1)  # that frame is taken

    task: Out(Task)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.instructions = memory = block_ram(Instruction, INSTRUCTIONS)
        write, read = memory.write_port(), memory.read_port()
        m.d.comb += [
            write.addr.eq(self.program.addr - TABLE_WORDS),
            write.data.eq(self.program.data),
            write.en.eq(self.program.en & (self.program.addr >= TABLE_WORDS)),
        ]

        ring = [
            Signal(Context, init={"task": {"context": index}}, name=f"ring{index}")
            for index in range(CONTEXTS)
        ]
        m.d.sync += [ring[index].eq(ring[index - 1]) for index in range(CONTEXTS)]
        issue, admit, fetch, decode = ring

        task = issue.task
        m.d.comb += [self.task.eq(task), self.task.at_top.eq(task.stage == self.header.top)]
        m.d.sync += [admit.task.word.eq(task.word - 1), admit.fresh.eq(task.word == 0)]
        with m.If(task.word == 0):
            m.d.sync += admit.counter.eq(issue.counter + 1)
            with m.If(task.leaf != Leaf.NONE):
                m.d.sync += admit.task.leaf_stage.eq(task.stage)
            with m.If(task.descent == Descent.FINISH):
                m.d.sync += admit.task.valid.eq(0)

        with m.If(~admit.task.valid):
            m.d.comb += self.start.eq(self.waiting)
            m.d.sync += [fetch.task.valid.eq(self.waiting), fetch.task.slot.eq(self.slot)]
            m.d.sync += [fetch.counter.eq(0), fetch.fresh.eq(1)]

        m.d.comb += read.addr.eq(fetch.counter)

        m.d.sync += [issue.task[name].eq(read.data[name]) for name, _ in Instruction]
        m.d.sync += task.word.eq(Mux(decode.fresh, last_word(read.data.stage), decode.task.word))
        return m
