"""FINN's matrix-vector unit at one result a cycle, with an output that stalls."""

import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

SIMD, RESULTS = 9, 200


@cocotb.test(timeout_time=100, timeout_unit="us")
async def loses_no_result(dut):
    def attach(model, name):
        bus = AxiStreamBus.from_prefix(dut, name)
        return model(bus, dut.ap_clk, dut.ap_rst_n, False, byte_lanes=1)

    dut._log.setLevel("WARNING")
    Clock(dut.ap_clk, 10, "ns", impl="gpi").start()
    source, sink = attach(AxiStreamSource, "s_axis_input"), attach(AxiStreamSink, "m_axis_output")
    dut.s_axis_weights_tdata.value = int("1" * SIMD, 16)  # so each result is its inputs' sum
    dut.s_axis_weights_tvalid.value = 1
    dut.ap_rst_n.value = 0
    await ClockCycles(dut.ap_clk, 2)
    dut.ap_rst_n.value = 1

    vectors = [random.randbytes(SIMD) for _ in range(RESULTS)]
    await source.send([int.from_bytes(vector, "little") for vector in vectors])
    for vector in vectors:
        assert (await sink.recv()).tdata[0] == sum(vector)
        if sink.empty() and random.random() < 0.1:
            sink.pause = True
            await ClockCycles(dut.ap_clk, 30)
            sink.pause = False
