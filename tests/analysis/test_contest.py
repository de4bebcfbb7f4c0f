"""Error rates and power of the verdicts, on simulated scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mklbench.analysis.contest import Contest, Rules
from mklbench.harness.planning.study import Study

LOOKS = Study(repeats="auto").looks


def contest(scores, margin=1e-9, **rules):
    return Contest(pd.DataFrame(scores), Rules(margin, **rules))


def standing(found):
    return found.standing(found.methods)


def automatic(scores, margin):
    for count in LOOKS:
        if not (found := contest(scores[:count], margin, looks=len(LOOKS))).open(found.methods):
            break
    return found


def draws(trials, repeats, means):
    """The difference of two methods has deviation 1, and some splits are harder for all."""
    rng = np.random.default_rng(0)
    own = rng.normal(means, np.sqrt(0.5), (trials, repeats, len(means)))
    return own + rng.normal(size=(trials, repeats, 1))


def test_without_overlap_it_is_the_paired_t_test():
    (scores,) = draws(1, 8, [0, 0])
    pair = contest(scores).pair(0, 1)
    assert (pair.low, pair.high) == pytest.approx(stats.ttest_rel(*scores.T).confidence_interval())


def test_two_equal_methods_have_a_winner_at_the_nominal_rate():
    named = sum(standing(contest(scores)).winner is not None for scores in draws(2000, 5, [0, 0]))
    assert stats.binomtest(named, 2000, 0.05).pvalue > 0.05


def test_of_ten_equal_methods_none_wins_and_the_best_is_not_ruled_out():
    found = [standing(contest(scores)) for scores in draws(1000, 5, np.zeros(10))]
    assert np.mean([each.winner is not None for each in found]) <= 0.05
    assert np.mean([0 in each.behind for each in found]) <= 0.05


def test_a_method_is_ruled_out_by_any_rival_even_if_the_leader_is_too_erratic():
    steady = np.array([1.0, 1.1, 0.9, 1.05, 0.95])
    scores = np.c_[steady + np.array([4, -3, 5, -2, 1]), steady, [0, 0.01, 0, 0.02, 0]]
    found = standing(contest(scores))
    assert (found.leader, found.level, found.behind) == (0, [1], [2])


def test_a_lead_of_four_deviations_is_named():
    found = [standing(contest(scores)).winner for scores in draws(300, 5, 4 * np.eye(10)[3])]
    assert np.mean([winner == 3 for winner in found]) >= 0.85


@pytest.mark.parametrize("margin", [1, 3])
def test_a_difference_of_the_margin_is_not_called_equivalent(margin):
    found = [contest(s, margin).pair(0, 1).verdict for s in draws(600, 5, [margin, 0])]
    assert found.count("equivalent") <= 0.05 * len(found)


def test_ties_in_a_score_that_moves_in_steps_do_not_prove_equivalence():
    """The first is right on 1% more of the rows, and 30 test rows seldom show it."""
    gains = np.random.default_rng(0).binomial(30, 0.01, (300, 5)) / 30
    found = [contest(np.c_[g, 0 * g], 0.01, step=1 / 30).pair(0, 1).verdict for g in gains]
    assert found.count("equivalent") <= 0.05 * len(found)
    assert contest(np.ones((5, 2)), 0.01, step=1e-4).pair(0, 1).verdict == "equivalent"


def test_auto_keeps_both_error_rates_and_finds_what_five_repeats_miss():
    def share(difference, margin, *verdicts):
        found = (automatic(scores, margin) for scores in draws(500, LOOKS[-1], [difference, 0]))
        return np.mean([each.pair(0, 1).verdict in verdicts for each in found])

    assert LOOKS == (5, 10, 20, 40)
    assert share(0, 1e-9, "ahead", "behind") <= 0.05
    assert share(0.6, 0.6, "equivalent") <= 0.05
    assert share(0.7, 0.1, "ahead") >= 0.9


def test_the_repeats_needed_would_settle_the_pair():
    def pair(count, **rules):
        noise = stats.zscore(np.arange(count), ddof=1)
        return contest(np.c_[0.5 + noise, 0 * noise], **rules).pair(0, 1)

    needed = int(pair(5).repeats_needed)
    assert (pair(needed).verdict, pair(int(0.85 * needed)).verdict) == ("ahead", "undecided")
    assert pair(5, overlap=3 / 7).repeats_needed == np.inf
    assert pair(10_000, overlap=3 / 7).verdict == "undecided"


def test_equal_methods_on_overlapping_splits_need_the_correction():
    """Two regressions, each on one of two equally useful features."""
    rng, corrected, naive = np.random.default_rng(0), [], []
    for _ in range(400):
        x = rng.normal(size=(60, 2))
        y, scores = x.sum(axis=1) + rng.normal(size=60), []
        for train, test in (np.split(rng.permutation(60), [42]) for _ in range(10)):
            slopes = y[train] @ x[train] / (x[train] ** 2).sum(axis=0)
            scores.append(-np.mean((y[test, None] - x[test] * slopes) ** 2, axis=0))
        corrected.append(standing(contest(scores, overlap=18 / 42)).winner is not None)
        naive.append(standing(contest(scores)).winner is not None)
    assert 0.02 <= np.mean(corrected) <= 0.085
    assert np.mean(naive) > 0.25


def test_a_constant_step_in_two_repeats_does_not_win():
    assert standing(contest([[0.95, 0.9], [0.9, 0.85]])).winner is None
