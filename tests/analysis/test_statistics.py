import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from mklbench.analysis import statistics
from mklbench.analysis.curves import verdict
from mklbench.harness.measuring.recovery import support_scores
from mklbench.output.tables import estimate


def test_slope_intervals_cover_the_true_slope():
    rng, n = np.random.default_rng(0), np.array([100, 200, 400, 800.0])
    found = [statistics.slope_interval(n, n**-0.6 * rng.gamma(8, size=(5, 4))) for _ in range(300)]
    assert 0.91 <= np.mean([low <= -0.6 <= high for _, low, high in found]) <= 0.99


def test_verdicts():
    intervals = [(-1.2, -1.1), (-0.55, -0.45), (-0.39, -0.3), (-0.9, -0.1), (np.nan, np.nan)]
    assert [verdict(*i, -0.5) for i in intervals] == [
        "consistent",
        "consistent",
        "slower",
        "undecided",
        "undecided",
    ]


def test_an_interval_stays_within_what_a_score_can_be():
    assert estimate(0.635, 3.227, within=(0, 1)) == "0.635 [0,1]"
    assert estimate(0.98, 0.044, within=(0, 1)) == "0.980 [0.93,1]"
    assert estimate(0.9, 0.044, within=(0, 1)) == "0.900 ±0.044"
    assert estimate(55.0, 70.5, 55.0, (0, np.inf)) == "55.0 [0,126]"


def test_support_scores_by_hand():
    found = support_scores(np.array([1, 1, 0, 0, 0], bool), np.array([3.0, 1, 2, 0.5, 0]))
    assert list(dict(found).values()) == pytest.approx([1 / 2, 1, 2 / 3, (1 + 2 / 3) / 2])


def test_the_average_precision_is_scikit_learns_with_ties_too():
    rng = np.random.default_rng(0)
    for kernels in range(1, 30):
        truth = rng.permutation(kernels) <= rng.integers(kernels)
        sizes = rng.integers(4, size=kernels) * rng.choice([1, 0.37], kernels)
        expected = average_precision_score(truth, sizes)
        assert support_scores(truth, sizes).support_ap == pytest.approx(expected)
