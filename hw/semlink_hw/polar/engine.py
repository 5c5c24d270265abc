"""One decoding pipeline, shared by several frames."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In

from semlink.polar.microcode import HALF_WORDS, LANES, Descent
from semlink_hw.polar.descent import DescentUnit
from semlink_hw.polar.layouts import (
    SLOTS,
    ChannelWord,
    FramePort,
    Header,
    ProgramPort,
    Task,
    block_ram,
)
from semlink_hw.polar.leaves import LeafUnit
from semlink_hw.polar.llr_store import LlrStore
from semlink_hw.polar.partial_sums import PartialSums
from semlink_hw.polar.sequencer import Sequencer


class Engine(wiring.Component):
    """Takes frames of channel LLRs, and gives the codewords of the root's two children.

    A task goes through five cycles. The last is the first of the same frame's next task.

    ===== ==================== =============================
    Cycle LLRs                 Bits
    ===== ==================== =============================
    0     address the parent
    1     order the magnitudes combine the left sibling
    2     f or g               keep the left sibling
    3     store the child      decide the leaf, first half
    4                          second half; keep the leaf
    ===== ==================== =============================
    """

    program: In(ProgramPort)
    header: In(Header)
    channel: In(stream.Signature(ChannelWord))
    frame: In(FramePort)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.sequencer = sequencer = Sequencer()
        m.submodules.store = store = LlrStore()
        m.submodules.descent = descent = DescentUnit()
        m.submodules.leaves = leaves = LeafUnit()
        m.submodules.sums = sums = PartialSums()

        tasks = [sequencer.task, *(Signal(Task, name=f"task{cycle}") for cycle in range(1, 5))]
        m.d.sync += [tasks[cycle].eq(tasks[cycle - 1]) for cycle in range(1, 5)]
        wiring.connect(m, wiring.flipped(self.program), sequencer.program)
        m.d.comb += [
            sequencer.header.eq(self.header),
            store.task.eq(tasks[0]),
            sums.task.eq(tasks[0]),
            descent.a.eq(store.a),
            descent.b.eq(store.b),
            descent.is_f.eq(tasks[1].descent == Descent.F),
            descent.left_bits.eq(sums.bits),
            store.result_task.eq(tasks[2]),
            store.result.eq(descent.result),
            leaves.llrs.eq(descent.result),
            leaves.stage.eq(tasks[3].stage),
            leaves.leaf.eq(tasks[3].leaf),
            sums.decided_task.eq(tasks[4]),
            sums.decided_bits.eq(leaves.bits),
        ]

        # The root's G is given the left child's codeword, and FINISH the right child's.
        m.submodules.halves = halves = block_ram(LANES, SLOTS * 2 * HALF_WORDS)
        write, read = halves.write_port(), halves.read_port()
        task = tasks[2]
        finishing = task.valid & (task.descent == Descent.FINISH)
        m.d.comb += [
            write.addr.eq(Cat(task.word, finishing, task.slot)),
            write.data.eq(sums.bits),
            write.en.eq(task.valid & task.at_top),
        ]

        # Each frame keeps one slot of a ring from its first word until it has been read out.
        loaded, started, finished, released = (
            Signal(range(2 * SLOTS), name=name)
            for name in ("loaded", "started", "finished", "released")
        )
        has_room = (loaded ^ released) != SLOTS
        last_loaded = self.channel.valid & self.channel.ready & self.channel.payload.last
        m.d.sync += [
            loaded.eq(loaded + last_loaded),
            started.eq(started + sequencer.start),
            finished.eq(finished + (finishing & (task.word == 0))),
            released.eq(released + self.frame.release),
        ]
        m.d.comb += [
            store.channel.payload.eq(self.channel.payload),
            store.channel.valid.eq(self.channel.valid & has_room),
            self.channel.ready.eq(store.channel.ready & has_room),
            store.channel_slot.eq(loaded),
            sequencer.waiting.eq(started != loaded),
            sequencer.slot.eq(started),
            self.frame.waiting.eq(released != finished),
            read.addr.eq(Cat(self.frame.addr, released)),
            read.en.eq(self.frame.en),
            self.frame.data.eq(read.data),
        ]
        return m
