"""Wild values and gaps, in training and in prediction."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score
from support import stored

from mklbench import MKLClassifier, MKLRegressor, WildValueWarning, make_dataset
from mklbench.kernels.fences import fences

TRAIN, TEST = slice(150), slice(150, None)


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(450, 4))).add_prefix("x")
    return X, X.sum(axis=1) + 0.5 * rng.normal(size=450)


def wild(values):
    return np.asarray(values)[fences(np.c_[values]).are_wild(np.asarray(values, float))]


def test_codes_and_slips_are_wild_and_long_tails_and_doses_are_not():
    rng = np.random.default_rng(0)
    assert list(wild([-999] * 30 + [*rng.normal(size=70), np.nan, 9999])) == [-999] * 30 + [9999]
    assert list(wild([0, 1] * 20 + [998, 999, 5000])) == [998, 999, 5000]
    assert list(wild([*range(18, 90), *[-99] * 5])) == [-99] * 5
    assert not len(wild([*rng.normal(3, 1, 80), *rng.normal(200, 30, 20)]))
    assert not len(wild([*[0] * 30, *rng.normal(500, 5, 70)]))
    for values in ([0, 1, 10, 100, 1000] * 9, [0, 9999] * 25, [5] * 20, [0] * 50 + [0.001, 0.9]):
        assert not len(wild(values))
    tails = rng.lognormal(0, 1.5, (300, 200))
    assert fences(tails).are_wild(tails).any(axis=0).mean() < 0.02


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
    y[[6, 9, 12]] = 9999, -99, 1234
    with pytest.warns(WildValueWarning, match="target is 9999 in row 7.*left out"):
        assert MKLRegressor().fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > 0.9
    X.loc[2, "x3"] = -999
    data = make_dataset(X[TRAIN], y[TRAIN])
    results = stored(tmp_path, datasets=[data], penalties="l1", lam=0.02, repeats=3)
    (info,) = results.datasets.values()
    assert results.rows["r2"].min() > 0.85
    assert "9999 in row 7" in info.notes[0] and "'x3' is -999 in row 3" in info.notes[1]


@pytest.mark.parametrize("every", [25, 60])
@pytest.mark.filterwarnings("ignore:.*fitted as it is")
def test_rare_far_targets_that_a_feature_explains_are_kept(every):
    X, y = table()
    X["closed"] = np.arange(450) % every == 0
    y = (y + 1000).mask(X["closed"], 0)
    assert MKLRegressor().fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > 0.99


def test_a_trend_in_a_date_covariate_goes_on_and_a_date_that_is_a_code_is_named():
    X, y = table()
    X["day"] = pd.date_range("2020-01-01", periods=450)
    model = MKLRegressor(lam=0.02, covariates="day").fit(X[TRAIN], (y + X.index / 20)[TRAIN])
    later = pd.DataFrame(0, range(2), X.columns).assign(day=X["day"][0])
    later["day"] += pd.to_timedelta([600, 4000], "D")
    assert model.predict(later) == pytest.approx([30, 200], rel=0.1)
    with pytest.warns(WildValueWarning, match="1900-01-01 in row 1.*2020-01-01 to 2020-05-29"):
        model.predict(later.assign(day=pd.Timestamp("1900-01-01")))


def test_a_wild_cell_in_a_view_of_proportions_is_a_gap():
    shares = np.random.default_rng(0).dirichlet(np.full(8, 2), 100)
    model = MKLRegressor("lp", lam=0.01).fit({"v": shares}, np.sqrt(shares[:, 0]))
    new = np.tile(shares[0], (3, 1))
    new[:, 0] = np.nan, -999, 999
    with pytest.warns(WildValueWarning):
        assert np.ptp(model.predict({"v": new})) < 1e-12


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
