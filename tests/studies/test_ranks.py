from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mklbench.analysis.across import duels, fewest_for_a_verdict, holm
from mklbench.studies.leaderboard.ranks import Ranks, mean_interval


def standings(errors, seconds=None):
    """From (datasets, methods, splits). NaN is a failure."""
    index = pd.MultiIndex.from_product(map(range, errors.shape), names=["dataset", "penalty", "r"])
    rows = pd.DataFrame({"error": errors.ravel()}, index).reset_index()
    times = {"seconds": 1.0, "reference_seconds": 1.0} | (seconds or {})
    status = np.where(rows["error"].isna(), "failed", "ok")
    return Ranks(rows.assign(status=status, n_selected=1, **times))


def test_ranks_are_those_of_the_mean_errors_and_ties_share_them():
    errors = np.random.default_rng(0).integers(0, 4, (12, 5, 2)) / 10
    expected = stats.rankdata(errors.mean(axis=2).round(9), axis=1)
    assert standings(errors).by_dataset.to_numpy() == pytest.approx(expected)
    nearly = errors * (1 + 1e-6 * np.arange(5)[:, None])
    assert standings(nearly).by_dataset.to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_failing_gains_nothing(seed):
    rng = np.random.default_rng(seed)
    errors = rng.random((8, 4, 3))
    errors[rng.random(errors.shape) < 0.1] = np.nan
    dodged = errors.copy()
    dodged[range(8), 0, np.nan_to_num(errors[:, 0]).argmax(axis=1)] = np.where(
        rng.random(8) < 0.5, np.nan, np.nanmax(errors[:, 0], axis=1)
    )
    before, after = standings(errors), standings(dodged)
    assert (after.by_dataset[0] >= before.by_dataset[0]).all()
    assert (after.by_dataset[0][np.isnan(dodged[:, 0]).any(axis=1)] == 4).all()
    assert (after.leads[:, 0] <= before.leads[:, 0]).all()
    assert after.summary["avoidable_error"][0] >= before.summary["avoidable_error"][0]
    assert after.summary["failed"][0] == np.isnan(dodged[:, 0]).any(axis=1).sum() > 0


def test_a_duel_is_the_exact_test_and_ignores_the_units_of_each_dataset():
    rng = np.random.default_rng(1)
    errors = rng.uniform(0.5, 1, (9, 2, 1)) * [[[0.75], [1]]]
    errors[0, 0] = errors[0, 1]
    leads = np.diff(errors[1:, :, 0]).ravel() / errors[1:].sum(axis=(1, 2))
    ranks = stats.rankdata(abs(leads))
    sums = np.array(list(product((-1, 1), repeat=8))) @ ranks
    (duel,) = standings(errors * 10.0 ** rng.integers(5, size=(9, 1, 1))).against_all(0)
    assert duel.p == pytest.approx(np.mean(abs(sums) >= abs(np.sign(leads) @ ranks)))
    assert (duel.wins, duel.ties, duel.losses) == ((leads > 0).sum(), 1, (leads < 0).sum())


def test_verdicts_allow_for_the_number_of_rivals():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    errors = np.random.default_rng(2).uniform(1, 1.1, (7, 6, 1))
    errors[:, 0] /= 2
    found = standings(errors)
    assert [duel.verdict for duel in found.duels([(0, 1), (1, 0)])] == ["ahead", "behind"]
    assert {duel.verdict for duel in found.against_all(0)} == {"undecided"}  # 5 x 2 / 2^7 > 0.05


def test_intervals_of_mean_ranks_cover():
    low, high = mean_interval(np.random.default_rng(3).integers(1, 20, (12, 600)))
    assert 0.92 < np.mean((low <= 10) & (high >= 10)) < 0.98


def test_times_are_compared_through_the_reference():
    machine = np.tile([1.0, 1.0, 7.0, 7.0], 3)  # the second method ran on a slower one
    times = {"seconds": machine * np.tile([2, 2, 3, 3], 3), "reference_seconds": machine}
    found = standings(np.ones((3, 2, 2)), times).summary["relative_time"]
    assert found.tolist() == pytest.approx([2, 3])


@pytest.mark.parametrize("rivals", [1, 5, 29])
def test_the_fewest_datasets_for_a_verdict(rivals):
    fewest = fewest_for_a_verdict(rivals)
    below, at = (stats.wilcoxon(np.arange(1, n + 1)).pvalue for n in (fewest - 1, fewest))
    assert rivals * at < 0.05 <= rivals * below


@pytest.mark.parametrize("n", [1, 6, 27, 80])
def test_the_signed_rank_test_is_scipys_with_and_without_ties(n):
    for leads in np.random.default_rng(n).normal(0.3, 1, (5, n)):
        for each in (leads, np.round(leads, 1) + 0.05 * np.sign(leads)):
            (duel,) = duels({("a", "b"): each})
            assert duel.p == pytest.approx(stats.wilcoxon(each, method="exact").pvalue)


def test_datasets_that_share_a_source_count_once():
    errors = np.random.default_rng(4).uniform(1, 2, (7, 3, 1))
    thrice = standings(np.concatenate([errors, errors[:1], errors[:1]]))
    once, grouped = standings(errors), replace(thrice, sources={7: 0, 8: 0})
    p_values = [[duel.p for duel in each.against_all(0)] for each in (grouped, once, thrice)]
    assert p_values[0] == p_values[1] != p_values[2]
    columns = ["mean_rank", "rank_low", "rank_high"]
    pd.testing.assert_frame_equal(grouped.summary[columns], once.summary[columns])


def test_a_method_that_was_not_run_on_a_dataset_has_not_failed_there():
    errors = np.ones((6, 3, 1)) * [[1], [2], [3]]
    rows = standings(errors).rows
    found = Ranks(rows[(rows["penalty"] != 1) | (rows["dataset"] < 2)])
    assert found.summary["mean_rank"].to_dict() == {0: 1, 1: 2, 2: 3}
    assert found.summary["datasets"].tolist() == [6, 2, 6] and not found.summary["failed"].any()
    assert [(duel.wins, duel.ties) for duel in found.against_all(0)] == [(2, 0), (6, 0)]
    assert found.errors_saved(2).tolist() == pytest.approx([2 / 3, 1 / 3, 0])
