"""The bits decided so far, combined only at the moment when a G needs them."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import LANE_STAGE, LANES, Descent, Leaf
from semlink_hw.polar.layouts import CONTEXTS, TOP_STAGE, Task, last_word, ones
from semlink_hw.polar.planes import register, wire


class PartialSums(wiring.Component):
    """Gives a word of the codeword of the node that was finished last.

    That node ends in the latest leaf, and at each stage above the leaf its codeword is
    (left + right, right). Every G keeps the left codeword that it used, in a memory for its
    stage. So any word is the leaf's word plus at most one word from each of those memories, and
    the schedule's COMBINE steps take no cycle.

    A long leaf overwrites the previous one while its own G still reads it. That is safe because
    words count down: word k reads no index above k.
    """

    task: In(Task)
    bits: Out(LANES)  # two cycles after `task`; zero for G0

    decided_task: In(Task)  # written in time for the `task` of the same cycle
    decided_bits: In(LANES)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        reading, keeping = Signal(Task), Signal(Task)
        m.d.sync += [reading.eq(self.task), keeping.eq(reading)]
        between = ones(self.task.stage, TOP_STAGE) & ~ones(self.task.leaf_stage, TOP_STAGE)
        combine = register(m, between, "combine")
        leaf_word = register(m, self.task.word & last_word(self.task.leaf_stage), "leaf_word")

        def store(stage: int, word: Value, writer: data.View, enable: Value, bits: Value) -> Value:
            """Adds a memory for one node of each context, and reads `word` from it."""
            width, word_bits = min(1 << stage, LANES), max(stage - LANE_STAGE, 0)
            memory = Memory(shape=width, depth=CONTEXTS << word_bits, init=[])
            m.submodules[f"stage{stage}"] = memory
            write, read = memory.write_port(), memory.read_port(domain="comb")
            m.d.comb += [
                write.addr.eq(Cat(writer.word[:word_bits], writer.context)),
                write.data.eq(bits),
                write.en.eq(writer.valid & enable),
                read.addr.eq(Cat(word[:word_bits], reading.context)),
            ]
            return read.data

        decided = self.decided_task
        bits = store(TOP_STAGE, leaf_word, decided, decided.leaf != Leaf.NONE, self.decided_bits)
        for stage in range(TOP_STAGE):
            # What an F leaves here is replaced by its sibling's G before anything reads it.
            left = store(stage, reading.word, keeping, keeping.stage == stage, self.bits)
            if stage < LANE_STAGE:
                right = bits[: len(left)]
                both = Cat(left ^ right, right, bits[2 * len(left) :])
                bits = wire(m, Mux(combine[stage], both, bits), "combined")
            else:
                in_left_half = ~reading.word[stage - LANE_STAGE]
                bits = wire(m, bits ^ Mux(combine[stage] & in_left_half, left, 0), "combined")
        m.d.comb += self.bits.eq(register(m, Mux(reading.descent == Descent.G0, 0, bits), "left"))
        return m
