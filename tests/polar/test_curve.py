import json

import numpy as np
import pytest
from scipy import stats

from semlink.polar import PolarCode
from semlink.polar.channel import QuantisedBpskAwgn
from semlink.polar.crc import CRC32
from semlink.polar.curve import Experiment
from semlink.polar.design import Design
from semlink.studies.intervals import clustered_interval, proportion_interval


@pytest.mark.parametrize(("count", "trials"), [(0, 50), (1, 10**7), (200, 900), (50, 50)])
def test_wilsons_interval_equals_scipys(count, trials):
    expected = stats.binomtest(count, trials).proportion_ci(method="wilson")
    assert proportion_interval(count, trials) == pytest.approx(tuple(expected), rel=1e-6)


def test_the_interval_for_bursts_covers_the_true_rate(rng):
    bursts = (rng.random((2000, 1000)) < 0.1) * rng.integers(1, 200, (2000, 1000))
    intervals = [clustered_interval(int(b.sum()), int(b @ b), 1000, 400) for b in bursts]
    assert 0.93 < np.mean([low < 0.1 * 100 / 400 < high for low, high in intervals]) < 0.97


def test_quantised_llrs_follow_the_normal_law_into_its_tails(rng):
    channel = QuantisedBpskAwgn(4.0, 0.8, step=0.5, limit=31)
    sent = rng.integers(0, 2, (4000, 2000), np.uint8)
    steps = channel.draw_steps(sent, rng) * (1 - 2 * sent.view(np.int8))
    counts = np.bincount(np.maximum(steps.ravel(), -19) + 19)
    variance = 1 / (2 * 0.8 * 10**0.4)
    law = stats.norm(2 / variance, 2 / np.sqrt(variance))
    expected = np.diff(law.cdf((np.arange(-19, 31) + 0.5) / 2), prepend=0, append=1) * sent.size
    assert expected[0] < sent.size / 2**16  # rarer than one cell of the table
    assert stats.chisquare(counts, expected).pvalue > 0.01


def test_an_uncoded_frame_has_the_error_rate_of_bpsk():
    uncoded = PolarCode(np.zeros(64, bool), systematic=True)
    low, high = Experiment(uncoded, "min-sum").measure(4.0).ber_interval
    assert low < stats.norm.sf(np.sqrt(2 * 10**0.4)) < high < 1.1 * low


def test_a_point_stops_on_errors_or_frames_and_repeats_with_its_seed():
    measure = Experiment(Design().code(2.5)).measure
    shares = []
    point = measure(3.0, errors=100, advance=shares.append)
    assert 100 <= point.frame_errors < 200 and sum(shares) == pytest.approx(1)
    assert point == measure(3.0, errors=100) != measure(3.0, errors=100, seed=1)
    assert measure(8.0, max_frames=300).frames == 300


HIGH_RATE = {"payload_bits": 1723, "construction": "ga-each", "systematic": True}
LISTED = {"decoder": "list", "crc": CRC32}
NR = {"length": 1024, "payload_bits": 512, "construction": "5g", "systematic": True}

# The outside curve, our settings for it, and the points to compare.
COMPARISONS = [
    ("sionna_sc_2048_1600", {}, {"decoder": "exact"}, [2.5, 3.0, 3.5, 4.0]),
    ("sionna_scl8_2048_1600", {}, {"decoder": "list"}, [3.0]),
    ("aff3ct_2048_1600_fast_ssc_int8_inter", {"systematic": True}, {}, [3.0]),
    ("Polar_N2048_K1723_SC_GA_intra_p32", HIGH_RATE, {"decoder": "min-sum"}, [3.5, 4.0, 4.25]),
    ("Polar_N2048_K1723_SC_GA_intra_p08", HIGH_RATE, {}, [3.5, 4.0, 4.5]),
    ("Polar_N1024_K512_SC_5G_intra_p32", NR, {"decoder": "min-sum"}, [2.0, 2.5, 3.0]),
    ("Polar_N1024_K512_SC_5G_intra_p32", NR, {}, [2.0, 2.5, 3.0, 3.5]),
    (
        "aff3ct_2048_1600_ca_scl_8_float32_crc32",
        {"crc_bits": 32, "systematic": True},
        LISTED,
        [2.5, 3.0, 3.5],
    ),
    (
        "Polar_N2048_K1723_ASCL_FA_L32_CRC32_SPC4_p32",
        {**HIGH_RATE, "crc_bits": 32},
        {**LISTED, "list_size": 32, "adaptive": True},
        [3.25, 3.5, 3.75],
    ),
    (
        "Polar_N2048_K1024_ASCL_L008_CRC32_SPC4_p32",
        {**HIGH_RATE, "payload_bits": 1024, "crc_bits": 32},
        {**LISTED, "adaptive": True},
        [1.5, 1.8, 2.0],
    ),
]


@pytest.mark.parametrize(
    ("name", "design", "decoding", "ebn0_db"),
    [
        pytest.param(*case, ebn0_db, marks=[pytest.mark.slow] * (ebn0_db != points[0]))
        for *case, points in COMPARISONS
        for ebn0_db in points
    ],
)
def test_frame_error_rates_agree_with_outside_curves(shared, name, design, decoding, ebn0_db):
    curves = json.loads((shared / "polar" / "reference_curves.json").read_text())
    (theirs,) = (
        point
        for curve in curves["measured_curves"] + curves["aff3ct_published_curves"]
        for point in curve["points"]
        if (curve["id"], point["ebn0_db"]) == (name, ebn0_db)
    )
    experiment = Experiment(Design(**design).code(ebn0_db), **decoding)
    ours = experiment.measure(ebn0_db, errors=300)
    ratio = ours.fer * theirs["frames"] / theirs["frame_errors"]
    print(f"{name}, {experiment.decoder}, {ebn0_db} dB: FER {ours.fer:.3g}, {ratio:.2f} of theirs")
    low, high = proportion_interval(theirs["frame_errors"], theirs["frames"])
    assert ours.fer_interval[0] < high and low < ours.fer_interval[1]
