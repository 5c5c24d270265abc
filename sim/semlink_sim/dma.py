"""AMD's AXI DMA in simple mode, after its product guide, PG021.

The numbers are written out here and not shared with the driver, so that each checks the other.
"""

from __future__ import annotations

from semlink_sim.memory import Memory
from semlink_sim.verilated import State, Transfer, VerilatedCore

CONTROL, STATUS, ADDRESS, LENGTH, CHANNEL_SPAN = 0x00, 0x04, 0x18, 0x28, 0x30
RUN, RESET = 1 << 0, 1 << 2
HALTED, IDLE, INTERNAL_ERROR, DECODE_ERROR, COMPLETE = 1 << 0, 1 << 1, 1 << 4, 1 << 6, 1 << 12
ALIGNMENT = 8  # without the realignment engine, an address's low bits are not used

CYCLES_PER_POLL = 2000  # how far time moves on when the processor reads a status


class Channel:
    """One direction. An error halts it, and only a reset clears that."""

    def __init__(self, transfer: Transfer, memory: Memory, length_bits: int) -> None:
        self._transfer, self._memory, self._length_mask = transfer, memory, (1 << length_bits) - 1
        self.reset()

    def reset(self) -> None:
        self._running, self._fault, self._address = False, 0, 0
        self._transfer.state, self._transfer.length = State.STOPPED, 0

    def read(self, offset: int) -> int:
        state = self._transfer.state
        fault = INTERNAL_ERROR if state == State.OVERRUN else self._fault
        running, finished = self._running and not fault, state == State.FINISHED
        return {
            CONTROL: RUN * running,
            STATUS: (IDLE | COMPLETE) * finished if running else HALTED | fault,
            ADDRESS: self._address,
            LENGTH: self._transfer.moved if finished else self._transfer.length,
        }.get(offset, 0)

    def write(self, offset: int, word: int) -> None:
        if offset == CONTROL:
            self._running = bool(word & RUN)
            if not self._running and self._transfer.state != State.OVERRUN:
                self._transfer.state = State.STOPPED
        elif offset == ADDRESS:
            self._address = word
        elif offset == LENGTH and word & self._length_mask and self.read(CONTROL) & RUN:
            self._start(word & self._length_mask)

    def _start(self, length: int) -> None:
        transfer = self._transfer
        if transfer.state == State.MOVING:
            return
        # Kept, so that the memory outlives the transfer even if its buffer is freed.
        self._view = self._memory.view(self._address & -ALIGNMENT, length)
        if self._view is None:
            self._fault = DECODE_ERROR
        else:
            transfer.memory, transfer.length, transfer.moved = self._view.ctypes.data, length, 0
            transfer.state = State.MOVING


class AxiDma:
    """The DMA of one core: memory to its input stream, and its output stream to memory."""

    def __init__(self, core: VerilatedCore, memory: Memory, length_bits: int) -> None:
        self._core = core
        self._channels = [Channel(end, memory, length_bits) for end in (core.source, core.sink)]

    def read(self, offset: int) -> int:
        index, offset = divmod(offset, CHANNEL_SPAN)
        if offset == STATUS:
            self._core.run(CYCLES_PER_POLL)
        return self._channels[index].read(offset) if index < len(self._channels) else 0

    def write(self, offset: int, data: bytes) -> None:
        index, offset = divmod(offset, CHANNEL_SPAN)
        word = int.from_bytes(data[:4], "little")
        if offset == CONTROL and word & RESET:
            for channel in self._channels:
                channel.reset()
            self._core.drop_held_beats()
        elif index < len(self._channels):
            self._channels[index].write(offset, word)
