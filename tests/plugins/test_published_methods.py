"""Each method against its paper's own programme, or against another implementation."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import SplineTransformer
from support import rows

import mklbench as mb
from mklbench.fitting.methods.lesson import Lesson
from mklbench.fitting.model_spec import ModelSpec, Options
from mklbench.fitting.training import Training
from mklbench_penalties import alignf, learners
from mklbench_penalties.l1 import L1
from mklbench_penalties.searches import LastStepSearch
from mklbench_penalties.slope import Slope

RNG, N = np.random.default_rng(0), 60
X = RNG.normal(size=(N, 6)) + 0.5 * RNG.normal(size=(N, 1))
X = (X - X.mean(axis=0)) / X.std(axis=0)
Y = 2 * X[:, 0] - X[:, 1] + 0.4 * X[:, 3] + RNG.normal(size=N)
SIGNS = np.sign(Y)
PAIRS = [mb.Kernel(str(j), mb.Linear(), (j, j + 1), scaling="none") for j in (0, 2, 4)]


def grams():
    """(M, n, n) Centred, with mean diagonal 1."""
    centre = np.eye(N) - 1 / N
    K = centre @ np.exp(-((X.T[:, :, None] - X.T[:, None]) ** 2) / 2) @ centre
    return K / np.einsum("mii->m", K)[:, None, None] * N


def on_grams(penalty, lam, **settings):
    model = mb.MKLClassifier(penalty, lam=lam, kernels="precomputed", **settings)
    return model.fit(grams().transpose(1, 2, 0), SIGNS)


def coefficients(model):
    return model.predict(np.eye(6)) - model.predict(np.zeros((1, 6)))


def test_adaptive_is_the_weighted_problem():
    """On single linear features the mixed norm with gamma = 0 is |w_j|."""
    w, centred = cp.Variable(6), Y - Y.mean()

    def solved(lam, scales=1.0):
        risk = cp.sum_squares(centred - X @ cp.multiply(scales, w)) / N
        value = cp.Problem(cp.Minimize(risk + lam * cp.norm1(w))).solve(cp.CLARABEL)
        return value, scales * w.value, risk.value / centred.var()

    first = 0.2 * 2 * np.abs(centred @ X).max() / N
    _, pilot, unexplained = solved(first)
    for _ in range(2):
        _, pilot, unexplained = solved(first * unexplained**0.5)
    value, wanted, _ = solved(0.05, np.abs(pilot) / np.abs(pilot).max())
    model = mb.MKLRegressor("adaptive:gamma=0", lam=0.05, kernels="linear").fit(X, Y)
    assert model.objective_ == pytest.approx(value, rel=1e-5)
    assert coefficients(model) == pytest.approx(wanted, abs=1e-4)


def test_adaptive_recovers_the_additive_truth_and_beats_mixed():
    found = rows(datasets="additive", penalties="adaptive,mixed", repeats=8, test_rows=2000)
    means = found.groupby("penalty")[["support_f1", "accuracy"]].mean()
    assert means.loc["adaptive", "support_f1"] >= 0.9
    assert means.loc["adaptive", "accuracy"] > means.loc["mixed", "accuracy"]


def assert_is_ridge_on_the_sum(model, weights):
    assert model.kernel_weights_ == pytest.approx(weights, abs=1e-4)
    summed = np.tensordot(model.kernel_weights_, grams(), 1)[:, :, None]
    plain = mb.MKLClassifier("uniform", lam=model.lam, kernels="precomputed", normalize=False)
    assert model.objective_ == pytest.approx(plain.fit(summed, SIGNS).objective_, rel=1e-6)


@pytest.mark.parametrize("cells", [0, np.inf])
def test_alignf_solves_its_quadratic_programme(monkeypatch, cells):
    monkeypatch.setattr(alignf, "MOST_CELLS", cells)
    K, v = grams().reshape(6, -1), cp.Variable(6, nonneg=True)
    cost = cp.quad_form(v, K @ K.T) - 2 * v @ (K @ np.outer(SIGNS, SIGNS).ravel())
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
    model = on_grams("alignf", 0.01)
    assert_is_ridge_on_the_sum(model, v.value / np.linalg.norm(v.value))
    assert model.support_.tolist() == (v.value > 1e-6).tolist()
    assert not model.support_.all()


@pytest.mark.parametrize("spread", [0.1, 0.8])
def test_easymkl_solves_its_quadratic_programme(spread):
    signed, g = grams() * np.outer(SIGNS, SIGNS), cp.Variable(N, nonneg=True)
    cost = (1 - spread) * cp.quad_form(g, cp.psd_wrap(signed.mean(axis=0)))
    simplices = [cp.sum(g[sign == SIGNS]) == 1 for sign in (-1, 1)]
    cp.Problem(cp.Minimize(cost + spread * cp.sum_squares(g)), simplices).solve(cp.CLARABEL)
    distances = signed @ g.value @ g.value
    assert_is_ridge_on_the_sum(
        on_grams(f"easymkl:spread={spread}", 0.01), distances / sum(distances)
    )


def test_slope_is_sortedl1_on_linear_kernels():
    sortedl1 = pytest.importorskip("sortedl1")
    weights = Slope(q=0.8).weights(6)
    theirs = sortedl1.Slope(lam=weights, alpha=0.3 / 2, tol=1e-12).fit(X, Y).coef_.ravel()
    ours = mb.MKLRegressor("slope:q=0.8", lam=0.3, kernels="linear").fit(X, Y)
    assert coefficients(ours) == pytest.approx(theirs, abs=1e-5)
    assert ours.support_.tolist() == (theirs != 0).tolist()
    assert not ours.support_.all()


@pytest.fixture
def skglm():
    """Its penalties, as plain Python: compiling its solvers is slow."""
    return pytest.importorskip("skglm.penalties")


def proximal_gradient(prox, start):
    w, step = start, 0.5 / np.linalg.norm(X.T @ X / N, 2)
    for _ in range(600):
        w = prox(w + step * X.T @ (Y - X @ w) / N, step)
    return w


def test_sparse_group_has_skglms_penalty(skglm):
    starts, columns = np.array([0, 2, 4, 6], np.int32), np.arange(6, dtype=np.int32)
    theirs = skglm.WeightedL1GroupL2(
        0.25, np.full(3, 0.7 * 2**0.5), np.full(6, 0.3), starts, columns
    )
    ours = mb.MKLRegressor(
        "sparse-group:a=0.3",
        penalty_params={"groups": [(0, 1), (2, 3), (4, 5)]},
        lam=0.5,
        kernels="linear",
    ).fit(X, Y)

    def prox(w, step):
        return np.ravel([theirs.prox_1group(w[2 * g : 2 * g + 2], step, g) for g in range(3)])

    wanted = proximal_gradient(prox, np.zeros(6))
    assert coefficients(ours) == pytest.approx(wanted, abs=1e-5)
    assert ours.support_.tolist() == (wanted != 0).tolist()


def test_mcp_is_a_fixed_point_of_skglms_block_mcp(skglm):
    """Their loss is half ours, so their lam is half and their gamma is twice."""
    theirs = skglm.BlockMCPenalty(alpha=0.5 / 2, gamma=2 * 3.0)
    ours = mb.MKLRegressor("mcp", lam=0.5, kernels=PAIRS, normalize=False, tol=1e-9).fit(X, Y)

    def prox(w, step):
        return np.ravel([theirs.prox_1feat(pair, step, 0) for pair in w.reshape(3, 2)])

    wanted = proximal_gradient(prox, np.zeros(6))
    assert ours.status_ == "stationary"
    assert ours.rkhs_norms_.max() > 3 * 0.5  # where the slope is exactly zero
    assert coefficients(ours) == pytest.approx(wanted, abs=2e-4)
    value = np.var(Y - X @ wanted) + 2 * theirs.value(wanted.reshape(3, 2))
    assert ours.objective_ == pytest.approx(value, rel=1e-7)


@pytest.mark.parametrize(
    "name", ["adaptive", "alignf", "easymkl", "slope", "sparse-group", "latent-group", "mcp"]
)
def test_a_tuned_regression_is_free_of_the_targets_units(name):
    groups = {"groups": [(0, 1), (1, 2, 3)]} if "group" in name else None
    small, large = (
        mb.MKLRegressor(name, penalty_params=groups, kernels="additive", n_lams=4).fit(X, Y * unit)
        for unit in (1e-4, 1e6)
    )
    assert large.predict(X) / 1e6 == pytest.approx(small.predict(X) / 1e-4, abs=1e-3)
    assert large.support_.tolist() == small.support_.tolist()


def test_penalties_on_groups_gain_where_the_truth_is_grouped():
    found = rows(datasets="grouped:overlap=1:sparsity=9", penalties="l1,latent-group", repeats=2)
    errors = found.groupby("penalty")["rmse"].mean()
    assert errors["latent-group"] < errors["l1"]


def test_scad_does_not_blow_up_on_separable_classes():
    found = rows(datasets="additive", penalties="scad,mixed", sizes=(100, 200))
    errors = found.groupby("penalty")["l2_error"].max()
    assert errors["scad"] < 2 * errors["mixed"]


def test_scad_finds_the_true_features_beside_a_kernel_on_many_decoys():
    """With a small gamma it keeps that kernel alone, and is no better than a constant."""
    found = rows(datasets="slump:decoys=150", penalties="scad", baselines="covariates", repeats=2)
    errors = found.groupby("penalty")["rmse"].mean()
    assert errors["scad"] < 0.6 * errors["covariates"]


def test_adaptive_converges_where_its_pilot_separates_the_classes():
    found = rows(datasets="sparse", penalties="adaptive:gamma=1", seed=1, repeats=3, details=False)
    assert set(found["status"]) == {"ok"}


def test_tuning_keeps_scad_clear_of_an_unpenalised_kernel_of_high_rank():
    """On the first two of these splits that kernel gives an RMSE over 100, and a constant 77."""
    found = rows(datasets="diabetes", penalties="scad", seed=1, repeats=2)
    assert found["rmse"].max() < 65


@pytest.mark.parametrize("suffix", ["", " again"])
def test_a_duplicated_kernel_counts_in_recovery(suffix):
    class Twice(L1):
        def space(self, kernels, schema):
            return (*kernels, *(replace(k, name=k.name + suffix) for k in kernels[:2]))

    found = rows(datasets="additive-regression:n=80:M=8", penalties=[Twice(), "l1"], lam=0.2)
    assert found["support_f1"][0] == found["support_f1"][1] > 0.5


@pytest.mark.parametrize(
    ("name", "design"),
    [
        ("linear-l2", "additive"),
        ("gam", "additive"),
        ("gam", "additive-regression"),
        ("forest", "additive"),
        ("boosting", "additive-regression"),
    ],
)
def test_the_learners_learn(name, design):
    spec, few = f"{design}:n=150:M=3:sparsity=1", {"folds": 2, "test_rows": 500}
    found = rows(datasets=spec, penalties="l1", baselines=name, **few).iloc[1]
    assert (found["status"], found["penalty"]) == ("ok", name)
    assert found["accuracy"] > 0.75 if design == "additive" else found["rmse"] < 0.65


@pytest.mark.parametrize("task", ["classes", "values"])
def test_the_last_step_search_is_a_grid_search(task):
    model, key = (LogisticRegression(), "C") if task == "classes" else (Ridge(), "alpha")
    y, scoring = (SIGNS, "neg_brier_score") if task == "classes" else (Y, "neg_mean_squared_error")
    pipeline = Pipeline([("splines", SplineTransformer()), ("model", model)])
    grid, cv = {f"model__{key}": 10.0 ** np.arange(-3, 3)}, list(KFold(3).split(X))
    ours = LastStepSearch(pipeline, grid, cv).fit(X, y)
    theirs = GridSearchCV(pipeline, grid, cv=cv, scoring=scoring).fit(X, y)
    assert ours.best_params_ == theirs.best_params_
    assert ours.predict(X) == pytest.approx(theirs.predict(X))


def test_a_wide_gam_is_the_same_in_the_span_of_its_rows(monkeypatch):
    x = np.random.default_rng(0).normal(size=(N, 30))
    data, found = mb.make_dataset(x, x[:, 0] ** 2 + x[:, 1]), []
    for wide in (20, 40):
        monkeypatch.setattr(learners, "WIDE", wide)
        lesson = Lesson(
            Training(data, ModelSpec.of(data, Options(), "linear", None, None)), 0, list
        )
        steps, model, _ = learners.Gam().parts(lesson)
        found.append((len(steps), make_pipeline(*steps, model).fit(x, data.target).predict(x / 2)))
    assert found[0][0] > found[1][0]
    assert found[0][1] == pytest.approx(found[1][1])


def test_a_search_passes_over_a_fold_that_holds_only_unknown_classes():
    y, every = np.r_[2, SIGNS[1:] > 0], np.arange(N)
    cv = [(every[1:], every[:1]), (every[:40], every[40:])]
    pipeline = Pipeline([("splines", SplineTransformer()), ("model", LogisticRegression())])
    found = (
        LastStepSearch(pipeline, {"model__C": [0.01, 1]}, own).fit(X, y) for own in (cv, cv[1:])
    )
    assert [each.best_params_ for each in found] == [{"model__C": 1}] * 2


def test_a_learner_takes_a_sparse_table_as_it_takes_a_dense_one():
    dense, thin = (
        rows(datasets=[mb.make_dataset(x, Y)], penalties="l1", baselines="linear-l2,gam")["rmse"]
        for x in (X, sparse.csr_array(X))
    )
    assert thin.tolist() == pytest.approx(dense.tolist(), rel=1e-2)
