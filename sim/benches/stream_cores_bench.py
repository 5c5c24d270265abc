"""cocotb tests of the encoder's fork, adder and pool against the NumPy operations."""

import random

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotb.utils import get_sim_time
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from semlink.neural.operations import max_pool
from stream_cores import LANES, POOLS, SIGNED, TOTAL, UNSIGNED

CLOCK_NS, TILES = 10, 5
patterns = cocotb.parametrize((("idle", "stall"), [(0, 0), (0.5, 0), (0, 0.8), (0.4, 0.4)]))
test = cocotb.test(timeout_time=1, timeout_unit="ms")


def values(tensor):
    rng = np.random.default_rng(random.getrandbits(32))
    return rng.integers(tensor.low, tensor.high + 1, (TILES, *tensor.shape))


def beats(tensor, array):
    lanes = array.reshape(-1, LANES).astype(int) % 2**tensor.bits
    return (lanes << tensor.bits * np.arange(LANES)).sum(axis=1).tolist()


async def check(dut, inputs, outputs, idle, stall):
    """`inputs` and `outputs` hold each stream's beats by its name."""

    def attach(model, name, share):
        port = model(AxiStreamBus.from_prefix(dut, name), dut.clk, dut.rst, byte_lanes=1)
        port.set_pause_generator(iter(lambda: random.random() < share, None))
        return port

    dut._log.setLevel("WARNING")
    Clock(dut.clk, CLOCK_NS, "ns", impl="gpi").start()
    sources = {name: attach(AxiStreamSource, name, idle) for name in inputs}
    sinks = {name: attach(AxiStreamSink, name, stall) for name in outputs}
    dut.rst.value = 1
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0

    start_ns = get_sim_time("ns")
    for name, source in sources.items():
        await source.send(inputs[name])
    for name, sink in sinks.items():
        assert [(await sink.recv()).tdata[0] for _ in outputs[name]] == outputs[name]
    if not idle and not stall:
        assert (get_sim_time("ns") - start_ns) / CLOCK_NS <= max(map(len, inputs.values())) + 4
    await ClockCycles(dut.clk, 100)
    assert all(port.empty() for port in (*sources.values(), *sinks.values()))


@test
@patterns
async def fork_serves_every_branch(dut, idle, stall):
    x = beats(SIGNED, values(SIGNED))
    await check(dut, {"fork_i": x}, {f"fork_o_{branch}": x for branch in range(3)}, idle, stall)


@test
@patterns
async def add_joins_unsigned_and_signed(dut, idle, stall):
    a, b = values(UNSIGNED), values(SIGNED)
    inputs = {"add_a": beats(UNSIGNED, a), "add_b": beats(SIGNED, b)}
    await check(dut, inputs, {"add_o": beats(TOTAL, a + b)}, idle, stall)


@test
@cocotb.parametrize(pool=list(POOLS))
@patterns
async def pool_gives_each_cells_maximum(dut, pool, idle, stall):
    tensor, size = POOLS[pool]
    x = values(tensor)
    outputs = {f"{pool}_o": beats(tensor, max_pool(x, size=size))}
    await check(dut, {f"{pool}_i": beats(tensor, x)}, outputs, idle, stall)
