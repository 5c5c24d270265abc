"""The f and g functions, which take LLRs one stage down the tree."""

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import LANES
from semlink_hw.polar.layouts import Llrs
from semlink_hw.polar.planes import add, exceeds, register, select, wire


class DescentUnit(wiring.Component):
    """f or g in every lane, in two cycles: order the magnitudes, then add or subtract them.

    A zero may come out with either sign.
    """

    a: In(Llrs)
    b: In(Llrs)
    is_f: In(1)
    left_bits: In(LANES)  # a cycle after the others; f ignores them
    result: Out(Llrs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        a_leads = exceeds(m, self.a.magnitude, self.b.magnitude)
        pairs = list(zip(self.a.magnitude, self.b.magnitude, strict=True))
        small = [register(m, select(a_leads, b, a), "small") for a, b in pairs]
        # f is the smaller magnitude added to nothing.
        large = [register(m, Mux(self.is_f, 0, select(a_leads, a, b)), "large") for a, b in pairs]
        a_led = register(m, a_leads, "a_led")
        b_sign = register(m, self.b.sign, "b_sign")
        differ = register(m, self.a.sign ^ self.b.sign, "differ")
        is_f = register(m, self.is_f, "was_f")

        subtract = wire(m, Mux(is_f, 0, differ ^ self.left_bits), "subtract")
        *total, carry = add(m, large, [plane ^ subtract for plane in small], subtract)
        overflow = wire(m, carry & ~subtract, "overflow")
        sign = Mux(is_f, differ, b_sign ^ (subtract & a_led))
        planes = [register(m, plane | overflow, "magnitude") for plane in total]
        m.d.comb += self.result.eq(Cat(*planes, register(m, sign, "sign")))
        return m
