"""The cores' register map: the one source for the RTL, the driver and `docs/overlay.md`."""

from __future__ import annotations

from dataclasses import dataclass

from semlink.fpga.design import RECEIVE, TRANSMIT, Core

VERSION = 1  # raise it when a bitstream built before a change would no longer work with the driver


@dataclass(frozen=True)
class Register:
    offset: int
    access: str  # "r", "w" or "rw"
    bits: int
    meaning: str
    core: Core | None = None  # None: both have it


@dataclass(frozen=True)
class Window:
    """A write-only memory of 32-bit words, aligned to its size. It survives a soft reset."""

    offset: int
    words: int
    meaning: str
    core: Core


REGISTERS = {
    "id": Register(0x00, "r", 32, "`SLTX` or `SLRX` in ASCII"),
    "version": Register(0x04, "r", 32, "Version of this map and of the streams' formats"),
    "shape": Register(0x08, "r", 32, "Hash of the encoder's shape and folding", TRANSMIT),
    "reset": Register(0x0C, "w", 1, "A write drops all data in flight; settings are kept"),
    "status": Register(0x10, "r", 3, "See the status bits"),
    "errors": Register(0x14, "r", 3, "See the error bits; they stay set until the next chunk"),
    "count": Register(0x18, "rw", 16, "Items in a chunk; a write clears the counters and errors"),
    "done": Register(0x1C, "r", 16, "Items finished"),
    "latency_cycles": Register(0x20, "r", 32, "From the first beat in to the first finished item"),
    "total_cycles": Register(0x24, "r", 32, "From the first beat in to the latest finished item"),
    "quiet_cycles": Register(0x28, "r", 32, "Since a beat moved or an item finished; saturates"),
    "encoder_hash": Register(0x2C, "rw", 32, "Hash of the bundle's encoder, once loaded", TRANSMIT),
    "payload_bits": Register(0x30, "rw", 12, "Latent bits in a frame", TRANSMIT),
    "crc": Register(0x34, "rw", 1, "Whether CRC-16 follows them", TRANSMIT),
    "code_beats": Register(0x38, "rw", 6, "The code's length over 64: 2, 4, 8, 16 or 32", TRANSMIT),
    "systematic": Register(0x3C, "rw", 1, "Whether the code is systematic", TRANSMIT),
}

WINDOWS = {
    "frozen": Window(0x1000, 64, "The polar encoder's frozen mask, bit 0 first", TRANSMIT),
    "parameters": Window(0x40_0000, 1 << 20, "The encoder's weights and thresholds", TRANSMIT),
    "program": Window(0x8000, 8192, "The polar decoder's schedule", RECEIVE),
}

# From bit 0 up. The driver's messages quote these.
STATUS = {
    "busy": "the core is working on a chunk",
    "input_waiting": "input is waiting to be taken",
    "output_waiting": "output is waiting to be taken",
}
ERRORS = {
    "early_last": "TLAST came before the chunk's count of items",
    "missing_last": "the chunk's last beat had no TLAST",
    "bad_program": "the decoder had no schedule, or was sent one while busy",
}


def registers_of(core: Core) -> dict[str, Register]:
    return {name: each for name, each in REGISTERS.items() if each.core in (None, core)}


def describe(bits: dict[str, str], value: int) -> list[str]:
    """The meanings of the bits of `STATUS` or `ERRORS` that are set in `value`."""
    return [meaning for bit, meaning in enumerate(bits.values()) if value >> bit & 1]
