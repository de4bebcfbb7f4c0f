"""The scores of survival and of several targets, against other libraries and closed forms."""

import numpy as np
import pytest
from censored import structured
from scipy import stats
from sklearn.metrics import r2_score

from mklbench.data.targets.survival import LifeTable
from mklbench.fitting.metrics import R2, Curves, Pearson
from mklbench.fitting.survival_metrics import CIndex, IntegratedBrier


def draw(seed, decimals, n=80):
    rng = np.random.default_rng(seed)
    risks = rng.normal(size=n).round(decimals)
    times = 0.1 + rng.exponential(np.exp(-risks)).round(decimals)
    return np.c_[times, rng.random(n) < 0.6], risks, rng


@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("seed", range(3))
def test_harrells_c_is_scikit_survivals_with_ties_and_weights_are_copies(seed, decimals):
    metrics = pytest.importorskip("sksurv.metrics")
    target, risks, rng = draw(seed, decimals)
    copies = rng.integers(4, size=len(risks))
    for weights, rows in (None, slice(None)), (copies, np.repeat(range(len(risks)), copies)):
        times, events = target[rows].T
        wanted = metrics.concordance_index_censored(events > 0, times, risks[rows])[0]
        assert CIndex().weighted(target, risks[:, None], weights) == pytest.approx(wanted)


def test_c_is_undefined_without_an_event():
    assert np.isnan(CIndex()(np.array([[1.0, 0], [2, 0]]), np.array([[0.0], [1]])))


@pytest.mark.parametrize("seed", range(3))
def test_the_brier_score_and_kaplan_meier_are_scikit_survivals(seed):
    metrics = pytest.importorskip("sksurv.metrics")
    nonparametric = pytest.importorskip("sksurv.nonparametric")
    target, risks, _ = draw(seed, 12)
    y = structured(*target.T[::-1])
    times = np.linspace(*np.quantile(y["time"], [0.05, 0.8]), 20)
    chances = np.exp(-np.outer(np.exp(risks), times))
    found = IntegratedBrier().of_curves(target, Curves(times, chances), np.ones(len(y)))
    assert found == pytest.approx(metrics.integrated_brier_score(y, y, chances, times))
    _, survival = nonparametric.kaplan_meier_estimator(y["event"], y["time"])
    np.testing.assert_allclose(LifeTable.of(target).survival, survival)


def test_a_coin_has_a_brier_score_of_a_quarter_even_if_events_and_censorings_tie():
    target, _, rng = draw(0, 0)
    times = np.linspace(0, 2 * target[:, 0].max(), 30)
    curves = Curves(times, np.full((len(target), 30), 0.5))
    weights = rng.uniform(1, 3, len(target))
    assert IntegratedBrier().of_curves(target, curves, weights) == pytest.approx(0.25)


def test_several_targets_are_each_scored_on_the_rows_that_have_them():
    rng = np.random.default_rng(0)
    predicted = rng.normal(size=(40, 2))
    Y = predicted + rng.normal(size=(40, 2))
    Y[:10, 0] = np.nan
    pairs = (Y[10:, 0], predicted[10:, 0]), (Y[:, 1], predicted[:, 1])
    correlations = [stats.pearsonr(*pair).statistic for pair in pairs]
    assert Pearson().by_target(Y, predicted, None) == pytest.approx(correlations)
    assert R2().weighted(Y, predicted, None) == pytest.approx(
        np.mean([r2_score(*p) for p in pairs])
    )
