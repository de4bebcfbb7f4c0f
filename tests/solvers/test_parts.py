"""The solvers' building blocks, against NumPy, SciPy and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import KernelCenterer
from sklearn.svm import SVC

import mklbench as mb
from mklbench.data.dataset import Revisited, Samples
from mklbench.kernels.cholesky import Whole, whole_cholesky
from mklbench.objective.losses import Squared
from mklbench.solvers.grams import Grams
from mklbench.solvers.smooth import ridge
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.weights import sweep
from mklbench_penalties.l1 import L1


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
    x = np.random.default_rng(0).normal(size=(300, 3))
    gram = mb.Gaussian(width=3)(x, x)
    found = whole_cholesky(gram.copy(), tol)
    left = np.mean(np.diag(gram - found.rows.T @ found.rows))
    assert found.residual == pytest.approx(left, abs=1e-14)
    assert left <= tol * (1 - gram.mean())
    assert found.projection @ gram[found.anchors] == pytest.approx(found.rows, abs=1e-7)


@pytest.mark.parametrize("normalize", [True, "scale", False])
def test_a_kernel_of_full_rank_gives_kernel_ridge_on_new_rows(normalize):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(80, 4)), rng.normal(size=60)
    kernels = [mb.Kernel("all", mb.Laplacian(), (0, 1, 2, 3), scaling="none")]
    gram = mb.Laplacian()(x, x[:60])
    assert isinstance(whole_cholesky(gram[:60], 1e-4), Whole)
    if normalize is True:
        gram = KernelCenterer().fit(gram[:60]).transform(gram)
    gram = gram / (gram.diagonal().mean() if normalize else 1)
    settings = {"lam": 0.01, "kernels": kernels, "normalize": normalize, "fit_intercept": False}
    ours = mb.MKLRegressor("uniform", **settings).fit(x[:60], y).predict(x[60:])
    theirs = KernelRidge(0.6, kernel="precomputed").fit(gram[:60], y).predict(gram[60:])
    assert ours == pytest.approx(theirs, abs=1e-8)


def test_a_penalty_may_change_the_terms_that_its_formula_gives():
    class Doubled(L1):
        def regulariser(self, spectra):
            terms = super().regulariser(spectra)
            terms.slope *= 2
            return terms

    x, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40.0)
    ours, plain = (mb.MKLRegressor(p, lam=lam).fit(x, y) for p, lam in ((Doubled(), 1), ("l1", 2)))
    assert ours.objective_ == pytest.approx(plain.objective_)


def test_a_loss_may_give_one_curvature_for_all_rows():
    class Flat(Squared):
        def derivatives(self, y, f):
            return 2 * (y - f), 2.0

    x, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40.0)
    ours, plain = (mb.MKLRegressor(loss=loss, lam=1).fit(x, y) for loss in (Flat(), "squared"))
    assert ours.objective_ == pytest.approx(plain.objective_)


def test_revisited_rows_tell_apart_kernels_that_share_their_anchors():
    x = np.random.default_rng(0).normal(size=(40, 3))
    model = mb.MKLRegressor("uniform", lam=0.1, kernels="additive").fit(x, x.sum(axis=1)).model_
    first = model.components[0]
    model = replace(model, components=[replace(first, kernel=c.kernel) for c in model.components])
    rows = Revisited(x)
    for _ in range(2):
        assert (model.outputs(rows) == model.outputs(Samples(x))).all()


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


def test_a_sweep_does_not_depend_on_where_its_arrays_lie():
    rng = np.random.default_rng(0)
    for size in range(20, 400, 20):
        factors, starts = rng.normal(size=(size, size)), np.linspace(0, size, 3).astype(int)
        ridged, ones = rng.random((3, size)), np.ones(2, bool)
        at = np.array([0.3, 0]), rng.random(size), ones
        terms = rng.random(2), ones, rng.random(size), rng.random(2)
        found, held = set(), []
        for _ in range(20):
            held.append(np.empty(rng.integers(1, size)))
            copies = (tuple(each.copy() for each in group) for group in (ridged, at, terms))
            *results, shifts = sweep(factors.copy(), starts, *copies, 0.0)
            found.add(np.concatenate([*results, *shifts[:-1]]).tobytes())
        assert len(found) == 1


@pytest.mark.parametrize("lam", [3e-2, 5e-3])
@pytest.mark.parametrize("penalty", ["l1", "meier:gamma=0.1", "lp:p=1", "lp:p=4/3", "lp:p=2"])
def test_single_precision_ends_at_the_optimum_of_double(monkeypatch, penalty, lam):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(130, 6))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * rng.normal(size=130)
    grams = np.stack([mb.Laplacian()(part, part) for part in np.split(x, 3, axis=1)], axis=2)
    used, factor = set(), ridge.cholesky
    monkeypatch.setattr(
        ridge, "cholesky", lambda matrix: used.add(matrix.itemsize) or factor(matrix)
    )
    single = mb.MKLRegressor(penalty, lam=lam, kernels="precomputed", tol=1e-4).fit(grams, y)
    assert 4 in used
    monkeypatch.setattr(ridge, "SINGLE_ROWS", np.inf)
    double = mb.MKLRegressor(penalty, lam=lam, kernels="precomputed", tol=1e-11).fit(grams, y)
    assert single.objective_ == pytest.approx(double.objective_, rel=1e-9)
    assert single.norms_ == pytest.approx(double.norms_, rel=1e-4)


def test_separated_classes_reach_the_optimum_sooner_by_stretching(monkeypatch):
    x, lam = np.random.default_rng(0).normal(size=(80, 4)), 1e-7
    y = x[:, 0] + x[:, 1] > 0
    theirs = LogisticRegression(C=1 / (2 * 80 * lam), solver="newton-cholesky", tol=1e-12).fit(x, y)
    model = mb.MKLClassifier("lp:p=2", lam=lam, kernels="precomputed", normalize=False)
    steps = model.fit((x @ x.T)[:, :, None], y).trace_[-1][0]
    assert model.rkhs_norms_ == pytest.approx([np.linalg.norm(theirs.coef_)], rel=1e-3)
    monkeypatch.setattr("mklbench.solvers.smooth.method.STEEP", 0)
    assert steps < model.fit((x @ x.T)[:, :, None], y).trace_[-1][0] - 2
