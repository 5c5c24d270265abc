import numpy as np
import pytest
from scipy import stats

from semlink.codecs.seam import CodecInfo
from semlink.scores import Scores
from semlink.studies.tally import count, summarise
from semlink.traffic import Traffic

TRAFFIC = Traffic(CodecInfo("any", "", (1, 1, 1), 1))


def tally(values, groups):
    ones = np.ones(len(values))
    return count(Scores(ones, ones, values, (values > 0).astype(float)), groups, TRAFFIC)


@pytest.mark.parametrize("groups", [2, 4, 7, 8, 50])
def test_the_interval_is_students_over_the_groups_means(groups):
    values = np.random.default_rng(groups).normal(size=(groups, 5))
    point = summarise([tally(values.ravel(), np.arange(values.size) // 5)], True)
    low, high = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert point["ssim"] == pytest.approx(values.mean())
    assert point["ssim_high"] - point["ssim_low"] == pytest.approx(high - low, rel=0.003)


def test_intervals_cover_the_truth_when_whole_groups_fail():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        sizes = rng.integers(5, 15, 60)
        values = np.repeat(np.where(rng.random(60) < 0.8, 1.0, -1.0), sizes)
        point = summarise([tally(values, np.repeat(np.arange(60), sizes))], True)
        covered.append(point["accuracy_low"] < 0.8 < point["accuracy_high"])
    assert 0.92 < np.mean(covered) < 0.985


def test_one_group_has_no_interval_and_a_missing_measure_no_mean():
    point = summarise([tally(np.full(3, np.nan), np.zeros(3, int))], True)
    assert (point["ssim"], point["psnr_db_low"]) == (None, None)
    assert point["psnr_db"] == pytest.approx(48.13, abs=0.01)
