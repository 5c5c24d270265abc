import binascii
from functools import reduce

import numpy as np
import pytest

from semlink.errors import SemlinkError
from semlink.polar import PolarCode, gaussian_approximation, nr_5g, quantise_llr
from semlink.polar.crc import CRC8, CRC16, CRC32, CRC_BY_WIDTH


def generator(n):
    return reduce(np.kron, [np.array([[1, 0], [1, 1]])] * (n.bit_length() - 1))


def test_constructions_give_the_stored_masks(sionna):
    n, k = sionna["llr"].shape[1], sionna["info"].shape[1]
    construct = nr_5g if n <= 1024 else gaussian_approximation
    assert np.array_equal(construct(n, k), sionna["frozen"])


@pytest.mark.parametrize(("n", "k", "ebn0_db"), [(64, 9, -3), (2048, 1616, 2.5), (32768, 3000, 0)])
def test_gaussian_approximation_respects_the_order_of_channels(n, k, ebn0_db):
    frozen = gaussian_approximation(n, k, ebn0_db)
    open_positions = np.flatnonzero(~frozen)
    assert len(open_positions) == k
    for bit in range(n.bit_length() - 1):  # setting a bit of the index never makes a channel worse
        assert not frozen[open_positions | 1 << bit].any()


def test_encoder_equals_sionna(sionna):
    assert np.array_equal(PolarCode(sionna["frozen"]).encode(sionna["info"]), sionna["codeword"])


@pytest.mark.parametrize("n", [2, 4, 16, 32, 64, 256])
@pytest.mark.parametrize("systematic", [False, True])
def test_any_mask_encodes_to_a_codeword_that_carries_the_bits(n, systematic, rng, random_mask):
    for _ in range(10):
        code = PolarCode(random_mask(n), systematic)
        bits = rng.integers(0, 2, (7, code.k))
        codeword = code.encode(bits)
        u = codeword @ generator(n) % 2
        assert not u[:, code.frozen].any()
        assert np.array_equal((codeword if systematic else u)[:, ~code.frozen], bits)
        assert np.array_equal(code.information(codeword), bits)


def test_two_pass_systematic_tells_whether_the_open_block_is_its_own_inverse(random_mask):
    answers = set()
    for _ in range(30):
        code = PolarCode(random_mask(32))
        block = generator(32)[np.ix_(~code.frozen, ~code.frozen)]
        assert code.two_pass_systematic == np.array_equal(block @ block % 2, np.eye(code.k))
        answers.add(code.two_pass_systematic)
    assert answers == {False, True}


def test_codes_are_values():
    mask = nr_5g(8, 4)
    code = PolarCode(mask)
    assert {code, PolarCode(mask.astype(int).tolist())} == {code}
    assert code not in (PolarCode(mask, systematic=True), PolarCode(nr_5g(8, 5)))
    mask[:] = False
    assert code == PolarCode(nr_5g(8, 4)) and code.frozen.sum() == 4


def test_quantiser_rounds_to_even_and_saturates():
    llr = [0.24, 0.25, 0.75, -0.76, 15.5, 99, -np.inf]
    assert quantise_llr(llr).tolist() == [0, 0, 2, -2, 31, 31, -31]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: PolarCode(np.zeros(100, bool)), "power of two"),
        (lambda: PolarCode([0, 1, 2, 4]), "list of frozen positions"),
        (lambda: PolarCode(np.zeros((4, 4), bool)), "one row"),
        (lambda: PolarCode([True] * 8), "from 1 to 8 bits"),
        (lambda: PolarCode([0] * 8).encode(np.zeros((1, 7))), r"\(frames, 8\)"),
        (lambda: PolarCode([0] * 2).encode([[0, 256]]), "0 or 1"),
        (lambda: gaussian_approximation(64, 65), "from 1 to 64 bits"),
        (lambda: gaussian_approximation(1 << 40, 5), "power of two from 2 to"),
        (lambda: gaussian_approximation(64, 5, float("nan")), "design Eb/N0"),
        (lambda: nr_5g(2048, 1600), "ends at N = 1024"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(SemlinkError, match=message):
        mistake()


@pytest.mark.parametrize(("crc", "check"), [(CRC8, 0xBC), (CRC16, 0x29B1), (CRC32, 0xFC891918)])
def test_crcs_give_their_catalogued_check_values(crc, check):
    assert crc.value(np.unpackbits(np.frombuffer(b"123456789", np.uint8))) == check


def test_the_links_crc_equals_the_standard_librarys(rng):
    frames = rng.integers(0, 256, (5, 200), np.uint8)
    expected = [binascii.crc_hqx(frame.tobytes(), 0xFFFF) for frame in frames]
    assert CRC16.value(np.unpackbits(frames, axis=1)).tolist() == expected


@pytest.mark.parametrize("crc", CRC_BY_WIDTH.values())
def test_crcs_catch_every_single_error_at_any_length(crc, rng):
    frame = crc.append(rng.integers(0, 2, 37))
    assert crc.check(frame)
    assert not crc.check(frame ^ np.eye(len(frame), dtype=np.uint8)).any()
