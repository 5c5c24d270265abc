"""cocotb tests of the polar decoder against the integer reference."""

import itertools
import os
from collections import Counter

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotb.utils import get_sim_time
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from polar_cases import LENGTHS, corner_llrs, expected_bits, noisy_llrs, patchwork_mask
from semlink.polar import PolarCode, gaussian_approximation
from semlink.polar.microcode import compile_program
from semlink_hw.polar.layouts import Errors

CLOCK_NS = 10
SHORT = PolarCode(gaussian_approximation(128, 80), systematic=True)
MAIN = PolarCode(gaussian_approximation(2048, 1600))


class Stream(AxiStreamBus):
    """An Amaranth stream of beats, under the names that the AXI models look for."""

    def __init__(self, dut, name):
        self._signals = {"tdata": "data", "tlast": "last", "tvalid": "valid", "tready": "ready"}
        self._optional_signals = {}
        super().__init__(dut, name)


class Bench:
    def __init__(self, dut):
        self.dut = dut
        self.rng = np.random.default_rng(cocotb.RANDOM_SEED)
        self.errors = Counter()
        dut._log.setLevel("WARNING")
        dut.program_en.value = 0
        Clock(dut.clk, CLOCK_NS, "ns", impl="gpi").start()
        self.source = AxiStreamSource(Stream(dut, "llr"), dut.clk, dut.rst, byte_lanes=1)
        self.sink = AxiStreamSink(Stream(dut, "bits"), dut.clk, dut.rst, byte_lanes=1)

    @classmethod
    async def start(cls, dut, code=None):
        bench = cls(dut)
        await bench.reset()
        cocotb.start_soon(bench._count_errors())
        if code:
            await bench.load(code)
        return bench

    async def reset(self):
        self.dut.rst.value = 1
        await ClockCycles(self.dut.clk, 2)
        self.dut.rst.value = 0
        self.source.clear()
        self.sink.clear()
        await RisingEdge(self.dut.clk)

    async def _count_errors(self):
        while True:
            await self.dut.errors.value_change
            while True:
                await RisingEdge(self.dut.clk)
                flags = Errors.from_bits(int(self.dut.errors.value))
                if not flags.as_bits():
                    break
                self.errors.update(name for name, _ in Errors if flags[name])

    def pause(self, source, sink):
        """Make each end wait in that share of the cycles, in bursts of random length."""
        for end, share in ((self.source, source), (self.sink, sink)):
            pattern = np.repeat(self.rng.random(200) < share, self.rng.geometric(0.3, 200))
            end.set_pause_generator(itertools.cycle([*pattern.tolist(), False]))

    async def write_program(self, words):
        for address, word in enumerate(words):
            self.dut.program_addr.value, self.dut.program_data.value = address, int(word)
            self.dut.program_en.value = 1
            await RisingEdge(self.dut.clk)
        self.dut.program_en.value = 0
        await RisingEdge(self.dut.clk)

    async def load(self, code):
        self.code, self.program = code, compile_program(code)
        await self.write_program(self.program.words)

    def noisy(self, frames):
        return noisy_llrs(self.code, frames, self.rng)

    def send(self, llr, *, frames=None, beats=None):
        """One chunk, which may claim another count of `frames`, or end after `beats`."""
        self.dut.frames.value = frames or len(llr)
        self.source.send_nowait(self.program.pack(llr).ravel()[:beats].tolist())

    async def expect(self, llr):
        """The next chunk must be the reference's decisions on `llr`. Returns the cycle."""
        chunk = await with_timeout(self.sink.recv(), self.patience(len(llr)) * CLOCK_NS, "ns")
        beats = np.array(chunk.tdata, np.uint64)
        assert len(beats) == len(llr) * self.program.beats_out
        bits = self.program.unpack(beats.reshape(len(llr), -1))
        np.testing.assert_array_equal(bits, expected_bits(self.code, llr))
        return get_sim_time("ns") // CLOCK_NS

    def patience(self, frames):
        """In cycles: far more than either core needs, and few enough to end a hang soon."""
        return 20 * len(self.program.words) * (frames + 1)

    async def decode(self, llr):
        self.send(llr)
        await self.expect(llr)

    async def finish(self, **errors):
        """Nothing more may come out, and exactly these errors were flagged."""
        await with_timeout(self.source.wait(), self.patience(1) * CLOCK_NS, "ns")
        await ClockCycles(self.dut.clk, 20)
        assert self.dut.idle.value and self.sink.empty() and self.sink.idle()
        assert self.errors == errors


@cocotb.test()
async def llrs_before_any_program_are_dropped(dut):
    bench = await Bench.start(dut)
    await bench.write_program(compile_program(SHORT).words[:-1])
    bench.source.send_nowait([1, 2, 3])
    await ClockCycles(dut.clk, 10)
    await bench.load(SHORT)
    await bench.decode(bench.noisy(2))
    await bench.finish(bad_program=3)


@cocotb.test()
@cocotb.parametrize(n=LENGTHS)
async def random_masks_one_after_another(dut, n):
    """Patchworks hold every node type at every size; each new program follows the last frame."""
    bench = await Bench.start(dut)
    bench.pause(source=0.2, sink=0.3)
    for systematic in (False, True):
        await bench.load(PolarCode(patchwork_mask(n, bench.rng), systematic))
        await bench.decode(np.vstack([bench.noisy(3), corner_llrs(n, bench.rng)]))
    await bench.finish()


@cocotb.test()
async def extreme_masks(dut):
    bench = await Bench.start(dut)
    index = np.arange(256)
    masks = [index < 0, index < 1, index < 255, index < 128, index >= 128, index % 2 == 1]
    for count, mask in enumerate([*masks, bench.rng.random(256) < 0.5]):
        await bench.load(PolarCode(mask, systematic=count % 2))
        await bench.decode(corner_llrs(256, bench.rng))
    await bench.finish()


@cocotb.test()
async def main_code_back_to_back(dut):
    bench = await Bench.start(dut, MAIN)
    frames = bench.noisy(24)[:, None]
    for frame in frames:
        bench.send(frame)
    ends = [await bench.expect(frame) for frame in frames]
    await bench.finish()
    if os.environ.get("POLAR_CORE") != "hls":
        assert (ends[-1] - ends[7]) / 16 <= 161


@cocotb.test()
async def stalled_output_loses_nothing(dut):
    """More frames than every queue inside can hold."""
    bench = await Bench.start(dut, SHORT)
    llr = bench.noisy(60)
    bench.sink.pause = True
    bench.send(llr)
    await ClockCycles(dut.clk, 1000)
    assert not dut.llr_ready.value
    bench.pause(source=0, sink=0.8)
    await bench.expect(llr)
    await bench.finish()


@cocotb.test()
async def reset_in_mid_frame_keeps_the_program(dut):
    bench = await Bench.start(dut, SHORT)
    for cycles in (4, 17, *bench.rng.integers(20, 150, 6).tolist()):
        bench.send(bench.noisy(20))
        await ClockCycles(dut.clk, cycles)
        assert not dut.idle.value
        await bench.reset()
        await bench.decode(bench.noisy(3))
    await bench.finish()


@cocotb.test()
async def early_tlast_pads_the_frame_and_closes_the_chunk(dut):
    bench = await Bench.start(dut, SHORT)
    bench.pause(source=0.2, sink=0.2)
    # Whole frames, half a frame, and a lone beat that holds the magnitudes' lowest bit.
    for beats, kept in ((20, 256), (15, 192), (1, 64)):
        llr = bench.noisy(3) if beats > 1 else bench.rng.integers(0, 2, (3, 128), np.int8)
        good = bench.noisy(3)
        bench.send(llr, beats=beats)
        bench.send(good)
        llr.ravel()[kept:] = 0
        await bench.expect(llr[: -(-kept // 128)])
        await bench.expect(good)
    await bench.finish(early_last=3)


@cocotb.test()
async def missing_tlast_drops_the_surplus(dut):
    bench = await Bench.start(dut, SHORT)
    for beats in (21, 40):
        llr, good = bench.noisy(4), bench.noisy(2)
        bench.send(llr, frames=2, beats=beats)
        bench.send(good)
        await bench.expect(llr[:2])
        await bench.expect(good)
    await bench.finish(missing_last=2)


@cocotb.test()
async def program_written_while_busy_is_refused(dut):
    bench = await Bench.start(dut, SHORT)
    llr = bench.noisy(10)
    bench.send(llr)
    await ClockCycles(dut.clk, 5)
    await bench.write_program([0] * 16)
    await bench.expect(llr)
    await bench.finish(bad_program=16)
