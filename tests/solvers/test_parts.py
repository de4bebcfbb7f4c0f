"""The solvers' building blocks, against NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.svm import SVC

import mklbench as mb
from mklbench.kernels.cholesky import whole_cholesky
from mklbench.solvers.grams import Grams
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.weights import pulls


def test_the_orthant_programme_is_nonnegative_least_squares():
    rng = np.random.default_rng(0)
    for size in rng.integers(1, 30, 200):  # columns this alike make the exchanges cycle
        design = rng.normal(size=(40, 3)) @ rng.normal(size=(3, size))
        design += 0.05 * rng.normal(size=design.shape)
        y, start = rng.normal(size=40), rng.random(size) * (rng.random(size) < 0.5)
        x = minimise_on_orthant(design.T @ design, start, design.T @ (design @ start - y))
        assert x.min() >= 0
        assert np.linalg.norm(design @ x - y) == pytest.approx(nnls(design, y)[1], rel=1e-8)


@pytest.mark.parametrize("slack", [0, 0.05])
def test_kept_parts_give_the_gram_matrix_of_the_variances_as_they_are_left(slack):
    rng, ranks = np.random.default_rng(0), np.array([9, 2, 0, 7, 3])
    factors, shapes = rng.normal(size=(21, 12)), rng.random((3, 21))
    grams = Grams(factors, ranks, ranks > 5, memory=3)
    for _ in range(40):
        shape = (rng.random(3) * (rng.random(3) < 0.5)) @ shapes + rng.choice([0, 1e-3])
        asked = shape * np.repeat(rng.choice([0, 1, 2.5], 5), ranks)
        total, variances = np.zeros((12, 12), order="F"), asked.copy()
        with np.errstate(all="ignore"):
            grams.add_to(total, variances, slack)
        assert variances == pytest.approx(asked, rel=slack + 1e-12)
        assert np.tril(total) == pytest.approx(np.tril(factors.T * variances @ factors))


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-10])
def test_a_factor_of_the_whole_matrix_leaves_out_what_it_says(tol):
    x = np.random.default_rng(0).normal(size=(60, 3))
    gram = mb.Gaussian(width=3)(x, x)
    found = whole_cholesky(gram.copy(), tol)
    left = np.mean(np.diag(gram - found.rows.T @ found.rows))
    assert found.residual == pytest.approx(left, abs=1e-14)
    assert left <= tol * (1 - gram.mean())
    assert found.projection @ gram[found.anchors] == pytest.approx(found.rows, abs=1e-7)


def test_kernels_merged_under_a_ridge_give_the_svm_and_each_its_own_norm():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 9))
    y = np.sign(x[:, 0] * x[:, 1] + x[:, 4])
    grams = np.stack([mb.Gaussian()(part, part) for part in np.split(x, 3, axis=1)], axis=2)
    ours = mb.MKLClassifier("lp:p=2", lam=0.01, loss="hinge", kernels="precomputed")
    ours.set_params(normalize=False, tol=1e-9).fit(grams, y)
    svc = SVC(kernel="precomputed", tol=1e-9).fit(grams.sum(axis=2), y)
    beta, kept = svc.dual_coef_[0], grams[svc.support_][:, svc.support_]
    components = np.einsum("ijm,j->mi", grams[:, svc.support_], beta)
    assert ours.objective_ == pytest.approx(
        np.maximum(1 - y * svc.decision_function(grams.sum(axis=2)), 0).mean()
        + 0.01 * beta @ kept.sum(axis=2) @ beta,
        rel=1e-6,
    )
    assert ours.norms_ == pytest.approx(np.sqrt(np.mean(components**2, axis=1)), rel=1e-3)


def test_the_pulls_do_not_depend_on_where_their_arrays_lie():
    rng = np.random.default_rng(0)
    for size in range(20, 400, 20):
        u, squares, starts = rng.normal(size=size), rng.random(size), np.linspace(0, size, 3)
        arrays = u, starts.astype(int), rng.random(2), squares, np.zeros(2), np.ones(2, bool)
        found, held = set(), []
        for _ in range(20):
            held.append(np.empty(rng.integers(1, size)))
            found.add(np.concatenate(pulls(*(each.copy() for each in arrays))[:3]).tobytes())
        assert len(found) == 1
