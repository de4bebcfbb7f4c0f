"""Special cases in which another library, or a closed form, knows the answer."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LogisticRegression, QuantileRegressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from mklbench import MKLClassifier, MKLRegressor

N, LAM = 50, 0.02
rng = np.random.default_rng(0)
X = rng.normal(size=(N + 20, 4)) * [1, 2, 0.5, 1] + [0, 1, 0, -1]
VALUES = (np.sin(X[:, 0]) + X[:, 1] / 2 + 0.3 * rng.normal(size=len(X)))[:N]
LABELS = np.where(np.median(VALUES) + 0.2 < VALUES, 1, -1)
GRAMS = np.stack([rbf_kernel(X[:, [j]], X[:N, [j]], gamma=0.5) for j in range(4)], axis=2)
K, K_NEW = GRAMS[:N], GRAMS[N:]
RAW = {"kernels": "precomputed", "normalize": False, "tol": 1e-9}


def test_lp_at_2_is_kernel_ridge():
    ours = MKLRegressor("lp", penalty_params={"p": 2}, lam=LAM, fit_intercept=False, **RAW)
    theirs = KernelRidge(alpha=N * LAM, kernel="precomputed").fit(K.sum(2), VALUES)
    assert ours.fit(K, VALUES).predict(K_NEW) == pytest.approx(
        theirs.predict(K_NEW.sum(2)), abs=1e-6
    )


@pytest.mark.parametrize("weights", [None, np.arange(N) % 4])
def test_lp_at_2_is_the_svm(weights):
    ours = MKLClassifier("lp:p=2", lam=LAM, loss="hinge", **RAW).fit(K, LABELS, weights)
    total = N if weights is None else weights.sum()
    theirs = SVC(C=1 / (2 * total * LAM), kernel="precomputed", tol=1e-9)
    kept = np.ones(N, dtype=bool) if weights is None else weights > 0
    theirs.fit(
        K.sum(2)[np.ix_(kept, kept)], LABELS[kept], None if weights is None else weights[kept]
    )
    wanted = theirs.decision_function(K_NEW.sum(2)[:, kept])
    assert ours.decision_function(K_NEW) == pytest.approx(wanted, abs=1e-4)


def test_l1_on_linear_kernels_is_the_lasso():
    ours = MKLRegressor("l1", lam=0.3, kernels="linear", normalize=False, tol=1e-9).fit(
        X[:N], VALUES
    )
    theirs = Lasso(alpha=0.15, tol=1e-12).fit(X[:N], VALUES)
    assert ours.predict(X[N:]) == pytest.approx(theirs.predict(X[N:]), abs=1e-5)
    assert ours.support_.tolist() == (theirs.coef_ != 0).tolist() != [True] * 4


def test_other_losses_match_their_linear_models():
    linear = {"kernels": "linear", "normalize": False, "tol": 1e-9, "lam": LAM}
    ours = MKLRegressor("l1", loss="quantile:level=0.8", **linear).fit(X[:N], VALUES)
    theirs = QuantileRegressor(quantile=0.8, alpha=LAM).fit(X[:N], VALUES)
    assert ours.predict(X[N:]) == pytest.approx(theirs.predict(X[N:]), abs=1e-4)
    ours = MKLClassifier("lp:p=2", loss="logistic", **linear).fit(X[:N], LABELS)
    theirs = LogisticRegression(C=1 / (2 * N * LAM), tol=1e-10).fit(X[:N], LABELS)
    assert ours.predict_proba(X[N:]) == pytest.approx(theirs.predict_proba(X[N:]), abs=1e-4)


def test_lp_at_1_is_simplemkl():
    """SimpleMKL minimises the SVM's optimum over convex weights of the kernels."""
    C = 1 / (2 * N * LAM)

    def svm_optimum(weight):
        gram = K[:, :, :2] @ [weight, 1 - weight]
        svm = SVC(C=C, kernel="precomputed", tol=1e-9).fit(gram, LABELS)
        beta, rows = svm.dual_coef_[0], svm.support_
        return np.abs(beta).sum() - beta @ gram[np.ix_(rows, rows)] @ beta / 2

    best = minimize_scalar(svm_optimum, bounds=(0, 1), options={"xatol": 1e-7})
    ours = MKLClassifier("lp:p=1", lam=LAM, loss="hinge", **RAW).fit(K[:, :, :2], LABELS)
    assert ours.objective_ == pytest.approx(best.fun / (C * N), rel=1e-6)
    assert ours.kernel_weights_ == pytest.approx([best.x, 1 - best.x], abs=1e-3)


def test_kernel_weights_of_lp_give_the_same_function():
    ours = MKLRegressor("lp:p=4/3", lam=LAM, fit_intercept=False, **RAW).fit(K, VALUES)
    assert np.sum(ours.kernel_weights_**2) == pytest.approx(1)  # p / (2 - p) = 2
    theirs = KernelRidge(alpha=N * LAM, kernel="precomputed").fit(K @ ours.kernel_weights_, VALUES)
    assert ours.predict(K_NEW) == pytest.approx(
        theirs.predict(K_NEW @ ours.kernel_weights_), abs=1e-4
    )


def test_mixed_is_a_group_lasso_with_a_lam_and_gamma_for_each_kernel():
    lams, gammas = np.array([0.1, 0.05, 0.2, 0.1]), [0.01, 0.1, 0.02, 1.0]
    fitted, penalty = cp.Variable(), 0
    for m in range(4):
        values, vectors = np.linalg.eigh(K[:, :, m])
        values, vectors = values[values > 1e-11], vectors[:, values > 1e-11]
        coefficients = cp.Variable(len(values))
        fitted = fitted + (vectors * np.sqrt(values / (values / N + gammas[m]))) @ coefficients
        penalty += lams[m] * cp.norm(coefficients)
    wanted = cp.Problem(cp.Minimize(cp.sum_squares(VALUES - fitted) / N + penalty)).solve(
        cp.CLARABEL
    )
    ours = MKLRegressor("mixed", penalty_params={"gamma": gammas}, lam=lams, **RAW).fit(K, VALUES)
    assert ours.objective_ == pytest.approx(wanted, rel=1e-6)


@pytest.mark.filterwarnings("ignore::mklbench.EmptyModelWarning")
def test_lam_max_is_where_the_first_kernel_enters():
    slope = 2 * (VALUES - VALUES.mean()) / N
    lam_max = max(np.sqrt(slope @ K[:, :, m] @ slope) for m in range(4))
    above, below = (
        MKLRegressor("l1", lam=lam_max * f, **RAW).fit(K, VALUES) for f in (1.001, 0.999)
    )
    assert (above.support_.sum(), below.support_.sum()) == (0, 1)


def test_three_penalties_are_one_estimator_on_rank_one_kernels():
    def predictions(penalty, lam):
        return (
            MKLRegressor(penalty, lam=lam, kernels="linear", tol=1e-9).fit(X[:N], VALUES).predict(X)
        )

    wanted = predictions("l1", 0.2)
    assert predictions("mixed:gamma=3", 0.2 / 2) == pytest.approx(wanted, abs=1e-5)
    assert predictions("raskutti:rho=3", 0.2 / 4) == pytest.approx(wanted, abs=1e-5)


def test_scad_thresholds_an_orthonormal_design_as_fan_and_li_do():
    """With loss (y - f)^2 each coefficient minimises (z - t)^2 + SCAD(t)."""
    design = np.linalg.qr(np.column_stack([np.ones(N), X[:N]]))[0][:, 1:] * np.sqrt(N)
    z, lam, a = np.array([0.1, 0.6, 1.2, 3.0]), 0.5, 3.7
    model = MKLRegressor("scad:gamma=0", lam=lam, kernels="linear", tol=1e-9).fit(
        design, design @ z
    )
    middle = (2 * (a - 1) * z[2] - a * lam) / (2 * (a - 1) - 1)
    assert model.status_ == "stationary"
    assert model.norms_ == pytest.approx([0, z[1] - lam / 2, middle, z[3]], abs=2e-4)


def test_unpenalised_covariates_are_fitted_by_least_squares():
    model = MKLRegressor("l1", lam=1e3, kernels="additive", covariates=[1, 2])
    with pytest.warns(UserWarning, match="no kernel was selected"):
        model.fit(X[:N], VALUES)
    design = np.column_stack([np.ones(len(X)), X[:, 1:3]])
    assert model.predict(X) == pytest.approx(design @ np.linalg.lstsq(design[:N], VALUES)[0])
