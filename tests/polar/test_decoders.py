import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from semlink.errors import SemlinkError
from semlink.polar import (
    ListDecoder,
    PolarCode,
    accelerate,
    decode_exact,
    decode_min_sum,
    gaussian_approximation,
    nr_5g,
    quantise_llr,
)
from semlink.polar.channel import BpskAwgn
from semlink.polar.crc import CRC8, CRC24, CRC32
from semlink.polar.reference import decode_codewords


def reference(code, llr):
    return code.information(decode_codewords(quantise_llr(code.check_llr(llr)), code.schedule))


def compiled(code, llr, **options):
    accelerate()
    return code.decode(llr, **options)


def listed(code, llr):
    return ListDecoder(code, 4).decode(llr)


every_decoder = pytest.mark.parametrize(
    "decode", [reference, compiled, decode_exact, decode_min_sum, listed]
)


def plain_list(frozen, llr, size):
    """The best codeword by textbook min-sum list decoding; None after a tie or an overflow."""
    doubts = []

    def descend(llrs, metrics, frozen):
        paths = np.arange(len(llrs))
        if len(frozen) == 1:
            choices = [metrics + np.maximum(sign * llrs[:, 0], 0) for sign in (-1, 1)]
            candidates = choices[0] if frozen[0] else np.concatenate(choices)
            order = np.argsort(candidates)
            best = order[:size]
            doubts.append(len(order) > size and candidates[order[size]] == candidates[best[-1]])
            return (best // len(paths))[:, None], candidates[best], best % len(paths)
        half = len(frozen) // 2
        a, b = llrs[:, :half], llrs[:, half:]
        f = np.sign(a * b) * np.minimum(abs(a), abs(b))
        left, metrics, first = descend(f, metrics, frozen[:half])
        g = b[first] + (1 - 2 * left) * a[first]
        doubts.append(abs(g).max() > 125)
        right, metrics, second = descend(g, metrics, frozen[half:])
        return np.hstack([left[second] ^ right, right]), metrics, first[second]

    codewords, metrics, _ = descend(llr[None].astype(float), np.zeros(1), frozen)
    return None if any(doubts) or metrics[0] in metrics[1:] else codewords[0]


def metric(codeword, llr):
    return (np.abs(llr) * (codeword != (llr < 0))).sum(axis=-1)


def test_exact_sc_makes_sionnas_decisions(sionna):
    decoded = decode_exact(PolarCode(sionna["frozen"]), sionna["llr"])
    assert np.array_equal(decoded, sionna["sc_info"])


def test_min_sum_is_a_list_of_one(rng, random_mask):
    code = PolarCode(random_mask(64))
    llr = rng.normal(0, 3, (10, 64))
    expected = np.vstack([plain_list(code.frozen, frame, 1) for frame in llr])
    assert np.array_equal(code.encode(decode_min_sum(code, llr)), expected)


@every_decoder
@pytest.mark.parametrize("systematic", [False, True])
@pytest.mark.parametrize("certainty", [4.0, np.inf])
def test_clean_frames_come_back(decode, systematic, certainty, rng, random_mask):
    for n in (2, 8, 64, 512):
        code = PolarCode(random_mask(n), systematic)
        bits = rng.integers(0, 2, (9, code.k))
        assert np.array_equal(
            decode(code, np.where(code.encode(bits), -certainty, certainty)), bits
        )


@every_decoder
def test_no_frames_give_no_bits(decode):
    assert decode(PolarCode(nr_5g(128, 70)), np.zeros((0, 128))).shape == (0, 70)


@every_decoder
@pytest.mark.parametrize(
    ("llr", "message"),
    [
        (np.where(np.arange(256).reshape(2, 128) == 200, np.nan, 1), "NaN"),
        (np.ones((2, 64)), r"mask makes a \(128,64\) code"),
        (np.ones(128), r"\(frames, 128\)"),
        (np.ones((2, 128), int), "floats, or int8"),
    ],
)
def test_bad_llrs_are_explained(decode, llr, message):
    with pytest.raises(SemlinkError, match=message):
        decode(PolarCode(nr_5g(128, 64)), llr)


@pytest.mark.parametrize("n", [2, 4, 32, 64, 128, 256, 2048, 8192])
def test_kernels_equal_the_reference(n, rng, random_mask):
    for frames in (1, 2, 5, 6, 64, 65, 131):
        for limit in (0, 1, 12, 127):  # all zero, full of ties, ordinary, saturated
            code = PolarCode(random_mask(n), systematic=rng.random() < 0.5)
            llr = rng.integers(-limit - (limit == 127), limit + 1, (frames, n)).astype(np.int8)
            assert np.array_equal(compiled(code, llr), reference(code, llr))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
def test_kernels_round_floats_as_the_reference_does(dtype, rng):
    code = PolarCode(nr_5g(128, 100))
    llr = (rng.integers(-60, 60, (128, 50)) / 4).astype(dtype).T[::2]
    assert np.array_equal(compiled(code, llr), reference(code, llr))


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_share_a_large_batch(threads, rng):
    code = PolarCode(gaussian_approximation(2048, 1600))
    llr = rng.integers(-31, 32, (4099, 2048), np.int8)
    assert np.array_equal(compiled(code, llr, threads=threads), reference(code, llr))


def test_only_repeated_decoding_loads_numba():
    script = """
import sys, numpy as np
from semlink.polar import PolarCode, nr_5g
code = PolarCode(nr_5g(128, 64))
for calls in (2, 10):
    for _ in range(calls):
        code.decode(np.ones((1, 128), np.int8))
    print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "False",
        "True",
    ]


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16, 32])
def test_list_decoder_finds_what_the_textbook_one_does(size, rng, random_mask):
    compared = 0
    for n in (16, 32, 64) * 8:
        code = PolarCode(random_mask(n))
        llr = rng.integers(-30, 31, (21, n)).astype(np.int8)
        found = code.encode(ListDecoder(code, size).decode(llr))
        for ours, frame in zip(found, llr, strict=True):
            if (expected := plain_list(code.frozen, frame, size)) is not None:
                assert np.array_equal(ours, expected)
                compared += 1
    assert compared >= 20


def test_a_list_that_holds_every_codeword_is_maximum_likelihood(rng):
    messages = np.arange(32)[:, None] >> np.arange(5) & 1
    for _ in range(40):
        code = PolarCode(rng.permutation(16) >= 5)
        llr = rng.integers(-7, 8, (5, 16)).astype(np.int8)
        found = metric(code.encode(ListDecoder(code, 32).decode(llr)), llr)
        assert np.array_equal(found, metric(code.encode(messages)[:, None], llr).min(axis=0))


@pytest.mark.parametrize("systematic", [False, True])
@pytest.mark.parametrize("crc", [CRC24, CRC32])
def test_the_crc_picks_from_the_list_and_adapting_loses_nothing(systematic, crc, rng):
    code = PolarCode(nr_5g(256, 140), systematic)
    bits = crc.append(rng.integers(0, 2, (1500, code.k - crc.width)))
    llr = BpskAwgn(2.0, code.k / code.n).draw(code.encode(bits), rng)
    unaided, aided, adaptive = (
        ListDecoder(code, 8, *options).decode(llr) for options in [(), (crc,), (crc, True)]
    )
    right = [(decoded == bits).all(axis=1) for decoded in (unaided, aided, adaptive)]
    assert (right[0] <= right[1]).all() and (right[1] <= right[2]).all()
    assert right[1].sum() > right[0].sum()
    assert np.array_equal(crc.check(aided), right[1])


def test_a_frames_list_does_not_depend_on_its_neighbours(rng):
    decoder = ListDecoder(PolarCode(nr_5g(128, 80)), 4)
    llr = rng.normal(1, 3, (20, 128))
    assert np.array_equal(decoder.decode(llr), np.vstack([decoder.decode([row]) for row in llr]))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"size": 64}, "list size"), ({"adaptive": True}, "needs a CRC"), ({"crc": CRC8}, "payload")],
)
def test_list_options_are_checked(options, message):
    with pytest.raises(SemlinkError, match=message):
        ListDecoder(PolarCode(nr_5g(16, 8)), **options)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx2"), ("generic", "")])
def test_the_kernels_hold_without_avx512(cpu, features):
    environment = {**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-m", "pytest", "-q", __file__], env=environment, check=True)
