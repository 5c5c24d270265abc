import binascii

import numpy as np
import pytest

from semlink import Bundle
from semlink.frames import failed_frames, pack_frames, soft_bits


@pytest.fixture
def framing():
    return Bundle.open("digits").manifest.framing


def test_a_frame_is_latents_then_zeros_then_the_ccitt_crc(framing):
    latents = np.random.default_rng(0).integers(0, 16, (3, 40))
    (frame,) = np.packbits(pack_frames(latents, 4, framing), axis=1)
    payload = bytes.fromhex("".join(f"{latent:x}" for latent in latents.ravel())).ljust(200, b"\0")
    assert frame.tobytes() == payload + binascii.crc_hqx(payload, 0xFFFF).to_bytes(2, "big")


def test_only_a_failed_frame_gets_soft_bits(framing):
    bits = pack_frames(np.random.default_rng(0).integers(0, 16, (20, 40)), 4, framing)
    bits[1, 7] ^= 1
    failed = failed_frames(bits, framing)
    assert failed.tolist() == [False, True]
    soft = soft_bits(bits, np.zeros((2, 2048), np.float32), failed, framing).reshape(2, 1600)
    assert np.array_equal(soft[0], 1 - 2.0 * bits[0, :1600])
    assert np.abs(soft[1]).max() < 1


def test_silence_does_not_pass_for_a_frame(framing):
    assert failed_frames(np.zeros((1, 1616), np.uint8), framing).all()
