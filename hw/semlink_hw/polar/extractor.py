"""Turns a decoded frame into packed information bits."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import (
    LANE_STAGE,
    LANES,
    ROW_AT,
    ROW_WORDS,
    ROWS,
    SWAPS_AT,
    TABLE_WORDS,
)
from semlink_hw.polar.layouts import Beat, FramePort, ProgramPort, Row, ones
from semlink_hw.polar.planes import lanes_where, select, wire

# One read of the frame. Those of a row are summed, from the `first` to the one that is `complete`.
Read = data.StructLayout({"row": Row, "index": range(ROWS), "first": 1, "complete": 1})


class Extractor(wiring.Component):
    """Works through the program's table: for each row, sum, transform, gather and pack.

    `last` marks a frame's last beat, whose bits beyond the K-th mean nothing. The whole pipeline
    stands still while a beat waits.
    """

    program: In(ProgramPort)
    frame: Out(FramePort)
    beats: Out(stream.Signature(Beat))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        advance = wire(m, ~self.beats.valid | self.beats.ready, "advance")
        summing, transforming, gathering, packing = (
            Signal(Read, name=name) for name in ("summing", "transforming", "gathering", "packing")
        )
        total, message, gathered, held = (
            Signal(LANES, name=name, reset_less=True)
            for name in ("total", "message", "gathered", "held")
        )
        read = self._walk(m, advance)
        swaps = [
            self._column(m, SWAPS_AT + level, LANES // 2, gathering.index)
            for level in range(LANE_STAGE)
        ]
        transformed, switched = _transform(m, total), _butterfly(m, message, swaps)
        beat = wire(m, select(ones(packing.row.fill, LANES), held, gathered), "beat")

        with m.If(advance):
            m.d.sync += [
                summing.eq(read),
                transforming.eq(summing),
                gathering.eq(transforming),
                packing.eq(gathering),
                total.eq(Mux(summing.first, 0, total) ^ self.frame.data),
                message.eq(Mux(transforming.row.transform, transformed, total)),
                gathered.eq(switched),
                self.beats.payload.data.eq(beat),
                self.beats.payload.last.eq(packing.row.last),
                self.beats.valid.eq(packing.complete & packing.row.send),
            ]
            with m.If(packing.complete):
                # Bits that did not fit have wrapped around to the start of the next beat.
                m.d.sync += held.eq(Mux(packing.row.send, gathered, beat))
        return m

    def _walk(self, m: Module, advance: Value) -> data.View:
        """Reads, for each row, the words at `word` plus every subset of the bits of `span`."""
        read, index = Signal(Read), Signal(range(ROWS))
        row, subset = read.row, Signal.like(read.row.span)
        m.d.comb += [
            row.eq(self._column(m, ROW_AT, Row.size, index)),
            read.index.eq(index),
            read.first.eq(subset == 0),
            read.complete.eq(self.frame.waiting & (subset == row.span)),
            self.frame.addr.eq(row.word | subset),
            self.frame.en.eq(advance),
            self.frame.release.eq(advance & read.complete & row.last),
        ]
        with m.If(advance & self.frame.waiting):
            m.d.sync += subset.eq((subset - row.span) & row.span)
            with m.If(read.complete):
                m.d.sync += index.eq(Mux(row.last, 0, index + 1))
        return read

    def _column(self, m: Module, column: int, width: int, index: Value) -> Value:
        """Adds the memory for one word of every row, and reads it at `index`."""
        m.submodules[f"column{column}"] = memory = Memory(shape=width, depth=ROWS, init=[])
        write, read = memory.write_port(), memory.read_port(domain="comb")
        address, column_bits = self.program.addr, ROW_WORDS.bit_length() - 1
        in_column = (address < TABLE_WORDS) & (address[:column_bits] == column)
        m.d.comb += [
            write.addr.eq(address[column_bits:]),
            write.data.eq(self.program.data),
            write.en.eq(self.program.en & in_column),
            read.addr.eq(index),
        ]
        return read.data


def _transform(m: Module, bits: Value) -> Value:
    for level in range(LANE_STAGE):
        bits = wire(m, bits ^ (bits & lanes_where(level)) >> (1 << level), "transformed")
    return bits


def _butterfly(m: Module, bits: Value, swaps: list[Value]) -> Value:
    """Level `l` swaps the pairs of lanes 2**l apart whose bit is set in `swaps[l]`."""
    for level, pairs in enumerate(swaps):
        size, upper = 1 << level, lanes_where(level)
        swapped = Cat(pairs[at : at + size].replicate(2) for at in range(0, len(pairs), size))
        partners = (bits & upper) >> size | (bits & ~upper).shift_left(size)[:LANES]
        bits = wire(m, select(wire(m, swapped, "swapped"), partners, bits), "switched")
    return bits
