import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink import SemlinkError, modem
from semlink.burst import Burst, Header, Modulation
from semlink.modem import header_code, transmitter
from semlink.modem.header import pack, unpack
from semlink_sim.impairments import noise

PLAIN = modem.wrap([1]).header
FIELDS = {
    name: st.sampled_from([limit[0], limit[-1]]) | st.integers(limit[0], limit[-1])
    for name, limit in modem.LIMITS.items()
}


@given(st.builds(Header, modulation=st.sampled_from(Modulation), **FIELDS), st.integers(1, 400))
def test_every_allowed_header_crosses_the_air(header, count):
    header = replace(header, width=min(header.width, 2**27 // header.height))
    if header.pictures:
        header = replace(header, picture=header.picture % header.pictures)
    (arrival,) = modem.receive(modem.transmit(Burst(header, np.ones((1, count), np.complex64))))
    assert arrival.header == header
    assert arrival.symbols.shape == arrival.noise_var.shape == (count,)


def test_the_largest_pictures_and_streams_fit():
    tiles = 65 * 2047
    header = replace(PLAIN, height=2049, width=65_504, tile=tiles - 1, tiles=1024)
    header = replace(header, sequence=2**32 - 1, pictures=np.int32(2**31 - 1), picture=2**31 - 2)
    assert unpack(pack(header, 16_384)) == (header, 16_384)


@pytest.mark.parametrize(
    ("fields", "count", "message"),
    [
        ({"height": 65_536}, 1, "`height` must be 1 to 65,535"),
        ({"width": 0}, 1, "`width`"),
        ({"sequence": -1}, 1, "`sequence`"),
        ({"codec_id": 2**24}, 1, "`codec_id`"),
        ({"height": 65_535, "width": 2049}, 1, "pixels"),
        ({"pictures": 3, "picture": 3}, 1, "no picture 3"),
        ({}, 0, "not 0"),
        ({}, 16_385, "several bursts"),
    ],
)
def test_the_sender_refuses_what_is_past_a_limit(fields, count, message):
    with pytest.raises(SemlinkError, match=message):
        modem.transmit(Burst(replace(PLAIN, **fields), np.ones((1, count), np.complex64)))


@pytest.mark.parametrize(
    ("place", "written", "reason"),
    [
        (0, b"\x20", "another air format"),
        (0, b"\x13", "header past the limits"),  # a modulation of 3 bits
        (14, b"\xff\xff\xff\xff", "header past the limits"),  # 65,535 pixels each way
        (14, b"\0\0", "header past the limits"),  # no height
        (26, b"\xff\xff", "header past the limits"),  # 32,767 symbols
    ],
)
def test_the_receiver_refuses_it_too_and_carries_on(monkeypatch, place, written, reason):
    good = modem.transmit(modem.wrap([1], sequence=7))
    body = bytearray(pack(PLAIN, 1)[:28])
    body[place : place + len(written)] = written
    forged = bytes(body) + zlib.crc32(body).to_bytes(4, "big")
    monkeypatch.setattr(transmitter, "pack", lambda *_: forged)
    receiver = modem.Receiver()
    arrivals = receiver.feed(np.concatenate([modem.transmit(modem.wrap([1])), good]))
    assert [arrival.header.sequence for arrival in arrivals] == [7]
    assert receiver.dropped == {reason: 1}


def test_the_code_corrects_noise_and_invents_nothing():
    rng = np.random.default_rng(0)
    packed = pack(PLAIN, 1)
    cells = header_code.encode(packed).ravel()

    def decode(signal):
        heard = signal + noise(cells.size, 2, rng)  # -3 dB: one raw bit in four is wrong
        return header_code.decode(modem.demodulate(heard, 2, Modulation.QPSK))

    assert {decode(cells) for _ in range(200)} == {packed}
    assert {decode(0) for _ in range(50)} == {None}
