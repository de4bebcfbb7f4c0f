"""Wild values and gaps, in training and in prediction."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score
from support import stored

from mklbench import MKLClassifier, MKLRegressor, WildValueWarning, make_dataset
from mklbench.kernels.fences import beyond, fences

TRAIN, TEST = slice(150), slice(150, None)


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(450, 4))).add_prefix("x")
    return X, X.sum(axis=1) + 0.5 * rng.normal(size=450)


def wild(values):
    return np.asarray(values)[beyond(np.asarray(values, float), fences(np.c_[values]).outer)]


def test_codes_and_slips_are_wild_and_long_tails_and_doses_are_not():
    rng = np.random.default_rng(0)
    assert list(wild([-999] * 30 + [*rng.normal(size=70), np.nan, 9999])) == [-999] * 30 + [9999]
    assert list(wild([0, 1] * 20 + [99])) == [99]
    for values in ([0, 1, 10, 100, 1000] * 9, [0, 9999] * 25, [5] * 20, [0] * 50 + [0.001, 0.9]):
        assert not len(wild(values))
    tails = rng.lognormal(0, 1.5, (300, 200))
    assert beyond(tails, fences(tails).outer).any(axis=0).mean() < 0.02


def test_fences_do_not_depend_on_storage_order_or_units():
    rng = np.random.default_rng(0)
    x = rng.standard_cauchy((40, 30)) * (rng.random((40, 30)) < np.linspace(0, 1, 30))
    x[rng.random(x.shape) < 0.05] = np.nan
    wanted = np.array(fences(x))
    assert np.array_equal(fences(sparse.csr_array(x[::-1])), wanted)
    assert np.allclose(np.array(fences(-3 * x))[:, ::-1], -3 * wanted)


@pytest.mark.parametrize("as_view", [False, True])
def test_a_wild_cell_in_training_costs_next_to_nothing_and_is_named(as_view):
    X, y = table()
    form = (lambda rows: {"v": rows}) if as_view else (lambda rows: rows)
    clean = MKLRegressor().fit(form(X[TRAIN]), y[TRAIN])
    X.loc[6, "x1"] = 9999
    with pytest.warns(WildValueWarning, match=r"x1' is 9999 in row 7"):
        dirty = MKLRegressor().fit(form(X[TRAIN]), y[TRAIN])
    assert list(dirty.kernel_names_) == list(clean.kernel_names_)
    assert dirty.score(form(X[TEST]), y[TEST]) > clean.score(form(X[TEST]), y[TEST]) - 0.01


@pytest.mark.parametrize("covariates", [None, "x1"])
def test_a_wild_cell_in_a_new_row_is_predicted_as_a_gap_and_is_named(covariates):
    X, y = table()
    model = MKLRegressor(lam=0.02, covariates=covariates).fit(X[TRAIN], y[TRAIN])
    with pytest.warns(WildValueWarning, match=r"'x1' is -999 in row 1"):
        found = model.predict(X[TEST].assign(x1=-999))
    assert found == pytest.approx(model.predict(X[TEST].assign(x1=np.nan)))


def test_a_linear_kernel_of_raw_values_still_extrapolates():
    X, _ = table()
    model = MKLRegressor("l1", lam=1e-6, kernels="linear").fit(X, 2 * X["x0"])
    assert model.predict(X[:1].assign(x0=1000)) == pytest.approx([2000], rel=1e-3)


def test_a_slip_in_the_target_is_left_out_and_named(tmp_path):
    X, y = table()
    y[6] = 9999
    with pytest.warns(WildValueWarning, match="target is 9999 in row 7.*left out"):
        assert MKLRegressor().fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > 0.9
    X.loc[2, "x3"] = -999
    data = make_dataset(X[TRAIN], y[TRAIN])
    results = stored(tmp_path, datasets=[data], penalties="l1", lam=0.02, repeats=3)
    (info,) = results.datasets.values()
    assert results.rows["r2"].min() > 0.85
    assert "9999 in row 7" in info.notes[0] and "'x3' is -999 in row 3" in info.notes[1]


def test_rare_large_targets_that_a_feature_explains_are_kept():
    X, y = table()
    X["storm"] = np.arange(450) % 30 == 0
    y += 1000 * X["storm"]
    with pytest.warns(WildValueWarning, match="fitted as it is"):
        assert MKLRegressor().fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > 0.99


@pytest.mark.parametrize("form", ["table", "view", "covariate"])
def test_a_gap_can_be_the_signal(form):
    X, y = table()
    gone = np.random.default_rng(1).random(450) < 0.3
    y += 4 * gone - X["x1"]
    X.loc[gone, "x1"] = np.nan
    rows = (lambda part: {"v": X[part]}) if form == "view" else X.__getitem__
    model = MKLRegressor(covariates="x1" if form == "covariate" else None)
    assert (
        model.fit(rows(TRAIN), y[TRAIN]).score(rows(TEST), y[TEST]) > 0.9
    )  # 0.96 with it, 0.45 without


def test_an_absent_view_is_no_gap_and_does_not_leak_the_class():
    X, _ = table()
    y = pd.Series(np.arange(450) % 2)
    assay = X[["x0", "x1"]].mask(X[["x0", "x1"]] > 1.5)
    assay[y == 0] = np.nan
    both = pd.concat({"assay": assay, "other": X[["x2", "x3"]]}, axis=1)
    model = MKLClassifier(lam=0.01, covariates="assay: x0").fit(both[TRAIN], y[TRAIN])
    complete = assay[TEST].notna().all(axis=1) | (y[TEST] == 0)
    scores = model.decision_function(both[TEST])[complete]
    assert roc_auc_score(y[TEST][complete], scores) < 0.62
