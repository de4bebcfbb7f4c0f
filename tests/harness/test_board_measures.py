"""What the leaderboard asks of the harness: Brier scores, fewer training rows, other decoys."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.svm import SVC

from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import Measurements
from mklbench.harness.execution.worker import Worker
from mklbench.harness.planning.study import Study
from mklbench.studies import kind


def first_split(dataset, method="uniform", **settings):
    plan = kind.plan(
        Study(datasets=dataset, penalties=[method], baselines=(), repeats=1, **settings)
    )
    (unit,) = plan.units
    return plan.payload, replace(unit, measurements=Measurements.SCORES | Measurements.BRIER)


def record(*args, **settings):
    payload, unit = first_split(*args, **settings)
    return Worker(payload).run(unit).record


@pytest.mark.parametrize("dataset", ["haberman", "new-thyroid"])
def test_the_brier_score_is_scikit_learns(dataset):
    model = LogisticRegression(solver="newton-cholesky")
    repeat = Repeat(*first_split(dataset, model))
    train, test = repeat.training.data, repeat.test
    chances = model.fit(train.samples.table, train.target).predict_proba(test.samples.table)
    expected = brier_score_loss(test.target, chances, scale_by_half=False)
    assert record(dataset, model).scores["brier"] == pytest.approx(expected)


def test_a_tuned_hinge_has_a_brier_score_and_a_bare_svm_has_none():
    assert 0 < record("appendicitis", "l1@hinge", n_lams=3).scores["brier"] < 0.4
    assert "brier" not in record("appendicitis", SVC()).scores


def test_a_limit_on_the_training_rows_gives_the_rest_to_the_test():
    sizes = [Repeat(*first_split(f"yacht:train_rows={most}")) for most in (50, 1000)]
    assert [(len(r.training.data), len(r.test)) for r in sizes] == [(50, 258), (215, 93)]


def test_another_draw_changes_the_decoys_and_nothing_else():
    first, other = (
        Repeat(*first_split(f"yacht:decoys=6:decoy_draw={draw}")).training.data for draw in (0, 1)
    )
    assert (first.samples.table[:, :6] == other.samples.table[:, :6]).all()
    alike = np.corrcoef(first.samples.table[:, 6:].T, other.samples.table[:, 6:].T)[:6, 6:]
    assert abs(alike).max() < 0.3


def test_an_average_with_its_own_kernels_is_that_of_a_study_with_those():
    own = record("slump", "average:kernels=additive", n_lams=3).scores["rmse"]
    assert own == pytest.approx(
        record("slump", "average", kernels="additive", n_lams=3).scores["rmse"]
    )


def test_without_its_extra_catboost_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    assert "mklbench[catboost]" in record("slump", "catboost").reason
