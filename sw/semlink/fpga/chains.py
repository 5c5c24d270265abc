"""The transmit chain and the polar decoder: their settings, and their data in chunks."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from semlink.bundle import ENCODER, Bundle, Framing
from semlink.errors import SemlinkError
from semlink.fpga.archive import overlay_shape
from semlink.fpga.core import BUFFER_BYTES, MAX_COUNT, CoreDriver
from semlink.fpga.design import BEAT_BYTES, RECEIVE, STREAM_BITS, TRANSMIT
from semlink.fpga.parameters import parameter_writes
from semlink.polar import quantise_llr
from semlink.polar.microcode import LONGEST, SHORTEST, compile_program

if TYPE_CHECKING:
    import pynq

    from semlink.polar import PolarCode

PATIENCE_CYCLES = 100_000  # longer than any frame spends in the polar encoder or decoder
PROBE_ITEMS = 3  # what is run to count sustained cycles, if the work itself had a single item


class Pace:
    """A core's cycle counts, summed over chunks."""

    def __init__(self) -> None:
        self.cycles = self.intervals = self.latency_cycles = 0

    def add(self, driver: CoreDriver) -> None:
        self.latency_cycles = driver.read("latency_cycles")
        self.cycles += driver.read("total_cycles") - self.latency_cycles
        self.intervals += driver.read("done") - 1

    @property
    def needs_probe(self) -> bool:
        return bool(self.latency_cycles) and not self.intervals

    def report(self, core: str, item: str) -> dict[str, object]:
        if not self.intervals:
            return {}
        return {
            f"{core}_cycles_per_{item}": round(self.cycles / self.intervals, 1),
            f"{core}_latency_cycles": self.latency_cycles,
        }


class Transmitter:
    """The transmit core, loaded with one bundle's weights and code."""

    def __init__(self, overlay: pynq.Overlay, bundle: Bundle) -> None:
        self._manifest = manifest = bundle.manifest
        # A tile cannot take longer to come out than if each layer waited for the one before.
        slowest_tile = len(bundle.encoder.steps) * manifest.folding["estimate"]["cycles"]
        self.driver = CoreDriver(overlay, TRANSMIT, PATIENCE_CYCLES + slowest_tile)
        self._pace = Pace()
        self.driver.expect("shape", overlay_shape(bundle))
        if manifest.framing:
            self._set_framing(manifest.framing)
        offsets, words = parameter_writes(bundle)
        self.driver.load("parameters", words, offsets)
        self.driver.write("encoder_hash", int(bundle.sha256[ENCODER][:8], 16))

    def encode(self, tiles: NDArray[np.uint8]) -> NDArray[Any]:
        shape, framing = self._manifest.tile_shape, self._manifest.framing
        if tiles.dtype != np.uint8 or tiles.shape[1:] != shape:
            raise SemlinkError(
                f"The encoder takes uint8 tiles of shape {shape}, "
                f"not {tiles.dtype} of shape {tiles.shape[1:]}."
            )
        # A row of the result is a frame, or one tile's latents.
        tiles_per_row = framing.tiles_per_frame if framing else 1
        row_bytes = framing.code.n // 8 if framing else self._manifest.latents
        rows_per_chunk = BUFFER_BYTES // max(tiles_per_row * prod(shape), row_bytes)
        rows_per_chunk = min(rows_per_chunk, MAX_COUNT // tiles_per_row)
        if not rows_per_chunk:
            raise SemlinkError(
                f"A frame's tiles must fit {BUFFER_BYTES:,} bytes. Use smaller ones."
            )

        rows = np.empty((-(-len(tiles) // tiles_per_row), row_bytes), np.uint8)
        for first in range(0, len(rows), rows_per_chunk):
            reply = rows[first : first + rows_per_chunk]
            chunk = tiles[first * tiles_per_row :][: len(reply) * tiles_per_row]
            reply[:] = self.driver.exchange(len(chunk), chunk, reply.size).reshape(reply.shape)
            self._pace.add(self.driver)
        if framing:
            return np.unpackbits(rows, axis=1, bitorder="little")
        return rows.view(np.int8).astype(np.int16)

    def report(self) -> dict[str, object]:
        if self._pace.needs_probe:
            self.encode(np.zeros((PROBE_ITEMS, *self._manifest.tile_shape), np.uint8))
        return self._pace.report("encoder", "tile")

    def _set_framing(self, framing: Framing) -> None:
        code = framing.code
        if not SHORTEST <= code.n <= LONGEST:
            raise SemlinkError(
                f"The hardware encodes lengths from {SHORTEST} to {LONGEST}, and this bundle's "
                f"code has {code.n}. Use `--fpga model`."
            )
        if code.systematic and not code.two_pass_systematic:
            raise SemlinkError(
                "The hardware's systematic encoder needs a mask that follows the polar code's "
                "partial order, as designed masks do. Make this bundle's code non-systematic."
            )
        self.driver.load("frozen", np.packbits(code.frozen, bitorder="little").view("<u4"))
        self.driver.write("payload_bits", code.k - framing.crc_bits)
        self.driver.write("crc", framing.crc_bits > 0)
        self.driver.write("code_beats", code.n // STREAM_BITS)
        self.driver.write("systematic", code.systematic)


class Decoder:
    """The receive core, which is given a code's schedule whenever the code changes."""

    def __init__(self, overlay: pynq.Overlay) -> None:
        self.driver = CoreDriver(overlay, RECEIVE, PATIENCE_CYCLES)
        self._code: PolarCode | None = None
        self._pace = Pace()

    def frames_per_chunk(self, code: PolarCode) -> int:
        return BUFFER_BYTES // (compile_program(code).beats_in * BEAT_BYTES)

    def decode(self, llr: NDArray[np.int8], code: PolarCode) -> NDArray[np.uint8]:
        program = compile_program(code)
        if llr.shape[1:] != (code.n,):
            raise SemlinkError(
                f"This code takes LLRs of shape (frames, {code.n}), not {llr.shape}."
            )
        if code != self._code:
            self._code, self._pace = None, Pace()  # until the whole program is in
            self.driver.load("program", program.words)
            self._code = code

        bits = np.empty((len(llr), code.k), np.uint8)
        frames_per_chunk = self.frames_per_chunk(code)
        for first in range(0, len(llr), frames_per_chunk):
            beats = program.pack(quantise_llr(llr[first : first + frames_per_chunk]))
            count = len(beats)
            reply = self.driver.exchange(count, beats, count * program.beats_out * BEAT_BYTES)
            bits[first : first + count] = program.unpack(reply.view("<u8").reshape(count, -1))
            self._pace.add(self.driver)
        return bits

    def report(self) -> dict[str, object]:
        if self._code and self._pace.needs_probe:
            self.decode(np.zeros((PROBE_ITEMS, self._code.n), np.int8), self._code)
        return self._pace.report("decoder", "frame")
