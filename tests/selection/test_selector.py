import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import mklbench
from mklbench import InputError, MKLClassifier, MKLRegressor, MKLSelector
from mklbench.selection.blocks import Blocks

pyplot.switch_backend("agg")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def table(rows=150, columns=5):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return X, 2 * X["x0"] + X["x1"] ** 2 + 0.5 * rng.normal(size=rows)


def test_it_is_a_step_of_a_pipeline():
    X, y = table()
    selector = MKLSelector(MKLRegressor(covariates=["x4"])).set_output(transform="pandas")
    assert list(selector.fit_transform(X, y)) == ["x0", "x1", "x4"]
    assert selector.selected_ == ["x0", "x1"] and "5%" in selector.guarantee_
    pipeline = make_pipeline(MKLSelector(), LinearRegression())
    assert cross_val_score(pipeline, X.to_numpy(), y, cv=2).min() > 0.3


def test_views_that_share_their_information_are_told_from_noise():
    rng = np.random.default_rng(0)
    a, own, noise = rng.normal(size=(3, 150, 4))
    X = {"a": a, "copy": a + 0.05 * rng.normal(size=a.shape), "own": own, "noise": noise}
    y = 2 * a[:, 2] + own[:, 1] + rng.normal(size=150)  # the variances are 4, 1 and 1
    selector = MKLSelector(MKLRegressor(kernels="linear"), measure=True).fit(X, y)
    found = selector.table_.set_index("name")
    assert found["selected"][["a", "copy"]].sum() == 1 and found["selected"]["own"]
    assert found["shares_with"].to_dict() == {"a": "copy", "copy": "a", "own": "", "noise": ""}
    alone = pd.Series({"a": 4 / 6, "copy": 4 / 6, "own": 1 / 6, "noise": 0})
    assert (alone - found["score_alone"]).abs().max() < 0.1
    assert found.loc["own", "score_lost_low"] < 1 / 6 < found.loc["own", "score_lost_high"]
    assert found["score_lost"].drop("own").abs().max() < 0.02
    leading = selector.drivers_.groupby("block")["feature"].first()
    assert leading.str[-1].to_dict() == {"a": "2", "copy": "2", "own": "1"}
    assert list(selector.transform(X)) == selector.selected_

    axes = mklbench.SelectionDisplay.from_estimator(selector).ax_
    marked = [label.get_text() for label in axes.get_yticklabels() if "shared" in label.get_text()]
    assert marked in (["a (shared)"], ["copy (shared)"])
    legend = {text.get_text() for text in axes.get_legend().get_texts()}
    assert legend == {"p added", "p alone", "p = 0.05"}


def test_independent_views_share_nothing_though_one_needs_a_flexible_model():
    rng = np.random.default_rng(2)
    a, b = rng.normal(size=(160, 12)), rng.normal(size=(160, 4))
    y = 1.5 * np.sin(1.5 * a[:, 3]) + 2 * b[:, 0] * b[:, 1] + rng.normal(0, 0.3, 160)
    selector = MKLSelector(MKLRegressor("l1", n_lams=2), measure=True).fit({"a": a, "b": b}, y)
    assert selector.selected_ == ["a", "b"]
    assert list(selector.table_["shares_with"]) == ["", ""]


def test_rows_of_no_weight_are_left_out():
    X, y = table(90, 3)
    classes = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
    data, model_spec, _, _ = MKLClassifier(class_weight={0: 1, 1: 0, 2: 1}).pose(X, classes)
    assert np.array_equal(Blocks.of(data, model_spec).training.data.target, classes[classes != 1])

    weights = np.arange(90) % 3
    data, model_spec, _, _ = MKLRegressor().pose(X, y, sample_weight=weights)
    assert np.array_equal(Blocks.of(data, model_spec).training.data.target, y[weights > 0])


def test_effects_are_drawn_as_asked_for(monkeypatch):
    monkeypatch.setattr("mklbench.selection.curves.MOST_EFFECTS", 1)
    X, y = table(60, 2)
    model = MKLRegressor("l1", kernels="additive", lam=0.02).fit(X, y)
    for asked in (["x0", "x1"], ["x1", "x0"]):
        display = mklbench.EffectDisplay.from_estimator(model, X, y, features=asked)
        assert [axes.get_xlabel() for axes in display.axes_] == asked


def test_the_drivers_of_a_wide_sparse_group(monkeypatch):
    monkeypatch.setattr("mklbench.selection.drivers.MOST_TRIED", 5)
    rng = np.random.default_rng(0)
    x = rng.poisson(0.5, (100, 30)).astype(float)
    estimator = MKLRegressor(kernels="linear", groups={"g": range(25), "h": range(25, 30)})
    y = 3 * x[:, 17] + rng.normal(size=100)
    selector = MKLSelector(estimator, measure=True).fit(sparse.csr_array(x), y)
    assert selector.selected_ == ["g"] and selector.drivers_["feature"][0] == "x17"


def test_gram_matrices_are_selected_by_name():
    X, _ = table(60, 3)
    y = 2 * X["x0"] + np.random.default_rng(1).normal(size=60)
    grams = np.einsum("im,jm->ijm", X, X)
    selector = MKLSelector(MKLRegressor(kernels="precomputed")).fit(grams, y)
    assert list(selector.table_["selected"]) == [True, False, False]
    with pytest.raises(InputError, match="selected_"):
        selector.get_support()


def test_contributions_add_up_to_the_fit():
    X, y = table(90, 3)
    regressor = MKLRegressor(lam=0.3, kernels="additive").fit(X, y)
    parts = regressor.contributions(X)
    assert parts.sum(axis=1) + regressor.intercept_ == pytest.approx(regressor.predict(X))
    assert np.sqrt((parts**2).mean(axis=0)) == pytest.approx(regressor.norms_, abs=1e-3)
    model = MKLClassifier(lam=0.05, kernels="additive").fit(X, pd.qcut(y, 3, labels=False))
    total = model.contributions(X).sum(axis=2) + model.intercept_
    assert total == pytest.approx(model.decision_function(X))


def test_displays_draw_the_fitted_model():
    X, y = table(200, 3)
    model = MKLRegressor("l1", lam=0.02, kernels="additive").fit(X, y)
    (axes,) = mklbench.EffectDisplay.from_estimator(model, X, y, features=["x0"]).axes_
    x, f = axes.lines[0].get_data()
    grid = pd.DataFrame(dict.fromkeys(X, x))
    assert f == pytest.approx(model.contributions(grid)[:, 0])
    assert np.abs(f - 2 * (x - X["x0"].mean()))[10:30].max() < 0.3
    path = mklbench.PathDisplay.from_estimator(model, X, y).path
    at = path.lam.index(0.02)
    assert [norms[at] for norms in path.norms.values()] == pytest.approx(model.norms_, abs=0.02)
    selector = MKLSelector(rule="stability").fit(X, y)
    bars = mklbench.SelectionDisplay.from_estimator(selector).ax_.patches
    assert [bar.get_width() for bar in bars] == list(selector.table_["frequency"])
    with pytest.raises(InputError, match="x9"):
        mklbench.EffectDisplay.from_estimator(model, X, y, features=["x9"])


def test_scikit_learn_checks():
    check_estimator(MKLSelector(MKLRegressor(kernels="linear")), on_skip=None)


def test_scores_on_kernels_of_full_rank_match_the_estimators_own():
    x = np.random.default_rng(0).normal(size=(60, 5))
    y, estimator = 2 * x[:, 0] + x[:, 4], MKLRegressor(groups={"g": [0, 1], "h": [2, 3]})
    found = MKLSelector(estimator, measure=True).fit(x[:, :4], y).table_.set_index("name")
    alone = cross_val_predict(MKLRegressor(groups={"g": [0, 1]}), x[:, :2], y)
    assert found.loc["g", "score_alone"] == pytest.approx(r2_score(y, alone), abs=0.05)


def test_the_features_of_views_one_by_one_and_intervals_within_a_scores_limits():
    x = np.random.default_rng(0).normal(size=(60, 4))
    estimator = MKLClassifier("l1", kernels="each-feature", metric="accuracy")
    selector = MKLSelector(estimator, measure=True)
    y = (x[:, 1] > 0) ^ (np.arange(60) == 0)
    selector.fit({"a": pd.DataFrame(x[:, :2], columns=["u", "v"]), "b": x[:, 2:]}, y)
    assert selector.selected_ == ["a: v"] and len(selector.table_) == 4
    assert selector.table_["score_alone_high"][0] == 1 > selector.table_["score_alone"][0]
