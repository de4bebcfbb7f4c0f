"""Survival, exposure and several targets, through the estimators and the commands."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from censored import censored, counted, selections, structured
from sklearn.linear_model import MultiTaskLasso, PoissonRegressor
from sklearn.model_selection import StratifiedKFold, cross_val_score
from support import records, runs

from mklbench import (
    InputError,
    MKLClassifier,
    MKLRegressor,
    MKLSelector,
    MKLSurvival,
    SeparationWarning,
    UnsupportedError,
    WildValueWarning,
)
from mklbench.tracking.client import mlflow

N = 120
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(N, 3)), columns=["dose", "age", "other"])
ENDS, FOLLOWED = RNG.exponential(np.exp(-X["dose"] - X["age"] / 2)), RNG.exponential(3, N)
SURVIVAL = structured(ENDS < FOLLOWED, np.minimum(ENDS, FOLLOWED).round(1) + 0.1)
YEARS = RNG.lognormal(0, 1.5, N)
COUNTS = RNG.poisson(YEARS * np.exp(X["dose"]))
SEVERAL = X[["dose", "age"]].to_numpy() @ RNG.normal(size=(2, 3)) + RNG.normal(size=(N, 3)) / 2
GAPPED = np.where(np.arange(N)[:, None] % 7 == [0, 1, 2], np.nan, SEVERAL)
PLAIN = {"kernels": "linear", "normalize": False, "tol": 1e-10}


@pytest.mark.parametrize(
    ("model", "alpha"),
    [
        (MKLSurvival("linear-cox"), 0),
        (MKLSurvival("uniform", lam=0.05, **PLAIN), 2 * N * 0.05),
    ],
)
def test_linear_models_and_their_curves_are_scikit_survivals(model, alpha):
    linear_model = pytest.importorskip("sksurv.linear_model")
    x = (X - X.mean()) / X.std(ddof=0)
    wanted = linear_model.CoxPHSurvivalAnalysis(alpha).fit(x, SURVIVAL)
    model.fit(x, SURVIVAL)
    np.testing.assert_allclose(model.predict(x), wanted.predict(x), atol=1e-4)
    times = [0.1, 0.55, 2.0]
    curves = [curve(times) for curve in wanted.predict_survival_function(x)]
    np.testing.assert_allclose(model.predict_survival_function(x, times), curves, atol=1e-4)
    assert model.score(x, SURVIVAL) == pytest.approx(wanted.score(x, SURVIVAL), abs=1e-3)


def test_weights_of_survival_are_copies():
    copies = np.arange(N) % 3
    rows = np.repeat(np.arange(N), copies)
    weighted = MKLSurvival("linear-cox").fit(X, SURVIVAL, sample_weight=copies)
    repeated = MKLSurvival("linear-cox").fit(X.iloc[rows], SURVIVAL[rows])
    np.testing.assert_allclose(
        weighted.predict_survival_function(X, [1]), repeated.predict_survival_function(X, [1])
    )


def test_survival_is_tuned_free_of_the_units_of_time_and_inside_scikit_learn():
    model = MKLSurvival("l1", folds=StratifiedKFold(3))
    in_years = model.fit(X, SURVIVAL).predict(X)
    in_days = structured(SURVIVAL["event"], 365 * SURVIVAL["time"])
    np.testing.assert_allclose(model.fit(X, in_days).predict(X), in_years)
    assert cross_val_score(model, X, SURVIVAL, cv=2).min() > 0.65


def test_a_covariates_level_without_events_keeps_a_finite_hazard():
    rare = ~SURVIVAL["event"] & (np.arange(N) < 30)
    x = X.assign(stage=np.where(rare, "I", "II"))
    with pytest.warns(SeparationWarning, match="'I' decides that there is no event"):
        model = MKLSurvival("l1", lam=0.02, covariates=["stage"]).fit(x, SURVIVAL)
    change = model.predict(x.assign(stage="I")) - model.predict(x.assign(stage="II"))
    assert model.status_ == "ok" and (change > -5).all() and (change < 0).all()


def test_an_exposure_is_a_poisson_regression_of_the_rates():
    x = (X - X.mean()) / X.std(ddof=0)
    exposed = x.assign(years=YEARS)
    model = MKLRegressor("uniform", lam=0.1, exposure="years", **PLAIN).fit(exposed, COUNTS)
    wanted = PoissonRegressor(alpha=2 * 0.1 / YEARS.mean(), tol=1e-10)
    wanted.fit(x, COUNTS / YEARS, sample_weight=YEARS)
    np.testing.assert_allclose(model.predict(exposed), YEARS * wanted.predict(x), rtol=1e-4)
    assert list(model.kernel_names_) == list(X)


def test_tuning_with_an_exposure_predicts_in_proportion_to_it():
    model = MKLRegressor("l1", exposure="years").fit(X.assign(years=YEARS), COUNTS)
    rates = model.predict(X.assign(years=1))
    np.testing.assert_allclose(model.predict(X.assign(years=1e6)), 1e6 * rates)
    assert np.mean(np.abs(np.log(rates) - X["dose"])) < 0.2
    low, high = model.predict_interval(X.assign(years=YEARS)).T
    assert np.mean((low <= COUNTS) & (high >= COUNTS)) > 0.8


def test_several_targets_at_a_given_lam_are_the_multi_task_lasso():
    x, y = (X - X.mean()) / X.std(ddof=0), SEVERAL * [1, 3, 0.5]
    model = MKLRegressor("l1", lam=0.8, **PLAIN).fit(x, y)
    wanted = MultiTaskLasso(0.4, tol=1e-12).fit(x, y)
    np.testing.assert_allclose(model.predict(x), wanted.predict(x), atol=1e-4)
    assert model.support_.tolist() == wanted.coef_.any(axis=0).tolist() == [True, True, False]
    assert model.score(x, y) == pytest.approx(wanted.score(x, y), abs=1e-4)


def test_tuned_targets_with_gaps_do_not_depend_on_their_units():
    units = np.array([1, 1e4, 1e-3])
    plain, scaled = (MKLRegressor().fit(X, y) for y in (GAPPED, GAPPED * units))
    np.testing.assert_allclose(scaled.predict(X) / units, plain.predict(X), atol=1e-3)
    assert plain.score(X, SEVERAL) > 0.5
    parts = scaled.contributions(X).sum(axis=2) + scaled.intercept_
    np.testing.assert_allclose(parts, scaled.predict(X))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (MKLRegressor(), SURVIVAL, "use MKLSurvival"),
        (MKLClassifier(), SURVIVAL, "use MKLSurvival"),
        (MKLSurvival(), ENDS, "structured array"),
        (MKLSurvival("evidence"), SURVIVAL, "cannot take the cox loss"),
        (MKLSurvival("average"), SURVIVAL, "cannot take the cox loss"),
        (MKLSurvival("forest"), SURVIVAL, "the task is survival"),
        (MKLSurvival(loss="squared"), SURVIVAL, "is for regression"),
        (MKLSurvival(metric="integrated_brier"), SURVIVAL, "cannot be tuned for"),
        (MKLRegressor("linear-cox"), ENDS, "is for survival"),
        (MKLRegressor(loss="huber"), SEVERAL, "cannot share"),
        (MKLRegressor("adaptive"), SEVERAL, "cannot share"),
        (MKLRegressor("slope"), SEVERAL, "share their kernels only"),
        (MKLRegressor("average"), SEVERAL, "one target at a time"),
        (MKLRegressor("forest"), GAPPED, "some rows lack a target"),
        (MKLSelector(), SEVERAL, "one target at a time"),
        (MKLRegressor(exposure="years", loss="squared"), COUNTS, "an exposure needs a loss"),
        (MKLRegressor("l1@huber", exposure="years"), COUNTS, "an exposure needs a loss"),
    ],
)
def test_what_does_not_suit_an_outcome_says_so(model, y, message):
    with pytest.raises((InputError, UnsupportedError), match=message):
        model.fit(X.assign(years=YEARS), y)


def test_codes_among_several_targets_are_gaps_and_columns_are_scored_by_name():
    gapped = pd.DataFrame(SEVERAL, columns=list("uvw"))
    gapped.iloc[:5, 0] = gapped.iloc[9] = np.nan
    coded = gapped.copy()
    coded.iloc[:5, 0] = -999
    with pytest.warns(WildValueWarning, match="'u' is -999.*count as missing"):
        model = MKLRegressor("l1").fit(X, coded)
    np.testing.assert_allclose(model.predict(X), MKLRegressor("l1").fit(X, gapped).predict(X))
    assert model.score(X, gapped[list("wuv")]) == model.score(X, gapped) > 0.5


def test_text_and_learnt_kernels_take_the_new_targets():
    words = X.assign(note=np.where(X["dose"] > 0, "high fever and cough", "mild cough"))
    words = words.drop(columns="dose")
    survival = MKLSurvival("l1", text=["note"], kernels="learnt").fit(words, SURVIVAL)
    assert survival.score(words, SURVIVAL) > 0.68
    assert MKLRegressor("l1", kernels="learnt").fit(X, GAPPED).score(X, SEVERAL) > 0.5


def test_select_finds_the_hazard_and_not_the_view_that_sets_the_follow_up():
    assert [selections(*censored("a true view", seed)) for seed in range(3)] == [(0, 1)] * 3
    assert selections(*counted("a true view", 0)) == (0, 1)


@pytest.fixture
def table(folder):
    outcomes = {"months": SURVIVAL["time"], "status": SURVIVAL["event"]}
    X.assign(**outcomes).to_csv("survival.csv", index=False)
    X.assign(years=YEARS, cases=COUNTS).to_csv("counts.csv", index=False)
    X.assign(**dict(zip("uvw", GAPPED.T))).to_csv("several.csv", index=False)


def test_survival_from_files_to_reports_and_mlflow(cli, here, table, folder):
    data = "--data survival.csv --target months --event status --covariates age"
    cli(f"compare {data} --penalties l1 --repeats 2 --decoys 3 --out compared")
    results = pd.read_csv("compared/results.csv").groupby("penalty").mean(numeric_only=True)
    assert {"covariates", "uniform", "linear-cox"} < set(results.index)
    gain = results.loc["l1"] - results.loc["covariates"]
    assert gain["c_index"] > 0.05 and gain["integrated_brier"] < 0 and gain["test_loss"] < 0
    assert any("test/c_index" in run.data.metrics for run in runs())
    assert {"truth", "event"} < set(pd.read_parquet("compared/predictions.parquet"))
    screen = " ".join(cli(f"select {data} --out found").split())
    assert "Selected 1 of 2: dose." in screen and "dose adds to age" in screen
    for study in "compared", "found":
        assert list((folder / study / "figures").glob("*-survival.*"))


def predicted(cli, words):
    text = cli(f"predict model {words}")
    return pd.read_csv(io.StringIO(text[text.index("id,") :])).drop(columns="id")


def test_a_saved_survival_model_gives_curves_by_command_and_by_request(cli, table):
    screen = cli(
        "fit --data survival.csv --target months --event status --covariates age --out model"
    )
    assert "C index" in screen and "IBS" in screen and "changes in the log hazard" in screen
    found = predicted(cli, "--data survival.csv --times 0,1")
    assert list(found) == ["prediction", "survival at 0", "survival at 1"]
    assert (found["survival at 0"] == 1).all()
    # Under proportional hazards, one number ties each row's survival to its risk.
    baseline = -np.log(found["survival at 1"]) / np.exp(found["prediction"])
    np.testing.assert_allclose(baseline, baseline[0], rtol=1e-6)
    served = mlflow().pyfunc.load_model("model")
    pd.testing.assert_frame_equal(served.predict(X, params={"times": [0.0, 1.0]}), found)
    assert list(served.predict(X)) == ["prediction"]
    refusal = cli("predict model --data survival.csv --interval 0.9", status=1)
    assert "intervals are for regression" in refusal


def test_a_saved_model_of_counts_reads_the_new_rows_exposure(cli, table):
    cli("fit --data counts.csv --target cases --exposure years --penalty l1 --out model")
    X.assign(years=1).to_csv("new.csv", index=False)
    rates, counts = (predicted(cli, f"--data {name}.csv") for name in ("new", "counts"))
    np.testing.assert_allclose(counts["prediction"], YEARS * rates["prediction"])


def test_several_targets_are_scored_each_and_as_a_mean(cli, here, table):
    data = "--data several.csv --target u --target v --target w"
    cli(f"compare {data} --penalties l1 --baselines uniform --repeats 2 --out compared")
    each, means = pd.read_csv("compared/targets.csv"), pd.read_csv("compared/results.csv")
    assert set(each["target"]) == set("uvw")
    assert pd.read_csv(next(Path("compared").rglob("*-targets.csv"))).notna().all(axis=None)
    by_unit = [
        table.groupby(["penalty", "repeat"])[["r2", "pearson"]].mean() for table in (each, means)
    ]
    pd.testing.assert_frame_equal(*by_unit)
    assert "means over the targets" in cli(f"fit {data} --penalty l1 --out model")
    found = predicted(cli, "--data several.csv")
    assert list(found) == ["prediction u", "prediction v", "prediction w"]
    assert np.mean((found.to_numpy() - SEVERAL) ** 2) < 0.3


def test_the_designs_true_kernels_are_found_and_its_error_falls_with_more_rows():
    small, large = records(
        kind="rates",
        penalties="l1",
        datasets="sparse-hazard:M=6:sparsity=2",
        sizes=(60, 400),
        lam_rule="holdout",
        test_rows=500,
    )
    assert large.measured.recovery.support_ap == 1
    assert 0 < large.measured.excess.l2_error < small.measured.excess.l2_error / 2
