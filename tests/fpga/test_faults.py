"""What goes wrong with a DMA on real boards. Each fault is named, and the next chunk is right."""

import itertools
import time

import numpy as np
import pynq
import pytest

from semlink.errors import SemlinkError
from semlink.fpga import core
from semlink.fpga.design import DMA_SPAN, RECEIVE, TRANSMIT
from semlink.fpga.model import ModelFpga
from semlink.fpga.registers import STATUS, describe
from semlink_sim import dma, memory
from semlink_sim.board import open_sim

TRANSMIT_CORE = range(TRANSMIT.address, TRANSMIT.address + TRANSMIT.span)
TRANSMIT_DMA = range(TRANSMIT.dma_address, TRANSMIT.dma_address + DMA_SPAN)


@pytest.fixture
def works(fpga, bundle, tiles):
    sent = tiles(9)
    return lambda: np.array_equal(fpga.encode(sent), ModelFpga(bundle).encode(sent))


def test_a_core_that_never_sends_tlast_is_caught_and_reset(fpga, bundle, tiles, works):
    driver = fpga.transmitter.driver
    driver.load("frozen", np.zeros(8))  # the polar encoder now waits for bits that never come
    with pytest.raises(SemlinkError, match=r"hung: nothing moved.*working.*waiting for TLAST"):
        fpga.encode(tiles(4))
    frozen = np.packbits(bundle.manifest.framing.code.frozen, bitorder="little")
    driver.load("frozen", frozen.view("<u4"))
    assert works()


def test_more_output_than_the_transfer_allows_halts_the_channel(fpga, tiles, works):
    with pytest.raises(SemlinkError, match="receive channel halted, as a packet ran past"):
        fpga.transmitter.driver.exchange(80, tiles(80), reply_bytes=32)
    assert works()


def test_output_that_had_backed_up_does_not_outlive_a_reset(fpga, board, tiles, works):
    driver, engine = fpga.transmitter.driver, fpga.overlay.dma_transmit
    driver.write("count", 80)
    engine.sendchannel.transfer(pynq.allocate(8192, np.uint8, target=board), nbytes=480)
    while driver.read("quiet_cycles") < 1000:
        pass
    assert STATUS["output_waiting"] in describe(STATUS, driver.read("status"))
    driver.reset()
    assert works()


def test_less_output_than_was_due_is_noticed(fpga, tiles, works):
    with pytest.raises(SemlinkError, match="gave 64 bytes where 96 were due"):
        fpga.transmitter.driver.exchange(8, tiles(8), reply_bytes=96)
    assert works()


@pytest.mark.parametrize(("sent", "message"), [(4, "TLAST came before"), (12, "had no TLAST")])
def test_a_chunk_of_the_wrong_length_is_noticed(fpga, tiles, works, sent, message):
    with pytest.raises(SemlinkError, match=message):
        fpga.transmitter.driver.exchange(8, tiles(sent), reply_bytes=64)
    assert works()


def test_a_decoder_without_its_schedule_says_so(fpga):
    with pytest.raises(SemlinkError, match="had no schedule"):
        fpga.decoder.driver.exchange(1, np.zeros(160, np.uint64), reply_bytes=200)


def test_ctrl_c_in_mid_chunk_leaves_nothing_behind(fpga, board, tiles, works, monkeypatch):
    def interrupt(cycles):
        monkeypatch.undo()
        board.slaves[TRANSMIT_CORE].run(cycles)
        raise KeyboardInterrupt

    monkeypatch.setattr(board.slaves[TRANSMIT_CORE], "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fpga.encode(tiles(5000))
    assert works()


def test_a_slow_host_causes_no_timeout(works, monkeypatch):
    monkeypatch.setattr(dma, "CYCLES_PER_POLL", 1)
    hours = itertools.count(time.monotonic(), 3600)
    monkeypatch.setattr(core.time, "monotonic", lambda: next(hours))
    assert works()


def test_counters_that_stand_still_are_caught(fpga, board, tiles, monkeypatch):
    monkeypatch.setattr(core, "STOPPED_S", 0)
    monkeypatch.setattr(board.slaves[TRANSMIT_CORE], "run", lambda cycles: None)
    monkeypatch.setattr(board.slaves[TRANSMIT_CORE], "read", lambda offset: 0)
    with pytest.raises(SemlinkError, match="counters stand still"):
        fpga.encode(tiles(4))


def test_a_dma_that_stays_halted_does_not_freeze_the_opening(bundle, archive, monkeypatch):
    monkeypatch.setattr(core, "STOPPED_S", 0)
    monkeypatch.setattr(dma.Channel, "write", lambda *arguments: None)
    with pytest.raises(SemlinkError, match=f"{RECEIVE.dma} does not come out of reset"):
        open_sim(bundle, archive)


def test_a_buffer_beyond_32_bits_is_refused(bundle, archive, monkeypatch):
    monkeypatch.setattr(core, "BUFFER_BYTES", 2048)  # small enough for the image 3.1.0 to misplace
    with pytest.raises(SemlinkError, match="which the DMA cannot reach"):
        open_sim(bundle, archive)


def test_a_board_out_of_dma_memory_says_so(bundle, archive, monkeypatch):
    monkeypatch.setattr(memory, "SIZE", 3 * core.BUFFER_BYTES)
    with pytest.raises(SemlinkError, match="no memory for a DMA buffer"):
        open_sim(bundle, archive)


@pytest.mark.parametrize("forgotten", ["flush", "invalidate"])
def test_the_virtual_board_punishes_a_forgotten_cache_operation(forgotten, works, monkeypatch):
    monkeypatch.setattr(pynq.buffer.PynqBuffer, forgotten, lambda buffer: None)
    assert not works()


def test_plain_pynq_meets_the_same_halt_as_on_a_board(fpga, board):
    engine, buffer = fpga.overlay.dma_transmit, pynq.allocate(8192, np.uint8, target=board)
    fpga.transmitter.driver.write("count", 8)
    engine.recvchannel.transfer(buffer, nbytes=32)
    engine.sendchannel.transfer(buffer, nbytes=48)
    with pytest.raises(RuntimeError, match="DMA channel not started"):
        engine.recvchannel.wait()
    board.slaves[TRANSMIT_DMA].write(dma.CHANNEL_SPAN, b"\x01\0\0\0")
    assert not engine.recvchannel.running  # only a reset clears an error


def test_an_address_outside_any_buffer_is_a_decode_error(fpga, tiles, monkeypatch):
    monkeypatch.setattr(memory.Memory, "view", lambda *arguments: None)
    with pytest.raises(SemlinkError, match="address is not one that it can reach"):
        fpga.encode(tiles(1))
