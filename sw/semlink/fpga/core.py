"""One core and its DMA, driven through pynq, with a deadline on every wait."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pynq
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.fpga.design import BEAT_BYTES, DMA_SPAN, Core
from semlink.fpga.registers import ERRORS, REGISTERS, STATUS, VERSION, WINDOWS, describe

# Each direction has one buffer, which bounds a chunk. PYNQ 3.1.0 misplaces those under 4 KB.
BUFFER_BYTES = 1 << 20
MAX_COUNT = (1 << REGISTERS["count"].bits) - 1

# AXI DMA's registers in simple mode (AMD PG021). The second channel's follow the first's.
CHANNELS = {"send": 0x00, "receive": 0x30}
DMA_CONTROL, DMA_STATUS = 0x00, 0x04
RUN, RESET = 0x01, 0x04
HALTED, IDLE = 0x01, 0x02
DMA_FAULTS = {
    0x10: "a packet ran past the transfer's length without TLAST",
    0x20: "the memory answered with an error",
    0x40: "the buffer's address is not one that it can reach",
}

# A hang is judged in the core's own cycles, so a slow simulator or a busy host cannot cause one.
# Seconds only give a fast core's DMA time to start, and catch a counter that has stopped.
GRACE_S = 0.2
STOPPED_S = 2.0
STOPPED_POLLS = 100


class CoreDriver:
    """Moves chunks through a core. After any failure the core and its DMA are reset.

    The core counts as hung once nothing has moved for `patience_cycles`.
    """

    def __init__(self, overlay: pynq.Overlay, core: Core, patience_cycles: int) -> None:
        self.core, self._patience_cycles = core, patience_cycles
        self._registers = pynq.MMIO(core.address, core.span, device=overlay.device)
        self._dma_mmio = pynq.MMIO(core.dma_address, DMA_SPAN, device=overlay.device)
        self.expect("id", core.identity)
        self.expect("version", VERSION)
        self._restart_dma()  # first, because pynq starts the channels with no deadline
        self._dma = getattr(overlay, core.dma)
        if self._dma.buffer_max_size < BUFFER_BYTES:
            raise SemlinkError(
                f"The DMA {core.dma} moves at most {self._dma.buffer_max_size:,} bytes at a time. "
                "Build the design with a buffer length register of 26 bits."
            )
        self._buffers = {name: _allocate(overlay.device) for name in CHANNELS}
        self.reset()

    @property
    def _mmio(self) -> pynq.MMIO:
        # By now the FPGA may hold another design, in which these addresses would hang the board.
        if self._registers is None:
            raise SemlinkError("This FPGA has been closed. Open it again.")
        return self._registers

    def read(self, register: str) -> int:
        return self._mmio.read(REGISTERS[register].offset)

    def write(self, register: str, value: int) -> None:
        self._mmio.write(REGISTERS[register].offset, int(value))

    def expect(self, register: str, value: int) -> None:
        if (found := self.read(register)) != value:
            raise SemlinkError(
                f"The {self.core.name} core's {register} register reads {found:#x}, not "
                f"{value:#x}: the bitstream is not the one that its manifest describes. "
                "Build it again with this semlink."
            )

    def load(self, window: str, words: NDArray[Any], offsets: NDArray[Any] | None = None) -> None:
        """Write 32-bit words in order, from a window's start or at the given byte offsets."""
        offsets = np.arange(len(words)) * 4 if offsets is None else offsets
        starts = [0, *(np.flatnonzero(np.diff(offsets) != 4) + 1).tolist(), len(words)]
        data = words.astype("<u4").tobytes()
        for start, end in itertools.pairwise(starts):
            offset = WINDOWS[window].offset + int(offsets[start])
            self._mmio.write(offset, data[4 * start : 4 * end])

    def exchange(self, count: int, chunk: NDArray[Any], reply_bytes: int) -> NDArray[np.uint8]:
        """Send a chunk of `count` items, and return the core's reply of `reply_bytes`."""
        self.write("count", count)
        data = np.ascontiguousarray(chunk).reshape(-1).view(np.uint8)
        outgoing = self._buffers["send"][: _whole_beats(len(data))]
        incoming = self._buffers["receive"][: _whole_beats(reply_bytes)]
        outgoing[: len(data)] = data
        try:
            self._dma.recvchannel.transfer(incoming)
            self._dma.sendchannel.transfer(outgoing)
            self._wait()
            self._dma.sendchannel.wait()
            self._dma.recvchannel.wait()  # which also invalidates the processor's cache
            if (received := self._dma.recvchannel.transferred) != len(incoming):
                raise self._failure(f"gave {received} bytes where {len(incoming)} were due")
            if self.read("errors"):
                raise self._failure("met a malformed chunk")
        except BaseException:  # Ctrl-C too, or the next chunk would meet the rest of this one
            self.reset()
            raise
        return np.array(incoming[:reply_bytes])

    def reset(self) -> None:
        """Drop all data in flight."""
        self._restart_dma()  # so that it feeds the core no more
        self.write("reset", 1)
        self._restart_dma()  # even an idle DMA will have taken a few more beats from the core
        self._dma.sendchannel.start()
        self._dma.recvchannel.start()

    def close(self) -> None:
        """Let go of the buffers, which pynq frees when nothing refers to them."""
        self._buffers.clear()
        self._registers = None

    def _wait(self) -> None:
        started, stopped, seen = time.monotonic(), _deadline(), None
        while True:
            # Read before the DMA's status, or a chunk that ended in between would look hung.
            quiet, done = self.read("quiet_cycles"), self.read("done")
            statuses = self._dma_statuses().values()
            if any(status & (HALTED | sum(DMA_FAULTS)) for status in statuses):
                raise self._failure("was stopped by its DMA")
            if all(status & IDLE for status in statuses):
                return
            if quiet > self._patience_cycles and time.monotonic() - started > GRACE_S:
                raise self._failure(f"hung: nothing moved for {quiet:,} cycles")
            if seen != (quiet, done):
                stopped, seen = _deadline(), (quiet, done)
            elif stopped():
                raise self._failure("hung, and its counters stand still")

    def _restart_dma(self) -> None:
        dma = self._dma_mmio
        dma.write(DMA_CONTROL, RESET)  # resets both channels
        self._until(lambda: not dma.read(DMA_CONTROL) & RESET)
        for channel in CHANNELS.values():
            dma.write(channel + DMA_CONTROL, RUN)
        self._until(lambda: not any(status & HALTED for status in self._dma_statuses().values()))

    def _until(self, condition: Callable[[], bool]) -> None:
        expired = _deadline()
        while not condition():
            if expired():
                raise SemlinkError(
                    f"The DMA {self.core.dma} does not come out of reset. Load the overlay again "
                    "with `semlink flash`; if that fails too, switch the board off and on."
                )

    def _dma_statuses(self) -> dict[str, int]:
        return {name: self._dma_mmio.read(base + DMA_STATUS) for name, base in CHANNELS.items()}

    def _failure(self, what: str) -> SemlinkError:
        """The core's and the DMA's state in plain words."""
        facts = [f"{self.read('done')} of {self.read('count')} items are done"]
        facts += describe(ERRORS, self.read("errors")) + describe(STATUS, self.read("status"))
        for name, status in self._dma_statuses().items():
            faults = [f", as {meaning}" for bit, meaning in DMA_FAULTS.items() if status & bit]
            waiting = "is waiting for TLAST" if name == "receive" else "has more to send"
            state = "halted" if status & HALTED else "has finished" if status & IDLE else waiting
            facts.append(f"the DMA's {name} channel {state}{''.join(faults)}")
        return SemlinkError(
            f"The {self.core.name} core {what} ({'; '.join(facts)}). It has been reset. "
            "If this happens again, run `semlink doctor --fpga board`."
        )


def _deadline() -> Callable[[], bool]:
    """Says when to give up: after both a time and a number of polls, as a host may be paused."""
    end, polls = time.monotonic() + STOPPED_S, itertools.count()
    return lambda: next(polls) > STOPPED_POLLS and time.monotonic() > end


def _whole_beats(size: int) -> int:
    return size + -size % BEAT_BYTES


def _allocate(device: pynq.Device) -> Any:
    try:
        buffer = pynq.allocate(BUFFER_BYTES, np.uint8, target=device)
    except RuntimeError as error:
        raise SemlinkError(
            f"There is no memory for a DMA buffer ({error}). Shut other notebooks' kernels down."
        ) from error
    if not 0 < buffer.physical_address <= (1 << 32) - BUFFER_BYTES:
        raise SemlinkError(
            f"pynq placed a DMA buffer at {buffer.physical_address:#x}, which the DMA cannot "
            "reach. Restart the board."
        )
    return buffer
