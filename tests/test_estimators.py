import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mklbench import EmptyModelWarning, InputError, MKLClassifier, MKLRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 3))
Y = np.where(X[:, 0] ** 2 + 0.2 * rng.normal(size=80) > 0.5, "far", "near")
K = np.stack([rbf_kernel(X[:, [j]]) for j in range(3)], axis=2)
WEIGHTS = "weights weigh the loss only; scaling and |f|_n count every row once"


@pytest.mark.filterwarnings("ignore::mklbench.EmptyModelWarning")
@parametrize_with_checks(
    [
        MKLClassifier(lam=0.02, kernels="additive", loss="logistic"),
        MKLClassifier("l1", kernels="linear", n_lams=3),
        MKLRegressor(lam=0.05),
        MKLRegressor("l1", kernels="linear", n_lams=3),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": WEIGHTS for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_on_precomputed_kernels_and_in_a_pipeline():
    grid = {"lam": [0.01, 0.1], "penalty": ["l1", "mixed"]}
    search = GridSearchCV(MKLClassifier(kernels="precomputed"), grid, cv=3).fit(K, Y)
    assert search.best_score_ > 0.8
    assert search.best_estimator_.norms_.argmax() == 0
    pipeline = make_pipeline(StandardScaler(), MKLClassifier(kernels="additive"))
    assert cross_val_score(pipeline, X, Y, cv=3).mean() > 0.8


def test_scaling_one_kernel_changes_nothing():
    plain, scaled = (
        MKLClassifier(lam=0.05, kernels="precomputed").fit(k, Y) for k in (K, K * [1, 100, 1e-6])
    )
    assert scaled.norms_ == pytest.approx(plain.norms_, abs=1e-4)


def test_a_second_model_leaves_the_first_alone():
    x = X.copy()
    first = MKLClassifier(lam=0.05).fit(x, Y)
    before = first.decision_function(X)
    x[:] = 0
    MKLClassifier(lam=0.05).fit(X[::-1] * 3, Y)
    assert np.array_equal(first.decision_function(X), before)


def test_each_class_has_its_own_kernels():
    x, y = load_wine(return_X_y=True, as_frame=True)
    model = MKLClassifier("l1", lam=0.1, kernels="additive").fit(x, y)
    assert model.norms_.shape == (3, 13)
    assert len({tuple(row > 0) for row in model.norms_}) == 3
    assert list(model.kernel_names_) == list(x.columns)


def test_data_frames_with_categories_and_holes():
    frame = pd.DataFrame({"colour": rng.choice(["red", "green", "blue"], 80), "size": X[:, 0]})
    y = frame["colour"].map({"red": 0.0, "green": 5.0, "blue": 1.0})
    frame.loc[:4, "size"] = np.nan
    model = MKLRegressor("l1", lam=0.01, kernels="additive").fit(frame, y)
    assert model.support_.tolist() == [True, False]
    new = pd.DataFrame({"colour": ["green", "red", "pink"], "size": np.nan})
    assert model.predict(new)[:2] == pytest.approx([5, 0], abs=0.05)
    frame["size"] = frame["size"].astype(object).mask(frame.index == 9, "n.d.")
    with pytest.raises(InputError, match=r"'size' is numeric but holds 'n\.d\.'"):
        model.fit(frame, y)


def test_class_weights_are_sample_weights():
    by_class = MKLClassifier(lam=0.05, class_weight={"far": 3}).fit(X, Y)
    by_row = MKLClassifier(lam=0.05).fit(X, Y, np.where(Y == "far", 3, 1))
    assert by_class.objective_ == pytest.approx(by_row.objective_)


def test_an_empty_model_names_a_lam_that_selects_something():
    with pytest.warns(EmptyModelWarning, match="lam=50 is too large") as caught:
        MKLClassifier(lam=50).fit(X, Y)
    advised = float(re.search(r"lam=(\S+) selects", str(caught[0].message))[1])
    assert MKLClassifier(lam=advised).fit(X, Y).support_.any()


@pytest.mark.parametrize("solver", ["native", "admm"])
def test_a_time_limit_gives_the_best_iterate_and_an_honest_status(solver):
    with pytest.warns(ConvergenceWarning):
        stopped = MKLClassifier(lam=0.01, time_limit=1e-9, solver=solver).fit(X, Y)
    optimum = MKLClassifier(lam=0.01).fit(X, Y).objective_
    assert stopped.status_ == "unconverged"
    assert 1e-6 < 1 - optimum / stopped.objective_ <= stopped.duality_gap_


def test_a_job_that_cannot_fit_is_refused_with_a_rank_that_does():
    x = np.random.default_rng(1).normal(size=(2000, 10))
    model = MKLRegressor(lam=0.1, memory_limit=0.05)
    with pytest.raises(InputError, match=r"need about .* GB.*max_rank=\d+") as caught:
        model.fit(x, x[:, 0])
    rank = int(re.search(r"max_rank=(\d+)", str(caught.value))[1])
    assert model.set_params(max_rank=rank).fit(x, x[:, 0]).ranks_.max() <= rank


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda gram: gram - 0.2 * np.eye(80), "K1 is indefinite"),
        (lambda gram: gram + np.triu(np.full((80, 80), 0.05), 1), "K1 is not symmetric"),
        (lambda gram: np.where(np.eye(80, k=7), np.nan, gram), "K1 holds NaN"),
        (lambda gram: np.tanh(2 * X @ X.T + 1), "K1 is indefinite"),
    ],
)
def test_a_matrix_that_is_no_kernel_is_named(spoil, message):
    with pytest.raises(InputError, match=message):
        MKLClassifier(lam=0.1, kernels="precomputed").fit(
            np.dstack([K[..., 0], spoil(K[..., 1])]), Y
        )


@pytest.mark.parametrize("rounded", [K.round(6), K.astype(np.float32), (K / 1000).round(6)])
def test_rounding_noise_passes(rounded):
    exact, noisy = (MKLClassifier(lam=0.05, kernels="precomputed").fit(k, Y) for k in (K, rounded))
    assert noisy.objective_ == pytest.approx(exact.objective_, rel=1e-2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty": "lasso"}, "unknown penalty 'lasso'.*choices: .*mixed"),
        ({"penalty_params": {"gama": 1}}, "did you mean 'gamma'"),
        ({"penalty": "lp:p=0.5"}, "lp p: .*greater than or equal to 1"),
        ({"loss": "huber"}, "huber loss is for regression"),
        ({"lam": -1}, "lam must be positive"),
        ({"lam": [1, 2]}, "2 values for 6 kernels"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        MKLClassifier(**settings).fit(X, Y)


def test_a_target_whose_ids_are_in_another_order_is_refused():
    frame = pd.DataFrame(X, index=[f"s{i}" for i in range(80)])
    with pytest.raises(InputError, match="same ids in different orders"):
        MKLClassifier(lam=0.05).fit(frame, pd.Series(Y, frame.index)[::-1])
