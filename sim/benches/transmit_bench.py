"""The transmit core around a pass-through encoder, against the integer reference."""

import random

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from core_bench import PAUSES, CoreBench, coins, power_on, release
from passthrough import LATENT_BITS, LATENTS, framing_for
from semlink.fpga.design import TRANSMIT
from semlink.fpga.registers import VERSION, registers_of
from semlink.frames import pack_frames
from semlink.polar import gaussian_approximation

TILE_BITS = LATENTS * LATENT_BITS


async def start(dut):
    await power_on(dut)
    bench = CoreBench(dut)
    await release(dut)
    return bench, np.random.default_rng(random.getrandbits(32))


def random_framing(rng, n, systematic=False, crc_bits=16):
    k = crc_bits + TILE_BITS * int(rng.integers(2, (n - crc_bits) // TILE_BITS, endpoint=True))
    frozen = gaussian_approximation(n, k) if systematic else rng.permutation(n) >= k
    return framing_for(frozen, systematic=systematic, crc_bits=crc_bits)


def random_tiles(rng, count):
    return rng.integers(0, 1 << LATENT_BITS, (count, LATENTS), np.uint8)


def coded(tiles, framing):
    return np.packbits(
        framing.code.encode(pack_frames(tiles, LATENT_BITS, framing)), None, "little"
    )


async def expect_right_chunk(bench, rng, framing, count):
    tiles = random_tiles(rng, count)
    assert np.array_equal(await bench.exchange(count, tiles), coded(tiles, framing))
    assert await bench.errors() == []
    assert await bench.read("done") == count
    assert await bench.read("status") == 0


@cocotb.test()
@cocotb.parametrize(n=[128, 256, 512, 1024, 2048], systematic=[False, True])
async def digital_codes(dut, n, systematic):
    bench, rng = await start(dut)
    framing = random_framing(rng, n, systematic)
    await bench.set_framing(framing)
    bench.pause_streams(*random.choice(PAUSES[1:]))
    await expect_right_chunk(bench, rng, framing, framing.tiles_per_frame + 1)


@cocotb.test()
@cocotb.parametrize(pauses=PAUSES, crc_bits=[0, 16])
async def digital_chunks_and_code_changes(dut, pauses, crc_bits):
    bench, rng = await start(dut)
    bench.pause_streams(*pauses)
    for n, systematic in ((256, True), (128, False)):
        framing = random_framing(rng, n, systematic, crc_bits)
        await bench.set_framing(framing)
        for count in (1, framing.tiles_per_frame, 3 * framing.tiles_per_frame - 1):
            await expect_right_chunk(bench, rng, framing, count)


@cocotb.test()
async def digital_chunks_back_to_back_fill_the_queue(dut):
    bench, rng = await start(dut)
    framing = framing_for(np.arange(128) < 8, systematic=False, crc_bits=0)
    await bench.set_framing(framing)
    await bench.write(count=201)
    chunks = [random_tiles(rng, 201) for _ in range(3)]
    for tiles in chunks:
        await bench.send(tiles)
    for tiles in chunks:
        assert np.array_equal(await bench.receive(), coded(tiles, framing))


@cocotb.test()
@cocotb.parametrize(pauses=PAUSES[::3])
async def digital_tlast_that_disagrees_with_the_count(dut, pauses):
    bench, rng = await start(dut)
    bench.pause_streams(*pauses)
    framing = random_framing(rng, 128)
    await bench.set_framing(framing)
    tiles = random_tiles(rng, 16)

    padded = np.concatenate([tiles, np.zeros_like(tiles[:4])])
    assert np.array_equal(await bench.exchange(20, tiles), coded(padded, framing))
    assert await bench.errors() == ["early_last"]
    await expect_right_chunk(bench, rng, framing, 5)

    assert np.array_equal(await bench.exchange(4, tiles), coded(tiles[:4], framing))
    assert await bench.errors() == ["missing_last"]
    await expect_right_chunk(bench, rng, framing, 5)


@cocotb.test()
@cocotb.parametrize(cycles=[10, 100, 170, 400])
async def digital_soft_reset_in_mid_chunk_keeps_the_settings(dut, cycles):
    bench, rng = await start(dut)
    framing = random_framing(rng, 128, systematic=True)
    await bench.set_framing(framing)
    bench.sink.pause = True
    await bench.write(count=100)
    await bench.send(random_tiles(rng, 8))
    await bench.source.wait()
    await ClockCycles(dut.aclk, cycles)
    assert await bench.read("status") & 1
    await bench.write(reset=1)
    await ClockCycles(dut.aclk, 2)
    bench.sink.pause = False
    await expect_right_chunk(bench, rng, framing, 9)


@cocotb.test()
@cocotb.parametrize(pauses=PAUSES)
async def analog_latents(dut, pauses):
    bench, rng = await start(dut)
    bench.pause_streams(*pauses)
    for count in (1, 8, 3, 50):
        tiles = rng.integers(0, 256, (count, LATENTS), np.uint8)
        expected = np.pad(tiles.ravel(), (0, -tiles.size % 8))
        assert np.array_equal(await bench.exchange(count, tiles), expected)


@cocotb.test()
async def analog_counters_agree_with_the_clock(dut):
    bench, rng = await start(dut)
    await bench.exchange(40, random_tiles(rng, 40))
    assert await bench.read("total_cycles") - await bench.read("latency_cycles") == 39 * LATENTS
    before = await bench.read("quiet_cycles")
    await ClockCycles(dut.aclk, 500)
    assert 500 <= await bench.read("quiet_cycles") - before < 520


@cocotb.test()
async def registers_under_bus_pauses(dut):
    bench, rng = await start(dut)
    writer, reader = bench.lite.write_if, bench.lite.read_if
    for channel in (writer.aw_channel, writer.w_channel, writer.b_channel):
        channel.set_pause_generator(coins(0.5))
    for channel in (reader.ar_channel, reader.r_channel):
        channel.set_pause_generator(coins(0.5))

    registers = {name: r for name, r in registers_of(TRANSMIT).items() if r.access != "w"}
    words = {name: random.getrandbits(32) for name in registers}
    await bench.write(**words)
    await bench.load("parameters", rng.integers(0, 1 << 32, 8))
    await bench.lite.write_dword(0x800, 0xFFFF_FFFF)
    assert await bench.lite.read_dword(0x800) == 0
    assert (await bench.read("id"), await bench.read("version")) == (TRANSMIT.identity, VERSION)
    for name, register in registers.items():
        if register.access == "rw":
            assert await bench.read(name) == words[name] % (1 << register.bits), name
