"""The schedule compiler and the integer reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink.errors import SemlinkError
from semlink.polar import PolarCode, gaussian_approximation, quantise_llr
from semlink.polar.channel import BpskAwgn
from semlink.polar.exact import decode_min_sum
from semlink.polar.reference import compand, decode_codewords
from semlink.polar.schedule import LONGEST_REP, LONGEST_SPC, Op, compile_schedule

LEAVES = (Op.RATE0, Op.RATE1, Op.REP, Op.SPC)
masks = st.builds(
    lambda stage, share, seed: np.random.default_rng(seed).random(1 << stage) < share,
    st.integers(1, 9),
    st.sampled_from([0, 0.01, 0.2, 0.5, 0.95, 1]),
    st.integers(0, 1000),
)


def decode(frozen, llr):
    return decode_codewords(np.array(llr, np.int8, ndmin=2), compile_schedule(frozen))


def test_schedule_of_a_small_code():
    assert compile_schedule([1, 1, 1, 0, 1, 0, 0, 0]) == (
        (Op.F, 2, 0),
        (Op.REP, 2, 0),
        (Op.G, 2, 4),
        (Op.SPC, 2, 4),
        (Op.COMBINE, 3, 0),
    )


@given(masks)
def test_leaves_spell_the_mask(frozen):
    spelt = []
    for op, stage, offset in compile_schedule(frozen):
        if op in LEAVES:
            length = 1 << stage
            assert offset == len(spelt)
            assert length <= {Op.REP: LONGEST_REP, Op.SPC: LONGEST_SPC}.get(op, length)
            count = {Op.RATE0: length, Op.RATE1: 0, Op.REP: length - 1, Op.SPC: 1}[op]
            spelt += [index < count for index in range(length)]
    assert spelt == frozen.tolist()


@pytest.mark.parametrize("shape", [0, 1, 100, (2, 4)])
def test_mask_of_a_wrong_shape_is_refused(shape):
    with pytest.raises(SemlinkError, match="power of two"):
        compile_schedule(np.zeros(shape, bool))


@given(masks.filter(lambda frozen: not frozen.all()))
def test_clean_codewords_come_back(frozen):
    code, rng = PolarCode(frozen), np.random.default_rng(0)
    codewords = code.encode(rng.integers(0, 2, (4, code.k)))
    llr = np.where(codewords, -1, 1) * rng.integers(1, 128, codewords.shape)
    np.testing.assert_array_equal(decode(frozen, llr), codewords)


def test_companding_leaves_five_bits():
    steps = np.arange(-128, 128, dtype=np.int8)
    levels = compand(steps).astype(int)
    assert sorted(set(abs(levels))) == [*range(8), *range(8, 23, 2)]
    assert (np.diff(levels) >= 0).all() and (levels[1:] == -levels[:0:-1]).all()
    assert (abs(levels) <= abs(steps.astype(int))).all()


@pytest.mark.parametrize(
    ("right_half", "llr", "bits"),
    [
        ([0, 0, 0, 0], [0, -1, 0, 1], [0, 1, 0, 0]),  # zero decides 0
        ([1, 1, 1, 0], [3, -2, -1, 0], [0, 0, 0, 0]),  # and so does a sum of zero
        ([1, 0, 0, 0], [5, 2, -2, 2], [0, 1, 1, 0]),  # the first of the weakest is flipped
    ],
)
def test_ties(right_half, llr, bits):
    assert decode([1] * 4 + right_half, [0] * 4 + llr).tolist() == [bits * 2]


def test_g_saturates():
    # Unsaturated, the sums would be 44 and -32, and the repetition would decide 0.
    frozen = [1, 1, 1, 1, 1, 1, 1, 0]
    assert decode(frozen, [22, -16, -1, 0, 22, -16, 0, 0]).all()


def test_frame_errors_are_within_a_tenth_of_float_min_sum():
    code, rng = PolarCode(gaussian_approximation(2048, 1600)), np.random.default_rng(0)
    bits = rng.integers(0, 2, (4000, code.k), np.uint8)
    llr = BpskAwgn(3.0, code.k / code.n).draw(code.encode(bits), rng)
    fixed = code.information(decode(code.frozen, quantise_llr(llr)))
    errors = [(found != bits).any(axis=1).sum() for found in (fixed, decode_min_sum(code, llr))]
    assert 500 < errors[0] <= 1.1 * errors[1]
