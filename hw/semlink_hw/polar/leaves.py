"""Decides a leaf of the tree, or one word of a long one."""

from collections.abc import Sequence
from functools import reduce
from operator import and_, or_

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import INSTRUCTION, LANE_STAGE, LANES, Leaf
from semlink.polar.schedule import LONGEST_REP
from semlink_hw.polar.layouts import Llrs
from semlink_hw.polar.planes import add, lanes_where, register, wire


class LeafUnit(wiring.Component):
    """The codeword of a node of 2**stage LLRs, in the next cycle. Lanes beyond it hold rubbish."""

    llrs: In(Llrs)
    stage: In(INSTRUCTION["stage"])
    leaf: In(INSTRUCTION["leaf"])
    bits: Out(LANES)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        magnitude = list(self.llrs.magnitude)
        beyond = [Mux(self.stage > bit, 0, lanes_where(bit, LANES)) for bit in range(LANE_STAGE)]
        used = wire(m, ~reduce(or_, beyond), "used")
        negative = wire(m, self.llrs.sign & reduce(or_, magnitude) & used, "negative")

        leaf = register(m, self.leaf, "was_leaf")
        hard = register(m, negative, "hard")
        odd = register(m, negative.xor() & (self.leaf == Leaf.SPC), "odd")
        weakest = _weakest(m, magnitude, used)
        repeated = _sum_is_negative(m, [plane & used for plane in magnitude], negative)

        with m.If(leaf == Leaf.REP):
            m.d.comb += self.bits.eq(Mux(repeated, (1 << LONGEST_REP) - 1, 0))
        with m.Elif(leaf != Leaf.RATE0):
            m.d.comb += self.bits.eq(hard ^ Mux(odd, weakest, 0))
        return m


def _weakest(m: Module, magnitude: Sequence[Value], lanes: Value) -> Value:
    """The first of `lanes` with the least magnitude, as a one-hot plane, in the next cycle."""
    finalists = register(m, _keep_least(m, magnitude[2:], lanes), "finalists")
    low_bits = [register(m, plane, "low_bits") for plane in magnitude[:2]]
    return _first(m, _keep_least(m, low_bits, finalists))


def _keep_least(m: Module, planes: Sequence[Value], lanes: Value) -> Value:
    """Those of `lanes` that hold the least number. Trying every value at once keeps it shallow."""

    def holding(bits: Sequence[Value]) -> Value:
        agree = (Mux(bit, plane, ~plane) for bit, plane in zip(bits, planes, strict=True))
        return reduce(and_, agree, lanes)

    *lower, least = (Const(value, len(planes)) for value in range(1 << len(planes)))
    for value in reversed(lower):
        least = Mux(holding(value).any(), value, least)
    return wire(m, holding(wire(m, least, "least")), "keep")


def _first(m: Module, lanes: Value) -> Value:
    """The lowest set lane alone, by a prefix tree: a carry chain would be slower."""
    seen = lanes
    for bit in range(LANE_STAGE):
        size = 1 << bit
        blocks = [seen[start : start + size] for start in range(0, LANES, size)]
        for index in range(1, len(blocks), 2):
            blocks[index] |= blocks[index - 1][-1].replicate(size)
        seen = wire(m, Cat(blocks), "seen")
    return lanes & ~(seen << 1)[:LANES]


def _sum_is_negative(m: Module, magnitude: Sequence[Value], sign: Value) -> Value:
    """Whether the first LONGEST_REP lanes have a negative sum, in the next cycle."""
    sign = sign[:LONGEST_REP]
    inverted = [plane[:LONGEST_REP] ^ sign for plane in magnitude]
    *low_bits, _ = add(m, inverted, [Const(0, LONGEST_REP)] * len(inverted), sign)
    total = [*low_bits, sign]  # in two's complement
    while (half := len(total[0]) // 2) >= 1:
        total = [*total, total[-1]]
        *total, _ = add(m, [p[:half] for p in total], [p[half:] for p in total], Const(0, half))
        if half == LONGEST_REP // 4:
            total = [register(m, plane, "partial") for plane in total]
    return total[-1]
