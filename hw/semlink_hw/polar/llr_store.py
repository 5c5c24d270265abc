"""An engine's LLRs, in block RAM."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import HALF_WORDS, LANE_STAGE, LANES, Descent, Leaf
from semlink_hw.polar.layouts import CONTEXTS, SLOTS, ChannelWord, Llrs, Task, block_ram, last_word
from semlink_hw.polar.planes import register, wire

DEPTH = SLOTS * HALF_WORDS + CONTEXTS * 2 * HALF_WORDS


class LlrStore(wiring.Component):
    """Two banks, for the left and the right half of every node, so one read feeds every lane.

    They hold the channel LLRs of each slot, and a node of each stage for each context. The
    channel's words are written in the cycles when the engine leaves their bank alone.
    """

    task: In(Task)
    a: Out(Llrs)  # a cycle after `task`: a word of each half of its node's parent
    b: Out(Llrs)

    result_task: In(Task)
    result: In(Llrs)  # a cycle after `result_task`

    channel: In(stream.Signature(ChannelWord))
    channel_slot: In(range(SLOTS))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        task, done, place = self.task, self.result_task, self.channel.payload.place
        parent = _node_address(task.context, task.stage, task.word)
        read_address = Mux(task.at_top, _channel_address(task.slot, task.word), parent)

        child_stage = wire(m, (done.stage - 1)[:4], "child_stage")
        address = register(m, _node_address(done.context, child_stage, done.word), "address")
        kept = done.valid & (done.leaf == Leaf.NONE) & (done.descent != Descent.FINISH)
        is_short = done.stage <= LANE_STAGE
        in_right_half = (done.word & ~last_word(child_stage)).any()
        writes = Signal(2)
        m.d.sync += writes.eq(Mux(kept, Mux(is_short, 0b11, Mux(in_right_half, 0b10, 0b01)), 0))
        halves = [self.result.as_value(), self._right_half(m)]

        m.d.comb += self.channel.ready.eq(~writes.bit_select(place.right, 1))
        channel_address = _channel_address(self.channel_slot, place.word)
        for side, output in enumerate([self.a, self.b]):
            m.submodules[f"bank{side}"] = bank = block_ram(Llrs.size, DEPTH)
            write, read = bank.write_port(), bank.read_port()
            m.d.comb += [
                read.addr.eq(read_address),
                output.eq(read.data),
                write.addr.eq(Mux(writes[side], address, channel_address)),
                write.data.eq(Mux(writes[side], halves[side], self.channel.payload.llrs)),
                write.en.eq(writes[side] | self.channel.valid & (place.right == side)),
            ]
        return m

    def _right_half(self, m: Module) -> Value:
        """The result, with the right half of a node of one word or less moved down to lane 0."""
        stage = register(m, self.result_task.stage, "stage")
        planes = []
        for plane in [*self.result.magnitude, self.result.sign]:
            moved = plane
            for bit in range(LANE_STAGE):
                half = 1 << bit
                low = Mux(stage == bit + 1, plane[half : 2 * half], moved[:half])
                moved = wire(m, Cat(low, moved[half:LANES]), "moved")
            planes.append(moved)
        return Cat(planes)


def _channel_address(slot: Value, word: Value) -> Value:
    return Cat(word, slot, Const(1, 1))


def _node_address(context: Value, child_stage: Value, word: Value) -> Value:
    """Where a node keeps the LLRs that give `word` of its children.

    Children of w whole words read addresses w to 2w - 1. Shorter ones have one address each.
    """
    mask = last_word(child_stage)
    long = (Cat(Const(1, 1), mask) & ~mask | word & mask)[: len(word)]
    is_short = child_stage < LANE_STAGE
    return Cat(Mux(is_short, child_stage, long), is_short, context)
