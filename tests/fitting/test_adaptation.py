"""Penalties that learn from their training rows."""

import numpy as np
import pytest

import mklbench as mb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4))
Y = X[:, 0] + X[:, 1] ** 2 + RNG.normal(size=60) / 3


def learner(adapt):
    methods = {"formula": lambda _, f: f.rkhs, "adapt": adapt}
    return type("Learner", (mb.Penalty,), {"name": "learner", "__module__": __name__, **methods})()


def test_it_learns_once_in_each_fold_and_never_from_held_out_rows():
    seen, rows = [], np.arange(60)

    def adapt(self, given):
        seen.append(given.y)
        return mb.Adapted(self, given.pilot("l1").rkhs)

    folds = [(rows[rows % 2 != k], rows[rows % 2 == k]) for k in range(2)]
    model = mb.MKLRegressor(learner(adapt), kernels="additive", folds=folds, n_lams=4).fit(X, Y)
    wanted = [Y, *(Y[train] for train, _ in folds)]
    assert len(seen) == len(wanted)
    for y, own in zip(seen, wanted):
        assert y * model.penalty_.target_scale == pytest.approx(own)
    assert model.support_[:2].all()


def test_scales_are_a_lam_for_each_kernel_and_zero_leaves_it_out():
    scales = np.array([2.0, 0.0, 0.5, 3.0])
    penalty = learner(lambda self, rows: mb.Adapted(self, scales))
    ours = mb.MKLRegressor(penalty, lam=0.05, kernels="additive").fit(X, Y)
    lams = 0.05 / np.maximum(scales, 1e-4)
    theirs = mb.MKLRegressor("l1", lam=lams, kernels="additive").fit(X, Y)
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=1e-6)
    assert ours.predict(X) == pytest.approx(theirs.predict(X), abs=1e-4)
    assert not ours.support_[1]


def test_each_class_learns_its_own():
    classes = X[:, :3].argmax(axis=1)

    def adapt(self, rows):
        pulls = rows.spectra.norms(rows.factors @ rows.y)
        return mb.Adapted(self, 1.0 * (pulls == pulls.max()))

    model = mb.MKLClassifier(learner(adapt), lam=0.01, kernels="linear").fit(X, classes)
    assert (model.norms_ > 0).tolist() == np.eye(3, 4, dtype=bool).tolist()


def test_a_penalty_that_learns_nothing_useful_gives_the_empty_model():
    penalty = learner(lambda self, rows: mb.Adapted(self, np.zeros(4)))
    with pytest.warns(mb.EmptyModelWarning):
        model = mb.MKLRegressor(penalty, kernels="additive").fit(X, Y)
    assert model.predict(X) == pytest.approx(Y.mean())


@pytest.mark.parametrize("scales", [[1, 1], [1, 1, 1, -1], [1, 1, 1, np.inf], [1, 1, 1, np.nan]])
def test_bad_scales_are_named(scales):
    penalty = learner(lambda self, rows: mb.Adapted(self, scales))
    with pytest.raises(mb.InputError, match="`adapt` of learner must give 4 finite scales"):
        mb.MKLRegressor(penalty, lam=0.1, kernels="linear").fit(X, Y)
    with pytest.raises(AssertionError, match="FAILED  adapt"):
        mb.check_penalty(penalty)


def test_the_checker_catches_unseeded_learning(monkeypatch):
    monkeypatch.setattr("mklbench.authoring.penalty_checks.PenaltyChecks.names", ["adapt"])
    rng = np.random.default_rng(0)
    with pytest.raises(AssertionError, match="two results on the same rows"):
        mb.check_penalty(learner(lambda self, rows: mb.Adapted(self, rng.random(4))))
