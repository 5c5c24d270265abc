"""Cuts chunks into whole frames, and closes the same chunks again on the way out."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from semlink.polar.microcode import HEADER, LANES
from semlink_hw.polar.layouts import Beat, Errors

FRAMES_INSIDE = 32


class Framer(wiring.Component):
    """Passes on whole frames only, whatever arrives.

    An early TLAST closes the chunk, and the broken frame is filled up with zeros. Without a TLAST
    on the chunk's last beat, or without a program, beats are dropped up to the next TLAST.
    """

    beats: In(HEADER["beats_in"])  # in a frame
    frames: In(16)  # in a chunk
    programmed: In(1)

    chunks_in: In(stream.Signature(Beat))
    frames_out: Out(stream.Signature(LANES))
    frames_in: In(stream.Signature(Beat))
    chunks_out: Out(stream.Signature(Beat))

    idle: Out(1)
    frame_done: Out(1)
    errors: Out(Errors)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # For each frame inside the core, whether it ends its chunk.
        m.submodules.ends = ends = SyncFIFO(width=1, depth=FRAMES_INSIDE)
        in_frame, in_chunk, padding, dropping = (
            Signal(name=name) for name in ("in_frame", "in_chunk", "padding", "dropping")
        )
        beats_left, frames_left = Signal.like(self.beats), Signal.like(self.frames)

        source, beat, sink = self.chunks_in, self.chunks_in.payload, self.frames_out
        wanted = ~dropping & self.programmed
        arrives, passes = source.valid & source.ready, sink.valid & sink.ready
        taken = arrives & wanted
        frame_ends = passes & (beats_left == 1)
        counted_out = frame_ends & (frames_left == 1)
        m.d.comb += [
            source.ready.eq(~padding & (~wanted | sink.ready & ends.w_rdy)),
            sink.valid.eq(padding | source.valid & wanted & ends.w_rdy),
            sink.payload.eq(Mux(padding, 0, beat.data)),
            ends.w_en.eq(frame_ends),
            ends.w_data.eq(padding | beat.last | counted_out),
            self.errors.early_last.eq(taken & beat.last & ~counted_out),
            self.errors.missing_last.eq(taken & ~beat.last & counted_out),
            self.errors.bad_program.eq(arrives & ~self.programmed),
        ]
        with m.If(arrives):
            m.d.sync += dropping.eq(~beat.last & (~wanted | counted_out))
        with m.If(passes):
            m.d.sync += [
                in_frame.eq(~frame_ends),
                in_chunk.eq(~(frame_ends & ends.w_data)),
                padding.eq((padding | beat.last) & ~frame_ends),
                beats_left.eq(Mux(in_frame, beats_left, self.beats) - 1),
                frames_left.eq(Mux(in_chunk, frames_left - frame_ends, self.frames)),
            ]

        decoded, out = self.frames_in, self.chunks_out
        m.d.comb += [
            out.payload.data.eq(decoded.payload.data),
            out.payload.last.eq(decoded.payload.last & ends.r_data),
            out.valid.eq(decoded.valid),
            decoded.ready.eq(out.ready),
            self.frame_done.eq(decoded.valid & decoded.ready & decoded.payload.last),
            ends.r_en.eq(self.frame_done),
            self.idle.eq(~sink.valid & ~in_frame & ~ends.r_rdy),
        ]
        return m
