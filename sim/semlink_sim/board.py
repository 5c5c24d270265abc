"""A virtual PYNQ-Z2: the real pynq package, on Verilated cores and models of the DMA and DDR."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from unittest.mock import patch

import numpy as np
import pynq
from pynq.buffer import PynqBuffer
from pynq.metadata.runtime_metadata_parser import RuntimeMetadataParser
from pynq.ps import _ClocksZynq
from pynqmetadata.frontends import Metadata

from semlink.cache import cache_dir, cached_build, content_key
from semlink.errors import SemlinkError
from semlink.fpga.archive import Archive, OverlayManifest
from semlink.fpga.design import CORES, DMA_SPAN
from semlink.fpga.driver import OverlayFpga
from semlink_hw.overlay import core_sources
from semlink_sim.dma import AxiDma
from semlink_sim.handoff import IO_PLL_MHZ, handoff
from semlink_sim.memory import Block, Memory
from semlink_sim.verilated import LIBRARIES, LIBRARY, VerilatedCore, compile_core

if TYPE_CHECKING:
    from semlink.bundle import Bundle

SLCR = range(0xF800_0000, 0xF800_0200)  # the Zynq's clock registers
IO_PLL_CONTROL, CRYSTAL_MHZ = 0x108, 50
_ACTIVATION = threading.RLock()  # pynq has one default device for all threads


class Slave(Protocol):
    def read(self, offset: int) -> int: ...
    def write(self, offset: int, data: bytes) -> None: ...


class ClockRegisters:
    """Plain storage, apart from the multiplier that the boot loader leaves in the I/O PLL."""

    def __init__(self, pll_mhz: int) -> None:
        self._words = {IO_PLL_CONTROL: pll_mhz // CRYSTAL_MHZ << 12}

    def read(self, offset: int) -> int:
        return self._words.get(offset, 0)

    def write(self, offset: int, data: bytes) -> None:
        self._words[offset] = int.from_bytes(data, "little")


class VirtualBoard(pynq.Device):
    """Its bitstream names a Verilated library for each core.

    The cores share nothing, so each has a clock of its own, which runs only while the processor
    attends to that core or its DMA.
    """

    arch = "armv7l"

    def __init__(self, pll_mhz: int = IO_PLL_MHZ) -> None:
        super().__init__("virtual")
        self.capabilities = {"REGISTER_RW": True}
        self._memory, self._clocks = Memory(), ClockRegisters(pll_mhz)
        self.close()

    def close(self) -> None:
        """Empty the fabric."""
        self.slaves: dict[range, Slave] = {SLCR: self._clocks}

    def get_bitfile_metadata(self, bitfile_name: str, partial: bool = False) -> Any:
        parser = RuntimeMetadataParser(Metadata(input=Path(bitfile_name).with_suffix(".hwh")))
        parser.refresh_hierarchy_dict()
        return parser

    def download(self, bitstream: pynq.Bitstream, parser: Any) -> None:
        self.close()
        for name, key in json.loads(Path(bitstream.bitfile_name).read_bytes()).items():
            place = CORES[name]
            core = VerilatedCore(cache_dir(LIBRARIES) / Path(key).name / LIBRARY)
            length_bits = int(parser.ip_dict[place.dma]["parameters"]["c_sg_length_width"])
            dma = AxiDma(core, self._memory, length_bits)
            self.slaves[range(place.address, place.address + place.span)] = core
            self.slaves[range(place.dma_address, place.dma_address + DMA_SPAN)] = dma
        self.post_download(bitstream, parser)

    def read_registers(self, address: int, length: int) -> bytes:
        slave, offset = self._decode(address)
        return b"".join(slave.read(offset + i).to_bytes(4, "little") for i in range(0, length, 4))

    def write_registers(self, address: int, data: bytes) -> None:
        slave, offset = self._decode(address)
        slave.write(offset, bytes(data))

    def allocate(self, shape: Any, dtype: Any, **options: Any) -> PynqBuffer:
        block = self._memory.allocate(prod(np.atleast_1d(shape)) * np.dtype(dtype).itemsize)
        return PynqBuffer(
            shape, dtype, block.cached, device=self, device_address=block.address, bo=block
        )

    def flush(self, block: Block, offset: int, virtual_address: int, size: int) -> None:
        block.ddr[offset : offset + size] = block.cached[offset : offset + size]

    def invalidate(self, block: Block, offset: int, virtual_address: int, size: int) -> None:
        block.cached[offset : offset + size] = block.ddr[offset : offset + size]

    @contextmanager
    def active(self) -> Iterator[None]:
        """Be pynq's default device for a while: its `Clocks` cannot be pointed at any other."""
        with (
            _ACTIVATION,
            patch.object(pynq.Device, "_active_device", self, create=True),
            patch.object(pynq.Clocks, "_real_instance", _ClocksZynq(), create=True),
        ):
            yield

    def _decode(self, address: int) -> tuple[Slave, int]:
        for addresses, slave in self.slaves.items():
            if address in addresses:
                return slave, address - addresses.start
        raise SemlinkError(f"Nothing answers at {address:#x}; that would have hung a real board.")


def virtual_archive(manifest: OverlayManifest, libraries: Mapping[str, Path]) -> Archive:
    """The archive that puts the library of each named core into a virtual board."""
    bitstream = json.dumps({name: library.parent.name for name, library in libraries.items()})
    hwh = handoff(manifest.cores)

    def write(folder: Path) -> None:
        Archive.write(folder / "virtual.zip", manifest, bitstream.encode(), hwh)

    key = content_key(manifest.to_json(), bitstream, hwh)
    return Archive.open(cached_build("archives", key, write) / "virtual.zip")


def build_archive(bundle: Bundle | None) -> Archive:
    """Generate and compile whatever the cache lacks of the overlay for `bundle`."""
    manifest = OverlayManifest.of(bundle, virtual=True)
    libraries = {c.name: compile_core(c.module, core_sources(c, bundle)) for c in manifest.cores}
    return virtual_archive(manifest, libraries)


def open_sim(
    bundle: Bundle | None, archive: Archive | None = None, board: VirtualBoard | None = None
) -> OverlayFpga:
    """The driver, on a virtual board that holds the overlay for `bundle`."""
    archive, board = archive or build_archive(bundle), board or VirtualBoard()
    if not archive.manifest.virtual:
        raise SemlinkError(f"{archive.path} is for a real board. Use `--fpga board` there.")
    resources = ExitStack()
    resources.callback(board.close)
    with board.active():
        return OverlayFpga("sim", board, archive, bundle, resources)
