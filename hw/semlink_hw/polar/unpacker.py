"""Turns beats, which are bit planes of five-bit levels, into words of LLRs."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import LANES, PLANES
from semlink_hw.polar.layouts import ChannelWord, Header, Place, last_word
from semlink_hw.polar.planes import select

QUEUE_WORDS = 32  # rides out the cycles in which an engine's own writes take the bank


class Unpacker(wiring.Component):
    """A queue that is written by the plane and read by the word."""

    header: In(Header)
    beats: In(stream.Signature(LANES))
    words: Out(stream.Signature(ChannelWord))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        head, tail = Signal(range(2 * QUEUE_WORDS)), Signal(range(2 * QUEUE_WORDS))
        plane, arrives = Signal(range(PLANES)), self.beats.valid & self.beats.ready
        m.d.comb += self.beats.ready.eq((head ^ tail) != QUEUE_WORDS)
        with m.If(arrives):
            m.d.sync += plane.eq(plane + 1)
            with m.If(plane == PLANES - 1):
                m.d.sync += [plane.eq(0), tail.eq(tail + 1)]

        planes = []
        for index in range(PLANES):
            m.submodules[f"plane{index}"] = memory = Memory(shape=LANES, depth=QUEUE_WORDS, init=[])
            write, read = memory.write_port(), memory.read_port(domain="comb")
            m.d.comb += [write.addr.eq(tail), write.data.eq(self.beats.payload), read.addr.eq(head)]
            m.d.comb += write.en.eq(arrives & (plane == index))
            planes.append(read.data)

        word, place = Signal(ChannelWord, reset_less=True), Signal(Place)
        half_ends = place.word == last_word(self.header.top)
        m.d.comb += self.words.payload.eq(word)
        with m.If(~self.words.valid | self.words.ready):
            m.d.sync += [
                word.llrs.magnitude.eq(_expand(*planes[:-1])),
                word.llrs.sign.eq(planes[-1]),
                word.place.eq(place),
                word.last.eq(place.right & half_ends),
                self.words.valid.eq(head != tail),
            ]
            with m.If(head != tail):
                m.d.sync += [head.eq(head + 1), place.word.eq(place.word + 1)]
                with m.If(half_ends):
                    m.d.sync += [place.word.eq(0), place.right.eq(~place.right)]
        return m


def _expand(ones: Value, twos: Value, fours: Value, coarse: Value) -> Value:
    """Levels 0 to 7 are the magnitude itself, and 8 to 15 stand for 8, 10 ... 22."""
    low = [~coarse & ones, select(coarse, ones, twos), select(coarse, twos, fours)]
    return Cat(*low, coarse & ~fours, coarse & fours)
