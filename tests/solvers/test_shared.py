"""Targets that share their kernels, against cvxpy and scikit-learn's multi-task lasso."""

import cvxpy as cp
import numpy as np
import pytest
from posed import MAIN, assert_optimal, design, fit, omega, solve
from sklearn.linear_model import MultiTaskLasso

import mklbench as mb
from mklbench.objective.losses import Huber, Squared
from mklbench.objective.posing import pose


def several(count=3, n=20, ranks=(3, 2, 4, 1), missing=0.0, loss=None):
    rng = np.random.default_rng(0)
    factors, spectra, truth = design(rng, n, ranks)
    y = np.outer(rng.normal(size=count), truth) + rng.normal(5, 0.5, size=(count, n))
    y[1:][rng.random((count - 1, n)) < missing] = np.nan
    free, weights = np.array([np.ones(n), rng.normal(size=n)]), rng.uniform(0.3, 2, n)
    return pose(factors, spectra, free, y, weights / weights.sum(), loss or Squared())


def check(problem, spec, lam, solution):
    count = len(problem.y)
    v, b = cp.Variable((len(problem.factors), count)), cp.Variable((len(problem.free), count))
    errors = np.nan_to_num(problem.y) - v.T @ problem.factors - b.T @ problem.free
    risk = cp.sum_squares(cp.multiply(np.sqrt(problem.weights) * ~np.isnan(problem.y), errors))
    assert_optimal(solution, risk + lam * omega(spec, problem.spectra, v), v, b)


@pytest.mark.parametrize("ranks", [(3, 2, 4, 1), (12, 15, 10)], ids=["tall", "wide"])
@pytest.mark.parametrize("spec", MAIN)
def test_the_main_penalties_reach_cvxpys_optimum_with_missing_cells(spec, ranks):
    problem = several(ranks=ranks, missing=0.25)
    check(problem, spec, *fit(problem, spec, 0.1))


@pytest.mark.parametrize("count", [1, 5, 70], ids=["one", "few", "more than rows"])
def test_a_path_on_linear_kernels_is_the_multi_task_lasso(count):
    rng, n = np.random.default_rng(0), 30
    x = rng.normal(size=(n, 40))
    y = x[:, :3] @ rng.normal(size=(3, count)) + rng.normal(size=(n, count))
    spectra = mb.Spectra(np.mean(x**2, axis=0), np.ones(40, int))
    problem = pose(x.T.copy(), spectra, np.ones((1, n)), y.T, np.full(n, 1 / n), Squared())
    ours = None
    for share in 1.001, 0.99, 0.5, 0.2:
        lam, ours = fit(problem, "l1", share, start=ours)
        theirs = MultiTaskLasso(lam / 2, tol=1e-10).fit(x, y)
        assert ours.status == "ok"
        assert ours.v.any() == (share < 1)
        assert ours.v.any(axis=0).tolist() == theirs.coef_.any(axis=0).tolist()
        assert ours.v == pytest.approx(theirs.coef_, abs=2e-3)
        assert ours.b[:, 0] == pytest.approx(theirs.intercept_, abs=2e-3)


@pytest.mark.parametrize("count", [3, 20], ids=["fewer rows", "and then fewer targets"])
def test_a_rotated_problem_gives_the_optimum_and_the_dual_point_of_the_original(count):
    problem = several(count, n=30)
    _, start = fit(problem, "l1", 0.5)
    lam, solution = fit(problem, "mixed:gamma=0.1", 0.1, start=start.bare())
    check(problem, "mixed:gamma=0.1", lam, solution)
    residuals = problem.y - problem.predict(solution.v, solution.b)
    assert solution.alpha == pytest.approx(2 * residuals, abs=1e-3)


@pytest.mark.parametrize("spec", ["scad", "elastic-net", "meier"])
def test_one_target_in_two_dimensions_is_that_target_alone(spec):
    problem = several(count=1)
    parts = problem.factors, problem.spectra, problem.free, problem.y[0], problem.weights
    (lam, shared), (own_lam, alone) = (
        fit(p, spec, 0.2) for p in (problem, pose(*parts, Squared()))
    )
    assert lam == pytest.approx(own_lam)
    assert shared.status == alone.status != "unconverged"
    assert shared.objective == pytest.approx(alone.objective, rel=1e-5)


@pytest.mark.parametrize("ranks", [(3, 2, 4, 1), (12, 15, 10)], ids=["tall", "wide"])
def test_a_covariate_may_vary_only_where_a_target_is_missing(ranks):
    problem = several(ranks=ranks, missing=0.25)
    problem.free[1] = np.isnan(problem.y[1])
    check(problem, "l1", *fit(problem, "l1", 0.1))


@pytest.mark.parametrize("spec", ["l1", "lp"])
def test_constant_targets_keep_no_kernel(spec):
    problem = several()
    problem.y[:] = 3
    _, solution = fit(problem, spec, 0.5)
    assert solution.status == "ok"
    assert not solution.v.any()


def test_what_cannot_share_says_so():
    with pytest.raises(mb.UnsupportedError, match="cannot share their kernels under the huber"):
        several(loss=Huber())
    for spec in "slope", "mixed:radius=1":
        with pytest.raises(mb.UnsupportedError, match="can share their kernels only under"):
            solve(several(), spec, 0.1)
    with pytest.raises(mb.UnsupportedError, match="cvxpy solver cannot fit several targets"):
        solve(several(), "l1", 0.1, "cvxpy")
    with pytest.raises(mb.InputError, match="target 2 of 3 is missing on all"):
        solve(several(missing=1), "l1", 0.1)
