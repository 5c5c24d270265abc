"""A polar code, with its encoder and its fixed-point decoder."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semlink.errors import SemlinkError
from semlink.polar.acceleration import compiled_decoder
from semlink.polar.construction import check_mask
from semlink.polar.llr import as_llr, quantise_llr
from semlink.polar.reference import decode_codewords
from semlink.polar.schedule import Step, compile_schedule
from semlink.polar.transform import Words, pack, transform, transform_words, unpack


class PolarCode:
    """The code of length `n` whose `k` information bits lie where `frozen` is False.

    A systematic code shows those bits at the same positions of the codeword. Codes are values:
    they compare and hash by their mask and by `systematic`.
    """

    def __init__(self, frozen: ArrayLike, systematic: bool = False) -> None:
        self.frozen = check_mask(frozen)
        self.systematic = bool(systematic)
        self.info_positions = np.flatnonzero(~self.frozen)
        self.n = len(self.frozen)
        self.k = len(self.info_positions)
        self._identity = (self.frozen.tobytes(), self.systematic)
        self._open_words = pack(~self.frozen[None])
        self._latest_info_bit = np.cumsum(~self.frozen) - 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PolarCode) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return f"PolarCode(n={self.n}, k={self.k}, systematic={self.systematic})"

    def encode(self, bits: ArrayLike) -> NDArray[np.uint8]:
        """Codewords `(frames, N)` for information bits `(frames, K)`."""
        bits = self._check_frames(np.asarray(bits), self.k, "information bits")
        if bits.dtype != np.uint8 or bits.max(initial=0) > 1:
            if not ((bits == 0) | (bits == 1)).all():
                raise SemlinkError("Information bits must be 0 or 1. For bytes, use np.unpackbits.")
            bits = bits.astype(np.uint8)
        message = self._spread(bits)
        codeword = transform_words(message)
        # On the open positions the transform is the identity plus a nilpotent map, so correcting
        # what is still wrong ends within log2(N) rounds, whatever the mask.
        while self.systematic and (wrong := (codeword ^ message) & self._open_words).any():
            codeword ^= transform_words(wrong)
        return unpack(codeword, self.n)

    def decode(self, llr: ArrayLike, *, threads: int | None = None) -> NDArray[np.uint8]:
        """Information bits `(frames, K)` from LLRs `(frames, N)`: floats, or int8 steps of 0.5.

        The decisions are those of the hardware's fixed-point Fast-SSC decoder, whether NumPy or
        numba makes them. A large batch is shared among `threads`, by default one for each core.
        """
        llr = self.check_llr(llr)
        if decode := compiled_decoder(llr.size):
            return decode(self, llr, threads)
        return self.information(decode_codewords(quantise_llr(llr), self.schedule))

    def check_llr(self, llr: ArrayLike) -> NDArray[Any]:
        """`llr` as an array, if its type and shape suit a decoder of this code."""
        return self._check_frames(as_llr(llr), self.n, "LLRs")

    @cached_property
    def schedule(self) -> tuple[Step, ...]:
        """The Fast-SSC steps that decode this code."""
        return compile_schedule(self.frozen)

    @cached_property
    def two_pass_systematic(self) -> bool:
        """Whether transforming, clearing the frozen positions and transforming again is systematic.

        The hardware encoder works that way; `encode` needs no such condition.
        """
        # Both sides are linear, so 128 random messages miss a difference with odds of 2^-128.
        message = self._spread(np.random.default_rng(0).integers(0, 2, (128, self.k), np.uint8))
        codeword = transform_words(transform_words(message) & self._open_words)
        return np.array_equal(codeword & self._open_words, message)

    def information(self, codewords: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The information bits `(frames, K)` of codewords `(frames, N)`: `encode` undone."""
        carrier = codewords if self.systematic else transform(codewords)
        return carrier.take(self.info_positions, axis=1)

    def _spread(self, bits: NDArray[np.uint8]) -> Words:
        """Packed frames with `bits` at the open positions. A gather is faster than a scatter."""
        return pack(bits.take(self._latest_info_bit, axis=1)) & self._open_words

    def _check_frames(self, array: NDArray[Any], length: int, what: str) -> NDArray[Any]:
        if array.ndim != 2 or array.shape[1] != length:
            raise SemlinkError(
                f"This frozen mask makes a ({self.n},{self.k}) code, which takes {what} of shape "
                f"(frames, {length}), not {array.shape}."
            )
        return array
