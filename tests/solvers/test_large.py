"""Many rows are reduced to few, and many kernels screened, with the optimum of the whole."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from posed import assert_optimal
from sklearn.linear_model import Lasso, LogisticRegression, Ridge

from mklbench.kernels.spectra import Spectra
from mklbench.objective.losses import Huber, Logistic, Poisson, Squared
from mklbench.objective.posing import pose
from mklbench.objective.tall import TallProblem, in_double
from mklbench.objective.terms import Terms
from mklbench.solvers import screening
from mklbench.solvers.base import Stop
from mklbench.solvers.interior.search import Search
from mklbench.solvers.native import minimise
from mklbench.solvers.smooth.ridge import NormalRidge, ridge_fit, ridge_system
from mklbench_penalties.squared_norm import SquaredNorm


def posed(loss, n, ranks, dtype, seed=0):
    """Correlated kernels with a duplicate, a rare flag and a covariate, on weighted rows."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(sum(ranks), n)) + rng.normal(size=n)
    factors[-1] = factors[0]
    factors[1] = 10 * (rng.random(n) < 0.01)
    factors = factors.astype(dtype)
    free = np.vstack([np.ones(n), rng.normal(size=n)])
    f = (factors[0] - factors[2] + factors[1]) / 2 + free[1]
    y = {
        "logistic": np.sign(3 * f - 2 + rng.logistic(size=n)),
        "poisson": rng.poisson(np.exp(np.minimum(f, 5))).astype(float),
    }.get(loss.name, f + rng.standard_t(3, size=n))
    weights = rng.uniform(0.5, 2, size=n)
    spectra = Spectra(np.mean(factors.astype(float) ** 2, axis=1), np.array(ranks))
    return pose(factors, spectra, free, y, weights / weights.sum(), loss)


def penalties(spectra):
    yield Terms(spectra, weights=np.sqrt(spectra.mu + 0.1))
    yield Terms(spectra, weights=np.sqrt(spectra.mu), slope=0.3)
    yield Terms(spectra, slope=0.5, ridge=0.5)
    yield Terms(spectra, slope=1.0, radius=0.3)


@pytest.mark.parametrize("loss", [Squared(), Logistic(), Poisson(), Huber()], ids=str)
def test_a_tall_problem_has_the_optimum_of_all_its_rows(loss):
    problem = posed(loss, 600, [3, 1, 4, 2, 2], np.float32)
    assert isinstance(problem, TallProblem)
    for terms in penalties(problem.spectra):
        fit = None
        for lam in 0.1, 0.01, 1e-5:
            fit = minimise(problem, terms.scaled(lam), Stop(), fit)
            whole = minimise(in_double(problem), terms.scaled(lam), Stop(1e-8))
            assert fit.status == "ok"
            assert fit.objective == pytest.approx(whole.objective, rel=1e-6)
            assert fit.objective * (1 - fit.gap) <= whole.objective * (1 + 1e-12)


def test_a_tall_ridge_is_scikit_learns_logistic_regression():
    tall = posed(Logistic(), 600, [3, 4], np.float32)
    problem = pose(tall.factors, tall.spectra, tall.free[:1], tall.y, tall.weights, tall.loss)
    fit = minimise(problem, Terms(problem.spectra, ridge=0.005), Stop(1e-12))
    truth = LogisticRegression(C=100, tol=1e-12, solver="newton-cholesky")
    truth.fit(problem.factors.T.astype(float), problem.y, problem.weights)
    assert fit.v == pytest.approx(truth.coef_[0], abs=1e-5)


def test_screening_finds_the_lassos_support_though_most_are_left_out_at_first(monkeypatch):
    monkeypatch.setattr(screening, "NEWCOMERS", 2)
    wide = posed(Squared(), 50, [1] * 700, float)
    factors = wide.factors[:-1]  # without the duplicate, so that the optimum is unique
    spectra = Spectra(wide.spectra.mu[:-1], wide.spectra.ranks[:-1])
    problem = pose(factors, spectra, wide.free[:1], wide.y, np.full(50, 1 / 50), Squared())
    assert screening.can_screen(problem, Terms(spectra, slope=1.0))
    fit = minimise(problem, Terms(spectra, slope=0.3), Stop(1e-10))
    truth = Lasso(alpha=0.15, tol=1e-13, max_iter=100_000).fit(factors.T, problem.y).coef_
    assert fit.status == "ok"
    assert np.count_nonzero(truth) > 10
    assert np.array_equal(fit.v != 0, truth != 0)
    assert fit.v == pytest.approx(truth, abs=1e-5)
    assert set(np.flatnonzero(truth)) < set(fit.shortlist)

    misleading = replace(fit, shortlist=np.flatnonzero(truth == 0)[:3])
    again = minimise(problem, Terms(spectra, slope=0.3), Stop(1e-10), misleading)
    assert again.v == pytest.approx(truth, abs=1e-5)


def test_positions_are_those_of_the_chosen_kernels_even_beside_empty_ones():
    rng = np.random.default_rng(0)
    for _ in range(50):
        ranks = rng.integers(0, 4, size=8)
        spectra = Spectra(np.ones(ranks.sum()), ranks)
        kernels = np.flatnonzero(rng.random(8) < 0.4)
        expected = np.flatnonzero(np.isin(spectra.owner, kernels))
        assert np.array_equal(spectra.positions(kernels), expected)


@pytest.mark.parametrize("loss", [Squared(), Logistic()], ids=str)
@pytest.mark.parametrize("p", [1.2, 1.5])
def test_a_p_norm_of_more_kernels_than_rows_is_cvxpys_by_newton_alone(monkeypatch, loss, p):
    monkeypatch.delattr(Search, "run")
    rng = np.random.default_rng(0)
    n, count = 20, 90
    factors = rng.normal(size=(count, n))
    y = np.sign(factors[0] + factors[1])
    factors[-1] = 1  # the intercept leaves it no pull but rounding
    spectra = Spectra(np.mean(factors**2, axis=1), np.ones(count, int))
    problem = pose(factors, spectra, np.ones((1, n)), y, np.full(n, 1 / n), loss)
    fit = minimise(problem, Terms(spectra, coupling=SquaredNorm(p), strength=0.05), Stop())

    v, b = cp.Variable(count), cp.Variable(1)
    f = v @ factors + b
    losses = cp.square(y - f) if loss.name == "squared" else cp.logistic(-cp.multiply(y, f))
    assert_optimal(fit, cp.mean(losses) + 0.05 * cp.square(cp.pnorm(v, p)), v, b)
    assert fit.trace[-1].iteration <= 10


def test_kept_normal_equations_give_scikit_learns_ridge_for_each_set_of_variances():
    rng = np.random.default_rng(0)
    factors, y = rng.normal(size=(12, 30)), rng.normal(size=30)
    spectra = Spectra(np.mean(factors**2, axis=1), np.full(4, 3))
    problem = pose(factors, spectra, np.ones((1, 30)), y, np.full(30, 1 / 30), Squared())
    for _ in range(3):
        variances = rng.random(12) * (rng.random(12) < 0.7)
        system = ridge_system(problem, variances, np.full(30, 0.5))
        assert isinstance(system, NormalRidge)
        truth = Ridge(alpha=2).fit(factors.T * np.sqrt(variances), y)
        fit = ridge_fit(system, y)
        assert fit.v == pytest.approx(truth.coef_ * np.sqrt(variances))
        assert fit.b == pytest.approx([truth.intercept_])


def test_a_rough_dual_norm_is_an_upper_bound_and_exact_where_a_kernel_could_enter():
    rng = np.random.default_rng(0)
    spectra = Spectra(rng.random(600) ** 4, np.full(100, 6))
    terms = Terms(spectra, weights=np.sqrt(spectra.mu), slope=0.3)
    u = rng.normal(size=600) / 5
    exact, rough = terms.dual_norms(u), terms.dual_norms(u, exact_from=1)
    assert 10 < np.count_nonzero(exact > 1) < 90
    assert np.array_equal(np.maximum(rough, 1), np.maximum(exact, 1))
    assert (rough >= exact).all()
