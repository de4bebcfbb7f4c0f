"""The Poisson loss with an offset, and losses that give only their value and derivatives."""

import cvxpy as cp
import numpy as np
import pytest
from posed import MAIN, assert_optimal, design, fit, omega
from scipy.special import xlogy
from sklearn.linear_model import GammaRegressor
from support import manual_example

import mklbench as mb
from mklbench.objective.losses import Huber, Logistic, Poisson, Quantile
from mklbench.objective.posing import pose


class BarePoisson(mb.SmoothLoss):
    name = "bare-poisson"
    task = "regression"

    def mean(self, f):
        return np.exp(f)

    def value(self, y, f):
        return np.exp(f) - y * f

    def derivatives(self, y, f):
        return y - np.exp(f), np.exp(f)


class Gamma(BarePoisson):
    name = "gamma"

    def value(self, y, f):
        return y * np.exp(-f) + f

    def derivatives(self, y, f):
        return y * np.exp(-f) - 1, y * np.exp(-f)


def exposed(loss, n=40):
    rng = np.random.default_rng(0)
    factors, spectra, truth = design(rng, n, (3, 2, 4, 1))
    offset = rng.normal(6, 1, n)
    y = rng.poisson(np.exp(0.6 * truth + offset - 5.5)).astype(float)
    free = np.array([np.ones(n), rng.normal(size=n)])
    return pose(factors, spectra, free, y, np.full(n, 1 / n), loss, offset)


def check(problem, spec, lam, solution):
    v, b, y = cp.Variable(len(problem.factors)), cp.Variable(2), problem.y
    f = v @ problem.factors + b @ problem.free + problem.offset
    risk = cp.mean(cp.exp(f) - cp.multiply(y, f) + xlogy(y, y) - y)
    assert_optimal(solution, risk + lam * omega(spec, problem.spectra, v), v, b)


@pytest.mark.parametrize("loss", [Poisson, BarePoisson])
@pytest.mark.parametrize("spec", MAIN)
def test_the_main_penalties_reach_cvxpys_optimum(spec, loss):
    problem = exposed(loss())
    check(problem, spec, *fit(problem, spec, 0.1))


@pytest.mark.parametrize("loss", [Poisson, BarePoisson])
@pytest.mark.parametrize("solver", ["admm", "norms", "cvxpy"])
def test_the_other_solvers_reach_it_too(solver, loss):
    problem = exposed(loss())
    check(problem, "l1", *fit(problem, "l1", 0.3, solver))


@pytest.mark.parametrize("solver", ["native", "norms"])
def test_an_offset_is_a_shift_of_the_target_if_there_is_no_link(solver):
    problem = exposed(Quantile())
    parts = problem.factors, problem.spectra, problem.free, problem.y - problem.offset
    shifted = pose(*parts, problem.weights, Quantile())
    ours, wanted = (fit(each, "l1", 0.2, solver)[1] for each in (problem, shifted))
    assert ours.status == "ok"
    assert ours.objective == pytest.approx(wanted.objective, rel=2e-6)


@pytest.mark.parametrize(
    ("exact", "y"), [(Poisson(), [0, 1, 7, 1e6]), (Logistic(), [-1, 1]), (Huber(), [-3, 0, 1e4])]
)
def test_the_numerical_dual_is_the_closed_form(exact, y):
    class Bare(mb.SmoothLoss):
        name, task = "bare", exact.task

        def value(self, y, f):
            return exact.value(y, f)

        def derivatives(self, y, f):
            return exact.derivatives(y, f)

    y = np.repeat(y, 21).astype(float)
    low, high = exact.domain(y)
    assert np.array(Bare().domain(y)) == pytest.approx(np.array([low, high]))
    shares = np.resize(np.linspace(0, 1, 21), len(y))  # both ends are among them
    alpha = high * (1 - shares) + np.maximum(low, -50) * shares
    assert Bare().dual(y, alpha) == pytest.approx(exact.dual(y, alpha), rel=1e-9, abs=1e-8)
    assert (Bare().dual(y, high + 1) == -np.inf).all()


def test_a_plugins_gamma_loss_is_scikit_learns_gamma_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    y = rng.gamma(3, np.exp(8 + x[:, 0]))
    ours = mb.MKLRegressor("lp:p=2", loss=Gamma(), lam=0.05, kernels="linear", normalize=False)
    theirs = GammaRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-10).fit(x, y)
    assert ours.fit(x, y).predict(x) == pytest.approx(theirs.predict(x), rel=2e-3)
    y[0] = -2
    with pytest.raises(mb.InputError, match="gamma loss cannot take the target -2"):
        ours.fit(x, y)


@pytest.mark.parametrize(
    "loss", [BarePoisson, Gamma, manual_example("overdispersed.py")["NegativeBinomial"]]
)
def test_a_loss_without_a_dual_passes_its_checks(loss):
    mb.check_plugin(loss)


def test_wrong_derivatives_of_such_a_loss_are_caught():
    class Wrong(BarePoisson):
        def derivatives(self, y, f):
            return y - 1.1 * np.exp(f), 1.1 * np.exp(f)

    with pytest.raises(AssertionError, match="FAILED  derivatives"):
        mb.check_plugin(Wrong)
