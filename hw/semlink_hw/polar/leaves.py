"""Decides a leaf of the tree, or one word of a long one."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from amaranth import Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import INSTRUCTION, LANE_STAGE, LANES, Leaf
from semlink.polar.schedule import LONGEST_REP
from semlink_hw.polar.layouts import Llrs
from semlink_hw.polar.planes import add, exceeds, lanes_where, plane_of, register, wire

HEAT = 4  # lanes that meet in the first round of the search for the weakest


class LeafUnit(wiring.Component):
    """The codeword of a node of 2**stage LLRs, in the next cycle. Lanes beyond it hold rubbish."""

    llrs: In(Llrs)
    stage: In(INSTRUCTION["stage"])
    leaf: In(INSTRUCTION["leaf"])
    bits: Out(LANES)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        magnitude = list(self.llrs.magnitude)
        beyond = [Mux(self.stage > bit, 0, lanes_where(bit)) for bit in range(LANE_STAGE)]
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
    """The first of `lanes` with the least magnitude, as a one-hot plane, in the next cycle.

    Neighbours meet in heats before the register, and the heats' winners after it. For that final,
    each winner's magnitude moves to the first lane of its heat.
    """
    firsts = plane_of(range(0, LANES, HEAT))
    won = _winners(m, magnitude, lanes, stride=1, group=HEAT)
    least = [reduce(or_, ((plane & won) >> step for step in range(HEAT))) for plane in magnitude]
    least = [register(m, plane & firsts, "least") for plane in least]
    best = _winners(m, least, register(m, lanes & firsts, "finalists"), stride=HEAT, group=LANES)
    return register(m, won, "won_heat") & reduce(or_, (best << step for step in range(HEAT)))


def _winners(m: Module, planes: Sequence[Value], lanes: Value, *, stride: int, group: int) -> Value:
    """In each `group` of lanes, the first of `lanes` with the least number.

    `lanes` are `stride` apart from lane 0 on. All pairs are compared at once, which is shallow.
    """
    winners = lanes
    for distance in range(stride, group, stride):
        in_reach = plane_of(lane for lane in range(LANES) if lane % group + distance < group)
        paired = lanes >> distance & in_reach
        later = [plane >> distance for plane in planes]
        beaten = wire(m, exceeds(m, planes, later), "beaten")
        losers = paired & beaten | (paired & ~beaten) << distance
        winners = wire(m, winners & ~losers[:LANES], "winners")
    return winners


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
