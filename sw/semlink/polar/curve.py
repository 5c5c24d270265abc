"""Bit and frame error rates of a polar code, for BPSK on AWGN."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.polar.channel import BpskAwgn, QuantisedBpskAwgn
from semlink.polar.code import PolarCode
from semlink.polar.crc import Crc
from semlink.polar.exact import FLOAT_DECODERS
from semlink.polar.list_decoder import LIST_LLR_STEP, ListDecoder
from semlink.polar.llr import LLR_LIMIT, LLR_STEP
from semlink.studies.intervals import clustered_interval, proportion_interval

if TYPE_CHECKING:
    from semlink.fpga.seam import Fpga

BATCH_LLRS = 1 << 19  # the arrays of a batch stay in the cache

Bits = NDArray[np.uint8]


@dataclass(frozen=True)
class Point:
    """What was counted at one Eb/N0, over payload bits, with 95% intervals."""

    ebn0_db: float
    frames: int
    frame_errors: int
    bit_errors: int
    fer: float
    fer_interval: tuple[float, float]
    ber: float
    ber_interval: tuple[float, float]


@dataclass(frozen=True)
class Experiment:
    """A code and its decoder: `fixed`, `exact`, `min-sum` or `list`.

    The last of the code's information bits are the `crc`, which only the list decoder uses.
    The fixed decoder runs on `fpga`, if one is given.
    """

    code: PolarCode
    decoder: str = "fixed"
    crc: Crc | None = None
    list_size: int = 8
    adaptive: bool = False
    fpga: Fpga | None = None

    def __post_init__(self) -> None:
        if self.decoder not in ("fixed", "list", *FLOAT_DECODERS):
            raise SemlinkError(
                f"There is no decoder '{self.decoder}'. Use fixed, exact, min-sum or list."
            )
        if self.payload_bits < 1:
            raise SemlinkError(f"The CRC leaves no payload in {self.code.k} information bits.")

    @property
    def payload_bits(self) -> int:
        return self.code.k - (self.crc.width if self.crc else 0)

    def measure(
        self,
        ebn0_db: float,
        *,
        errors: int = 200,
        max_frames: int = 1_000_000,
        seed: int = 0,
        advance: Callable[[float], None] = lambda share: None,
    ) -> Point:
        """Send batches of random frames until `errors` of them fail, or `max_frames` are sent.

        The frames and the noise depend on `seed` and `ebn0_db` alone. After each batch, `advance`
        is told what share of the work that was.
        """
        rng = np.random.default_rng([seed, round(1000 * ebn0_db) % 2**32])
        receive, k = self._receiver(ebn0_db, rng), self.payload_bits
        frames = frame_errors = bit_errors = squares = 0
        done = 0.0
        while done < 1:
            count = min(BATCH_LLRS // self.code.n, max_frames - frames)
            payload = np.unpackbits(rng.integers(0, 256, (count, -(-k // 8)), np.uint8), 1, k)
            decoded = receive(self.code.encode(self.crc.append(payload) if self.crc else payload))
            wrong = decoded[:, :k] != payload
            per_frame = wrong[wrong.any(axis=1)].sum(axis=1, dtype=np.int64)
            frames += count
            frame_errors += len(per_frame)
            bit_errors += int(per_frame.sum())
            squares += int((per_frame**2).sum())
            before, done = done, min(max(frame_errors / errors, frames / max_frames), 1)
            advance(done - before)
        return Point(
            ebn0_db,
            frames,
            frame_errors,
            bit_errors,
            fer=frame_errors / frames,
            fer_interval=proportion_interval(frame_errors, frames),
            ber=bit_errors / (frames * k),
            ber_interval=clustered_interval(bit_errors, squares, frames, k),
        )

    def _receiver(self, ebn0_db: float, rng: np.random.Generator) -> Callable[[Bits], Bits]:
        """The channel and the decoder, from codewords to information bits."""
        code, fpga, rate = self.code, self.fpga, self.payload_bits / self.code.n
        if self.decoder == "list":
            fine = QuantisedBpskAwgn(ebn0_db, rate, LIST_LLR_STEP, limit=127)
            lists = ListDecoder(code, self.list_size, self.crc, self.adaptive)
            return lambda sent: lists.decode(fine.draw_steps(sent, rng) * np.float32(LIST_LLR_STEP))
        if self.decoder == "fixed":
            coarse = QuantisedBpskAwgn(ebn0_db, rate, LLR_STEP, LLR_LIMIT)
            if fpga:
                return lambda sent: fpga.decode(coarse.draw_steps(sent, rng), code)
            return lambda sent: code.decode(coarse.draw_steps(sent, rng))
        channel, decode = BpskAwgn(ebn0_db, rate), FLOAT_DECODERS[self.decoder]
        return lambda sent: decode(code, channel.draw(sent, rng))
