"""Latents to a frame's information bits, and a decoded frame back to soft bits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.polar.crc import CRC16

if TYPE_CHECKING:
    from semlink.bundle import Framing


def pack_frames(latents: NDArray[Any], latent_bits: int, framing: Framing) -> NDArray[np.uint8]:
    """Unsigned latents `(tiles, L)` as `(frames, K)` bits, with zeros for missing tiles."""
    padded = np.pad(
        latents.astype(np.uint8), ((0, -len(latents) % framing.tiles_per_frame), (0, 0))
    )
    bits = np.unpackbits(padded[..., None], axis=-1)[..., 8 - latent_bits :]
    payload = bits.reshape(len(padded) // framing.tiles_per_frame, -1)
    if payload.shape[1] + framing.crc_bits != framing.code.k:
        raise SemlinkError(f"The encoder gives {latents.shape[1]} latents, unlike its manifest.")
    return CRC16.append(payload) if framing.crc_bits else payload


def failed_frames(bits: NDArray[np.uint8], framing: Framing) -> NDArray[np.bool_]:
    """Which of the decoded `(frames, K)` bits fail their CRC."""
    return ~CRC16.check(bits) if framing.crc_bits else np.zeros(len(bits), bool)


def soft_bits(
    bits: NDArray[np.uint8], llr: NDArray[Any], failed: NDArray[np.bool_], framing: Framing
) -> NDArray[np.float32]:
    """What the neural decoder is given: `(tiles, bits per tile)`, from +1 for 0 to -1 for 1.

    A systematic code sends its payload in the clear, so where the polar decoder has failed,
    the channel's `llr`, `(frames, N)`, still says how far to trust each of its `bits`.
    """
    soft = 1 - 2 * bits.astype(np.float32)
    if framing.systematic and framing.decision_llr is not None:
        heard = llr[failed][:, framing.code.info_positions]
        soft[failed] = np.tanh((heard + framing.decision_llr * soft[failed]) / 2)
    payload = soft[:, : bits.shape[1] - framing.crc_bits]
    return payload.reshape(len(bits) * framing.tiles_per_frame, -1)
