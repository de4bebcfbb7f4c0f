"""A plugin's loss whose f is the logarithm of a mean, against scikit-learn and plain cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import gammaln
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from support import manual_example

import mklbench as mb


class Counts(manual_example("counts.py")["Counts"]):
    """Without a `mean`, so that its link must be found out, and its predictions are f itself."""

    mean = mb.Loss.mean


class MeanCounts(Counts):
    def mean(self, f):
        return np.exp(f)


class Likelihood(Counts):
    """With another constant, and without derivatives."""

    def value(self, y, f):
        return super().value(y, f) + gammaln(y + 1)

    def formula(self, y, f):
        return super().formula(y, f) + gammaln(y + 1)

    def dual(self, y, alpha):
        return super().dual(y, alpha) + gammaln(y + 1)

    def derivatives(self, y, f):
        return None


class BareRidge(mb.Penalty):
    name = "bare-ridge"

    def formula(self, f):
        return cp.square(f.rkhs)

    def regulariser(self, spectra):
        return None


def counts(level, n=80):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 4))
    return x, rng.poisson(np.exp(level + 0.6 * x[:, 0] - 0.4 * x[:, 3])).astype(float)


@pytest.mark.parametrize("level", [-2, 1.5, 13], ids=["zeros", "small", "large"])
@pytest.mark.parametrize(
    ("loss", "penalty", "solver"),
    [
        (Counts, "lp:p=2", "native"),
        (Likelihood, "lp:p=2", "native"),
        (Counts, "lp:p=2", "cvxpy"),
        (Counts, BareRidge, "cvxpy"),
    ],
)
def test_a_ridge_is_scikit_learns_poisson_regression(level, loss, penalty, solver):
    x, y = counts(level)
    lam = 0.05 * y.mean()
    ours = mb.MKLRegressor(
        penalty, loss=loss(), lam=lam, kernels="linear", normalize=False, solver=solver
    ).fit(x, y)
    theirs = PoissonRegressor(alpha=2 * lam, solver="newton-cholesky", tol=1e-10).fit(x, y)
    least = mean_poisson_deviance(y, theirs.predict(x)) / 2 + lam * theirs.coef_ @ theirs.coef_
    assert ours.status_ == "ok"
    assert ours.objective_ == pytest.approx(least, rel=2e-6)
    assert ours.predict(x) == pytest.approx(np.log(theirs.predict(x)), abs=5e-3)


@pytest.mark.parametrize("solver", ["native", "cvxpy", "admm", "norms"])
def test_a_lasso_with_covariates_and_a_level_of_only_zeros(solver):
    x, y = counts(1)
    x[:, 2] = np.arange(len(y)) < 10
    y[:10] = 0
    ours = mb.MKLRegressor(
        "l1", loss=Counts(), lam=0.1, kernels="linear", normalize=False, solver=solver
    )
    ours.set_params(covariates=[2, 3]).fit(x, y)
    # The rows of that level cost nothing in the limit.
    w, b = cp.Variable(4), cp.Variable()
    f = x[10:] @ w + b
    risk = cp.sum(cp.kl_div(y[10:], 1) - 1 + cp.exp(f) - cp.multiply(y[10:], f)) / len(y)
    least = cp.Problem(cp.Minimize(risk + 0.1 * cp.norm1(w[:2]))).solve(cp.CLARABEL)
    assert ours.status_ == "ok"
    assert ours.objective_ == pytest.approx(least, rel=2e-6)


@pytest.mark.parametrize("penalty", ["l1", "elastic-net", "scad"])
def test_tuning_leaves_counts_as_they_are(penalty):
    x, y = counts(3)
    model = mb.MKLRegressor(penalty, loss=Counts(), kernels="linear").fit(x, y)
    assert model.penalty_.target_scale == 1
    assert model.predict(x) == pytest.approx(3 + 0.6 * x[:, 0] - 0.4 * x[:, 3], abs=0.25)


def test_a_declared_mean_changes_the_predictions_and_not_the_fit():
    x, y = counts(3)
    plain, declared = (
        mb.MKLRegressor("elastic-net", loss=loss(), kernels="linear", n_lams=4).fit(x, y)
        for loss in (Counts, MeanCounts)
    )
    assert declared.penalty_.target_scale == 1
    assert declared.objective_ == pytest.approx(plain.objective_)
    assert declared.predict(x) == pytest.approx(np.exp(plain.predict(x)))


@pytest.mark.parametrize("count", [1.0, 7.0, 12345.0])
def test_equal_counts_are_predicted(count):
    x, _ = counts(0)
    with pytest.warns(mb.EmptyModelWarning):
        model = mb.MKLRegressor(loss=Counts(), kernels="linear").fit(x, np.full(len(x), count))
    assert model.status_ == "ok"
    assert model.predict(x) == pytest.approx(np.log(count))


def test_a_negative_count_is_named():
    x, y = counts(1)
    y[3] = -9
    with pytest.raises(mb.InputError, match="counts loss cannot take the target -9"):
        mb.MKLRegressor(loss=Counts(), kernels="linear").fit(x, y)
