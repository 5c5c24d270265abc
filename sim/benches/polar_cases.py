"""Masks and LLRs that every hardware decoder is tried on, and what it must answer."""

import numpy as np

from semlink.polar import quantise_llr
from semlink.polar.reference import decode_codewords
from semlink.polar.schedule import compile_schedule

LENGTHS = [128, 256, 512, 1024, 2048]


def expected_bits(code, llr):
    return code.information(decode_codewords(llr, compile_schedule(code.frozen)))


def patchwork_mask(n, rng, depth=0):
    """A random tree whose leaves are of every type and size, on either side of their parent."""
    if n > 1 and (depth < 2 or rng.random() < 0.6):
        return np.concatenate([patchwork_mask(n // 2, rng, depth + 1) for _ in range(2)])
    return np.arange(n) < rng.choice([0, 1, n - 1, n])


def noisy_llrs(code, frames, rng):
    """Random codewords, each at its own noise level, from hopeless to clean."""
    codewords = code.encode(rng.integers(0, 2, (frames, code.k), np.uint8))
    mean = rng.uniform(1, 9, (frames, 1)).astype(np.float32)
    noise = np.sqrt(2 * mean) * rng.standard_normal(codewords.shape, np.float32)
    return quantise_llr(np.where(codewords, -mean, mean) + noise)


def corner_llrs(n, rng):
    """Frames that are all zero, saturated, tied, mostly zero, and spread over all of int8."""
    choices = [[0], [-128], [-128, 127], [-3, 3], [-1, 0, 0, 1], range(-24, 25), range(-128, 128)]
    return np.array([rng.choice(values, n) for values in choices], np.int8)
