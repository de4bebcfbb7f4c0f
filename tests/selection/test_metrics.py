"""`select` scores its blocks by any metric."""

import numpy as np
import pytest
from sklearn import metrics
from support import records

from mklbench import make_dataset
from mklbench.fitting.model_spec import ModelSpec, Options
from mklbench.fitting.training import Training
from mklbench.selection.row_scores import RowScores


def by_auc(x, y, folds):
    data = make_dataset(x, y)
    training = Training(data, ModelSpec.of(data, Options(), "default", None, "auc"))
    return RowScores(training, np.arange(len(y)) % folds)


@pytest.mark.parametrize("cases", [3, 7, 300])
def test_auc_is_a_mean_over_the_folds_that_have_both_classes(cases):
    x, y = np.random.default_rng(0).normal(size=(600, 1)), np.arange(600) < cases
    scores = by_auc(x, y, folds=5)
    by_fold = [metrics.roc_auc_score(y[k::5], x[k::5]) for k in range(min(cases, 5))]
    assert scores.mean(scores(x)).value == pytest.approx(np.mean(by_fold))
    intercepts = np.arange(600.0)[:, None] % 5
    assert scores.mean(scores(intercepts)).value == pytest.approx(0.5)


def test_auc_has_its_value_and_the_standard_error_of_delong():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 1))
    y = x[:, 0] + rng.logistic(size=300) > 1.5
    scores = by_auc(x, y, folds=1)
    found = scores.mean(scores(x))
    wins = x[y] > x[~y].T
    error = np.sqrt(wins.mean(1).var(ddof=1) / y.sum() + wins.mean(0).var(ddof=1) / (~y).sum())
    assert found.value == pytest.approx(metrics.roc_auc_score(y, x))
    assert found.half_width == pytest.approx(1.968 * np.sqrt(2) * error, rel=0.02)


def test_a_useful_block_gains_under_an_error_too():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    data = make_dataset(x, 5 * x[:, 0] + rng.normal(size=60))
    found = {}
    for metric in ("loss", "rmse"):
        (record,) = records(kind="select", datasets=[data], penalties="l1", metric=metric)
        found[metric] = selection = record.details.selection
        real = selection.choice.blocks[0]
        assert selection.metric == metric
        assert real.lost.interval[0] > 0 and real.gain.interval[0] > 0
        assert real.gain.value == pytest.approx(selection.baseline.value - real.alone.value)
    # The folds are equal in size, and a mean of roots is at most the root of the mean.
    assert 0.5 < found["rmse"].everything.value ** 2 <= found["loss"].everything.value
