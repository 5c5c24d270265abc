"""The whole overlay of the bundle `SEMLINK_MODEL`, with both of its cores at work at once."""

import os
import random

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from core_bench import CoreBench, power_on, release
from semlink.bundle import Bundle
from semlink.fpga.archive import overlay_shape
from semlink.fpga.design import RECEIVE, TRANSMIT
from semlink.fpga.model import ModelFpga
from semlink.fpga.parameters import parameter_writes
from semlink.polar import PolarCode, gaussian_approximation, quantise_llr
from semlink.polar.microcode import compile_program


async def transmit(bench, bundle, rng):
    assert await bench.read("id") == TRANSMIT.identity
    assert await bench.read("shape") == overlay_shape(bundle)
    await bench.set_framing(bundle.manifest.framing)
    # Last, so that the first pixels follow the last weight as closely as the bus allows.
    offsets, words = parameter_writes(bundle)
    breaks = np.flatnonzero(np.diff(offsets) != 4) + 1
    for run_offsets, run in zip(np.split(offsets, breaks), np.split(words, breaks), strict=True):
        await bench.load("parameters", run, int(run_offsets[0]))

    bench.pause_streams(0.3, 0.6)
    for count in (bundle.manifest.framing.tiles_per_frame + 1, 1):
        tiles = rng.integers(0, 256, (count, *bundle.manifest.tile_shape), np.uint8)
        coded = np.unpackbits(await bench.exchange(count, tiles), bitorder="little")
        assert np.array_equal(coded, ModelFpga(bundle).encode(tiles).ravel())
        assert bundle.encoder(tiles).std() > 1, "the latents say too little to prove anything"
        assert await bench.errors() == []
        await bench.write(reset=1)  # which must leave the weights in place


async def receive(dut, bench, code, rng):
    assert await bench.read("id") == RECEIVE.identity
    program = compile_program(code)
    await bench.load("program", program.words)
    sent = code.encode(rng.integers(0, 2, (6, code.k)))
    llr = quantise_llr(4 * (1 - 2.0 * sent + 0.6 * rng.standard_normal(sent.shape)))
    beats = program.pack(llr)

    async def expect_right_chunk():
        reply = await bench.exchange(len(llr), beats)
        bits = program.unpack(reply.view("<u8").reshape(len(llr), -1))
        assert np.array_equal(bits, code.decode(llr))
        assert (await bench.errors(), await bench.read("done")) == ([], len(llr))

    bench.pause_streams(0.3, 0.6)
    await expect_right_chunk()
    for count, error in ((len(llr) + 1, "early_last"), (len(llr) - 1, "missing_last")):
        await bench.exchange(count, beats)
        await bench.source.wait()
        assert await bench.errors() == [error]
        await expect_right_chunk()

    bench.pause_streams(0, 0)
    bench.sink.pause = True
    await bench.write(count=2)
    await bench.send(beats[:2])
    await bench.source.wait()
    await bench.load("program", program.words[:1])
    assert await bench.errors() == ["bad_program"]
    await bench.write(reset=1)
    await ClockCycles(dut.aclk, 2)
    bench.sink.pause = False
    await expect_right_chunk()


@cocotb.test()
async def both_cores_at_once(dut):
    bundle = Bundle.open(os.environ["SEMLINK_MODEL"])
    rng = np.random.default_rng(random.getrandbits(32))
    await power_on(dut)
    transmitter = CoreBench(dut, TRANSMIT.bus, patience_cycles=100_000)
    receiver = CoreBench(dut, RECEIVE.bus)
    await release(dut)
    transmitting = cocotb.start_soon(transmit(transmitter, bundle, rng))
    for code in (bundle.manifest.framing.code, PolarCode(gaussian_approximation(256, 100))):
        await receive(dut, receiver, code, rng)
    await transmitting
