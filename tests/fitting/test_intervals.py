"""Prediction intervals hold their level on new rows, for every kind of method."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import mklbench as mb
from mklbench.fitting.intervals import Forecasts, Intervals
from mklbench.tracking.client import mlflow


def coverage(ends, y):
    return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


def of_errors(errors, clusters=None, weights=None):
    """The intervals of a model that predicts 0."""
    samples = mb.Samples(np.empty((len(errors), 0)))
    rows = mb.Dataset(samples, mb.Schema(), errors, clusters=clusters, weights=weights)
    return Intervals.of([Forecasts(rows, np.zeros((len(errors), 1)))])


@pytest.mark.parametrize("n", [9, 19, 50, 3000])
def test_few_or_many_skewed_errors_hold_the_level(n):
    rng = np.random.default_rng(0)
    ends = np.vstack(
        [of_errors(rng.exponential(size=n) - 1).around(np.zeros(1), 0.9) for _ in range(400)]
    )
    chances = np.diff(1 - np.exp(-np.maximum(ends + 1, 0)))
    assert chances.mean() == pytest.approx(0.9, abs=0.015)


def test_rows_count_by_their_weights():
    errors = np.random.default_rng(0).normal(size=4000) * np.repeat([1, 100], 2000)
    ends = of_errors(errors, weights=np.repeat([1, 1e-6], 2000)).around(np.zeros(1), 0.9)
    assert ends[0] == pytest.approx([-1.645, 1.645], abs=0.1)


def test_a_level_that_the_rows_cannot_support_is_refused():
    errors = np.random.default_rng(0).normal(size=12)
    with pytest.raises(mb.InputError, match="needs 99 independent training rows"):
        of_errors(errors).around(np.zeros(1), 0.99)
    copied = np.arange(240) % 12
    with pytest.raises(mb.InputError, match=r"supports a level of 0\.9[0-6]"):
        of_errors(errors[copied], clusters=copied).around(np.zeros(1), 0.99)
    with pytest.raises(mb.InputError, match="between 0 and 1"):
        of_errors(errors).around(np.zeros(1), 90)


@pytest.mark.parametrize(
    "settings",
    [{}, {"lam": 0.01}, {"penalty": "evidence"}, {"penalty": "linear-l2"}],
    ids=["tuned", "fixed", "evidence", "scikit-learn"],
)
def test_intervals_widen_with_the_noise(settings):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, size=(5000, 1))
    y = x[:, 0] * (5 + rng.normal(size=5000))
    model = mb.MKLRegressor(kernels="linear", **settings).fit(x[:1000], y[:1000])
    ends = pickle.loads(pickle.dumps(model)).predict_interval(x[1000:])
    for half in x[1000:, 0] < 5, x[1000:, 0] > 5:
        assert coverage(ends[half], y[1000:][half]) == pytest.approx(0.9, abs=0.035)


def test_a_method_that_memorises_subjects_is_judged_on_new_ones():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(1000), 4)
    x = rng.normal(size=(1000, 3))[subjects] + 0.01 * rng.normal(size=(4000, 3))
    y = rng.normal(size=1000)[subjects] + 0.1 * rng.normal(size=4000)
    model = mb.MKLRegressor(KNeighborsRegressor(1)).fit(x[:800], y[:800], groups=subjects[:800])
    assert coverage(model.predict_interval(x[800:]), y[800:]) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("method", ["l1", "linear-l2"])
def test_the_command_and_the_served_model_give_the_same_intervals(method, cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1300, 2)), columns=["a", "y"]).eval("y = y + 2 * a")
    table[:300].to_csv("t.csv", index=False)
    table[300:].to_csv("new.csv", index=False)
    cli(f"fit --data t.csv --target y --kernels linear --penalty {method} --out m")
    cli("predict m --data new.csv --interval 0.8 --out p.csv")
    ends = pd.read_csv("p.csv")[["low", "high"]].to_numpy()
    assert coverage(ends, table["y"][300:]) == pytest.approx(0.8, abs=0.06)

    served, new = mlflow().pyfunc.load_model("m"), table[300:][["a"]]
    assert list(served.predict(new)) == ["prediction"]
    assert served.predict(new, {"interval": 0.8})[["low", "high"]].to_numpy() == pytest.approx(ends)
    assert "between 0 and 1" in cli("predict m --data new.csv --interval 90", status=1)


def test_the_intervals_of_counts_hold_at_every_exposure():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.normal(size=4300), "e": np.exp(rng.uniform(0, 7, 4300))})
    y = rng.poisson(0.1 * x["e"] * np.exp(0.7 * x["a"]))
    ends = mb.MKLRegressor("l1", exposure="e").fit(x[:300], y[:300]).predict_interval(x[300:])
    assert ends.min() == 0
    for rows in np.array_split(np.argsort(x["e"][300:].to_numpy()), 4):
        assert 0.83 < coverage(ends[rows], y[300:][rows]) < 0.97
