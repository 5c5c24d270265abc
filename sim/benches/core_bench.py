"""One core of the overlay on cocotbext-axi's buses, with random idles and back-pressure."""

import logging
import random

import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, with_timeout
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamSink, AxiStreamSource

from semlink.fpga.design import BEAT_BYTES, STREAM_BITS
from semlink.fpga.registers import ERRORS, REGISTERS, WINDOWS

PERIOD_NS = 10
# The chances that the source idles and that the sink stalls, in a cycle.
PAUSES = [(0, 0), (0.5, 0), (0, 0.9), (0.4, 0.6)]


async def power_on(dut):
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    dut.aresetn.value = 0
    Clock(dut.aclk, PERIOD_NS, "ns").start()
    await ClockCycles(dut.aclk, 4)


async def release(dut):
    await ClockCycles(dut.aclk, 4)
    dut.aresetn.value = 1
    await ClockCycles(dut.aclk, 16)


class CoreBench:
    """`bus` gives the name on `dut` of each of the core's buses."""

    def __init__(self, dut, bus=lambda prefix: prefix, patience_cycles=20_000):
        self._patience_cycles = patience_cycles
        clocking = (dut.aclk, dut.aresetn, False)
        self.lite = AxiLiteMaster(AxiLiteBus.from_prefix(dut, bus("s_axi")), *clocking)
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, bus("s_axis")), *clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, bus("m_axis")), *clocking)

    def pause_streams(self, idle, stall):
        self.source.set_pause_generator(coins(idle) if idle else None)
        self.sink.set_pause_generator(coins(stall) if stall else None)
        self.source.pause = self.sink.pause = False

    async def read(self, register):
        return await self.lite.read_dword(REGISTERS[register].offset)

    async def write(self, **registers):
        for name, value in registers.items():
            await self.lite.write_dword(REGISTERS[name].offset, int(value))

    async def load(self, window, words, offset=0):
        await self.lite.write(WINDOWS[window].offset + offset, words.astype("<u4").tobytes())

    async def errors(self):
        flags = await self.read("errors")
        return [name for bit, name in enumerate(ERRORS) if flags >> bit & 1]

    async def set_framing(self, framing):
        code = framing.code
        await self.load("frozen", np.packbits(code.frozen, bitorder="little").view("<u4"))
        await self.write(
            payload_bits=code.k - framing.crc_bits,
            crc=framing.crc_bits > 0,
            code_beats=code.n // STREAM_BITS,
            systematic=code.systematic,
        )

    async def send(self, chunk):
        """One packet. Spare bytes in its last beat are ones, which must not matter."""
        data = chunk.tobytes()
        await self.source.send(data + b"\xff" * (-len(data) % BEAT_BYTES))

    async def receive(self):
        """The bytes up to the next TLAST."""
        packet = await with_timeout(self.sink.recv(), self._patience_cycles * PERIOD_NS, "ns")
        return np.frombuffer(bytes(packet.tdata), np.uint8)

    async def exchange(self, count, chunk):
        await self.write(count=count)
        await self.send(chunk)
        return await self.receive()


def coins(chance):
    while True:
        yield random.random() < chance
