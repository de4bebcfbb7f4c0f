import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mklbench.analysis import statistics
from mklbench.analysis.curves import verdict
from mklbench.harness.measures import support_scores


def winner(scores, overlap):
    scores = pd.DataFrame(scores)
    return statistics.standing(list(scores), statistics.pairwise(scores, overlap)).winner


def test_without_overlap_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 8))
    theirs = stats.ttest_rel(a, b)
    assert statistics.paired_p(a - b, 0) == pytest.approx(theirs.pvalue)
    assert statistics.half_width(a - b, 0) == pytest.approx(
        np.ptp(theirs.confidence_interval()) / 2
    )


def test_holm_by_hand():
    assert statistics.holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx(
        [0.03, 0.06, 0.06, 0.02]
    )


@pytest.mark.parametrize(("methods", "least"), [(2, 0.025), (4, 0)])
def test_equal_methods_on_independent_draws_rarely_have_a_winner(methods, least):
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(600, 5, methods)) + rng.normal(size=(600, 5, 1))
    assert least <= np.mean([winner(scores, 0) is not None for scores in draws]) <= 0.075


def test_equal_methods_on_overlapping_splits_need_the_correction():
    """Two regressions, each on one of two equally useful features."""
    rng, corrected, naive = np.random.default_rng(0), [], []
    for _ in range(400):
        x = rng.normal(size=(60, 2))
        y, scores = x.sum(axis=1) + rng.normal(size=60), []
        for train, test in (np.split(rng.permutation(60), [42]) for _ in range(10)):
            slopes = y[train] @ x[train] / (x[train] ** 2).sum(axis=0)
            scores.append(-np.mean((y[test, None] - x[test] * slopes) ** 2, axis=0))
        corrected.append(winner(scores, 18 / 42) is not None)
        naive.append(winner(scores, 0) is not None)
    assert 0.02 <= np.mean(corrected) <= 0.085
    assert np.mean(naive) > 0.25


def test_a_real_difference_wins_and_a_constant_step_in_two_repeats_does_not():
    assert winner(np.random.default_rng(0).normal(size=(10, 3)) + np.array([0, 5, 0]), 0) == 1
    assert winner([[0.95, 0.9], [0.9, 0.85]], 0) is None


def test_critical_difference_matches_the_table_of_nemenyi_values():
    scores = pd.DataFrame(np.random.default_rng(0).normal(size=(14, 4)) + np.arange(4))
    ranking = statistics.rank_across(scores)
    assert ranking.critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 14)), abs=1e-3)
    assert ranking.ranks.index[0] == 3
    assert ranking.p < 0.01


def test_slope_intervals_cover_the_true_slope():
    rng, n = np.random.default_rng(0), np.array([100, 200, 400, 800.0])
    found = [statistics.slope_interval(n, n**-0.6 * rng.gamma(8, size=(5, 4))) for _ in range(300)]
    assert 0.91 <= np.mean([low <= -0.6 <= high for _, low, high in found]) <= 0.99


def test_verdicts():
    intervals = [(-1.2, -1.1), (-0.55, -0.45), (-0.4, -0.3), (-0.9, -0.1), (np.nan, np.nan)]
    assert [verdict(*i, -0.5) for i in intervals] == [
        "consistent",
        "consistent",
        "slower",
        "undecided",
        "undecided",
    ]


def test_support_scores_by_hand():
    found = support_scores(np.array([1, 1, 0, 0, 0], bool), np.array([3.0, 1, 2, 0.5, 0]))
    assert list(dict(found).values()) == pytest.approx([1 / 2, 1, 2 / 3, (1 + 2 / 3) / 2])
