"""The hardware decoder's program and beats. The benches show that the hardware agrees."""

import numpy as np
import pytest

from semlink.errors import SemlinkError
from semlink.polar import PolarCode, gaussian_approximation
from semlink.polar.microcode import PROGRAM_WORDS, TABLE_WORDS, compile_program

SHORT = compile_program(PolarCode(gaussian_approximation(128, 70)))


def test_the_mask_that_visits_every_node_fits():
    words = compile_program(PolarCode(np.arange(2048) % 2 == 1)).words
    assert TABLE_WORDS + 4094 < len(words) <= PROGRAM_WORDS


@pytest.mark.parametrize("n", [64, 4096])
def test_lengths_beyond_the_hardware_are_refused(n):
    with pytest.raises(SemlinkError, match=f"128 to 2048, and this code's is {n}"):
        compile_program(PolarCode(gaussian_approximation(n, n // 2)))


def test_llrs_travel_as_bit_planes():
    llr = np.zeros((1, 128), np.int8)
    llr[0, [0, 1, 127]] = 5, -128, 11  # levels 5, 15 and 9
    top = 1 << 63
    assert SHORT.pack(llr).tolist() == [[3, 2, 3, 2, 2, top, 0, 0, top, 0]]


def test_pack_takes_any_memory_order():
    llr = np.random.default_rng(0).integers(-31, 32, (3, 128), np.int8)
    np.testing.assert_array_equal(SHORT.pack(np.asfortranarray(llr)), SHORT.pack(llr))
    assert SHORT.pack(llr[:0]).shape == (0, SHORT.beats_in)


@pytest.mark.parametrize("llr", [np.zeros((1, 128)), np.zeros((1, 256), np.int8)])
def test_pack_refuses_other_llrs(llr):
    with pytest.raises(SemlinkError, match=r"int8 LLRs of shape \(frames, 128\)"):
        SHORT.pack(llr)


def test_unpack_starts_at_the_lowest_bit_and_drops_the_padding():
    bits = SHORT.unpack(np.array([[2, 0xFFFFFFE1]], np.uint64))
    assert bits.shape == (1, 70) and np.flatnonzero(bits).tolist() == [1, 64, 69]
