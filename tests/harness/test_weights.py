"""A dataset's weights count in every test score."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

import mklbench as mb
from mklbench.fitting.methods.all_rows import fit_all_rows
from mklbench.fitting.methods.naming import make_method
from mklbench.fitting.metrics import Auc
from mklbench.fitting.model_spec import ModelSpec, Options, row_metric
from mklbench.harness.measuring.importance import reliance

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(80, 2)), RNG.integers(0, 4, size=80) ** 2.0
Y = X[:, 0] + RNG.normal(size=80)
TEST = np.arange(80) >= 50


class FirstFeature(mb.Method):
    name = "first-feature"

    def fit(self, lesson):
        return mb.Fitted(lambda samples: samples.table[:, :1])


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_metrics_are_scikit_learns_weighted_ones(folder, here, unlogged, task):
    y = Y if task == "regression" else Y > 0
    data = replace(mb.make_dataset(X, y, task=task), weights=WEIGHTS, is_test=TEST)
    found = mb.compare([FirstFeature], [data], baselines="none", repeats=1).iloc[0]
    truth, score, weighted = y[TEST], X[TEST, 0], {"sample_weight": WEIGHTS[TEST]}
    if task == "regression":
        assert found["r2"] == pytest.approx(metrics.r2_score(truth, score, **weighted))
        assert found["mse"] == pytest.approx(found["test_loss"])
    else:
        assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, score, **weighted))
        accuracy = metrics.accuracy_score(truth, score > 0, **weighted)
        assert found["accuracy"] == pytest.approx(accuracy)


def test_a_weight_counts_in_a_views_importance_as_a_repeated_row_does():
    data = mb.make_dataset({"a": X[:, :1], "b": X[:, 1:]}, Y)
    model_spec = ModelSpec.of(data, Options(), "linear", None, None)
    lesson, fitted, _ = fit_all_rows(make_method("l1", data.task), data, model_spec, 0, lam=0.01)
    tests = replace(data, weights=WEIGHTS), data.take(np.arange(80).repeat(WEIGHTS.astype(int)))
    weighted, repeated = (
        reliance(fitted, lesson.training, t, row_metric(t), False).views["a"] for t in tests
    )
    assert dict(weighted) == pytest.approx(dict(repeated))


def test_a_class_with_no_weight_is_not_present():
    scores = np.array([[3.0, 0, 0], [0, 3, 0], [0, 0, 3]])
    assert Auc().weighted(np.arange(3), scores, np.array([1.0, 2, 0])) == 1
