"""cocotb tests of a whole encoder against the latents of its integer reference, in case.npz."""

import random

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotb.utils import get_sim_time
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamSink, AxiStreamSource

CLOCK_NS = 10
PATIENCE = 40  # times the estimate, for one tile


def pauses(share, longest):
    while True:
        yield from [random.random() < share] * random.randint(1, longest)


class Bench:
    def __init__(self, dut):
        self.dut, self.case = dut, dict(np.load("case.npz"))
        dut._log.setLevel("WARNING")
        Clock(dut.aclk, CLOCK_NS, "ns", impl="gpi").start()
        clocking = dut.aclk, dut.aresetn, False
        self.bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), *clocking)
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), *clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), *clocking)

    @classmethod
    async def start(cls, dut):
        bench = cls(dut)
        dut.aresetn.value = 0
        await RisingEdge(dut.aclk)
        await bench.reset()
        await bench.load(0)
        return bench

    async def reset(self):
        self.dut.aresetn.value = 0
        await RisingEdge(self.dut.aclk)
        self.dut.aresetn.value = 1
        self.source.clear()
        self.sink.clear()
        await RisingEdge(self.dut.aclk)

    async def load(self, bundle):
        addresses, words = self.case["writes"][bundle]
        starts = [0, *np.flatnonzero(np.diff(addresses) != 4) + 1]
        for start, run in zip(starts, np.split(words, starts[1:]), strict=True):
            write = self.bus.write(int(addresses[start]), run.astype("<u4").tobytes())
            await with_timeout(write, 200 * len(run) * CLOCK_NS, "ns")

    async def check(self, bundle):
        """Send every tile and compare its latents. Gives the cycle on which each was complete."""
        await self.source.send(self.case["tiles"].tobytes())
        ends = []
        for expected in self.case["latents"][bundle]:
            patience_ns = PATIENCE * int(self.case["cycles"]) * CLOCK_NS
            got = await with_timeout(self.receive(len(expected)), patience_ns, "ns")
            np.testing.assert_array_equal(got, expected.astype(np.int32) % 256)
            ends.append(get_sim_time("ns") / CLOCK_NS)
        return ends

    async def receive(self, count):
        return [(await self.sink.recv()).tdata[0] for _ in range(count)]


@cocotb.test()
async def sustains_its_estimate(dut):
    bench = await Bench.start(dut)
    ends = await bench.check(0)
    # The last tiles are left out: with nothing behind them, they may come sooner.
    sustained = np.diff(ends[1:-2]).mean()
    assert abs(sustained / bench.case["cycles"] - 1) <= 0.1, sustained


@cocotb.test()
@cocotb.parametrize((("idle", "stall"), [(0.6, 0), (0, 0.9), (0.4, 0.4)]))
async def is_exact_under_idles_and_back_pressure(dut, idle, stall):
    bench = await Bench.start(dut)
    bench.source.set_pause_generator(pauses(idle, longest=8))
    bench.sink.set_pause_generator(pauses(stall, longest=int(bench.case["cycles"])))
    await bench.check(0)
    await ClockCycles(dut.aclk, int(bench.case["cycles"]))
    assert bench.sink.empty()


@cocotb.test()
async def takes_new_weights_from_a_hesitant_master(dut):
    bench = await Bench.start(dut)
    await bench.check(0)
    writer = bench.bus.write_if
    for channel in (writer.aw_channel, writer.w_channel, writer.b_channel):
        channel.set_pause_generator(pauses(0.3, longest=4))
    for bundle in reversed(range(len(bench.case["writes"]))):
        await bench.load(bundle)
        assert await with_timeout(bench.bus.read_dword(0), 20 * CLOCK_NS, "ns") == 0
        await bench.check(bundle)


@cocotb.test()
async def a_reset_drops_the_tiles_and_keeps_the_weights(dut):
    bench = await Bench.start(dut)
    bench.sink.pause = True
    await bench.source.send(bench.case["tiles"].tobytes()[:-5])
    await ClockCycles(dut.aclk, 4 * int(bench.case["cycles"]))
    await bench.reset()
    bench.sink.pause = False
    await bench.check(0)
