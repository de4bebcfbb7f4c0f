"""Error rates and power of the verdicts, on simulated scores."""

import numpy as np
import pandas as pd
import pytest
from equal_methods import EQUAL, METHODS, any_claim
from scipy import stats

from mklbench.analysis.contest import Contest, Rules
from mklbench.harness.planning.study import Study

LOOKS = Study(repeats="auto").looks


def contest(scores, margin=1e-9, family=None, **rules):
    return Contest(pd.DataFrame(scores), Rules(margin, **rules), family)


def automatic(scores, margin):
    for count in LOOKS:
        found = contest(scores[:count], margin, looks=len(LOOKS))
        if not found.open:
            break
    return found


def draws(trials, repeats, means):
    """The difference of two methods has deviation 1, and some splits are harder for all."""
    rng = np.random.default_rng(0)
    own = rng.normal(means, np.sqrt(0.5), (trials, repeats, len(means)))
    return own + rng.normal(size=(trials, repeats, 1))


@pytest.mark.parametrize("repeats", [5, 20])
@pytest.mark.parametrize("kind", EQUAL)
def test_among_equal_methods_any_claim_is_rare(kind, repeats):
    studies = EQUAL[kind](np.random.default_rng(0), (400, repeats, METHODS))
    step = 1 / 30 if kind == "tied" else 0
    assert np.mean([any_claim(contest(scores, step=step)) for scores in studies]) <= 0.05


def test_so_it_is_in_a_study_about_one_method():
    family = [(0, rival) for rival in range(1, METHODS)]
    studies = draws(400, 10, np.zeros(METHODS))
    assert np.mean([any_claim(contest(scores, family=family)) for scores in studies]) <= 0.05


def test_so_it_is_under_any_rule_for_stopping():
    """No rule errs more than that which stops at the first look with a claim."""
    studies = draws(300, LOOKS[-1], np.zeros(METHODS))
    claims = [
        any(any_claim(contest(scores[:count], looks=len(LOOKS))) for count in LOOKS)
        for scores in studies
    ]
    assert np.mean(claims) <= 0.05


@pytest.mark.parametrize("repeats", [5, 10])
def test_so_it_is_on_overlapping_splits_but_only_with_the_correction(repeats):
    """Each method is a regression on one of equally useful features."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 100, METHODS))
    y = x.sum(axis=2, keepdims=True) + rng.normal(size=(400, 100, 1))
    errors = []
    for train, test in (np.split(rng.permutation(100), [70]) for _ in range(repeats)):
        slopes = (y * x)[:, train].sum(axis=1) / (x[:, train] ** 2).sum(axis=1)
        errors.append(np.mean((y - x * slopes[:, None])[:, test] ** 2, axis=1))
    studies = np.stack(errors, axis=1)
    assert np.mean([any_claim(contest(scores, overlap=3 / 7)) for scores in studies]) <= 0.05
    assert np.mean([any_claim(contest(scores)) for scores in studies[:100]]) > 0.05


def test_all_intervals_hold_together_when_the_methods_differ():
    """So a false lead, a false equivalence and a false bound on a gain share the 5%."""
    means = np.linspace(0, 2, 6)

    def misses(scores):
        pairs = contest(scores, margin=50).pairs()
        return any(not p.low <= means[p.first] - means[p.second] <= p.high for p in pairs)

    assert np.mean([misses(scores) for scores in draws(400, 10, means)]) <= 0.05


def test_one_pair_of_symmetric_differences_has_the_paired_t_interval():
    first, second = np.array([1.0, 2, 4, 6, 7]), np.zeros(5)
    pair = contest(np.c_[first, second]).pair(0, 1)
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert (pair.low, pair.high) == pytest.approx(expected)


def test_skew_lengthens_an_interval_on_its_own_side_alone():
    first, second = np.array([1.0, 1.2, 1.1, 0.9, 1, 5]), np.zeros(6)
    pair = contest(np.c_[first, second]).pair(0, 1)
    low, high = stats.ttest_rel(first, second).confidence_interval()
    assert pair.low == pytest.approx(low)
    assert pair.high > high


def test_a_study_about_one_method_tests_only_its_pairs_and_has_shorter_intervals():
    (scores,) = draws(1, 10, np.arange(METHODS))
    focused = contest(scores, family=[(3, rival) for rival in range(METHODS) if rival != 3])
    assert focused.pair(3, 0).low > contest(scores).pair(3, 0).low
    assert (focused.standing().anchor, focused.standing().leader) == (3, METHODS - 1)
    with pytest.raises(KeyError):
        focused.pair(0, 1)


def test_twenty_repeats_show_a_lead_of_two_deviations_over_all():
    studies = draws(50, 20, 2 * np.eye(METHODS)[3])
    assert np.mean([len(contest(scores).standing().behind) for scores in studies]) >= 15


def test_a_sure_lead_inside_the_margin_is_no_lead():
    noise = np.linspace(-1e-5, 1e-5, 5)
    pair = contest(np.c_[1e-3 + noise, 0 * noise], margin=0.01).pair(0, 1)
    assert pair.low > 0
    assert pair.verdict == "equivalent"


def test_ties_in_a_score_that_moves_in_steps_do_not_prove_equivalence():
    """The first is right on 1% more of the rows, and 30 test rows seldom show it."""
    gains = np.random.default_rng(0).binomial(30, 0.01, (300, 5)) / 30
    found = [contest(np.c_[g, 0 * g], 0.01, step=1 / 30).verdict(0, 1) for g in gains]
    assert found.count("equivalent") <= 0.05 * len(found)
    assert contest(np.ones((5, 2)), 0.01, step=1e-4).verdict(0, 1) == "equivalent"


def test_auto_keeps_both_error_rates_and_finds_what_five_repeats_miss():
    def share(difference, margin, *verdicts):
        found = (automatic(scores, margin) for scores in draws(150, LOOKS[-1], [difference, 0]))
        return np.mean([each.verdict(0, 1) in verdicts for each in found])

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


def test_a_constant_step_in_two_repeats_does_not_win():
    assert contest([[0.95, 0.9], [0.9, 0.85]]).standing().winner is None
