"""Survival and several targets from end to end. No default was chosen on these tables or seeds.

MKLBENCH_SURVIVAL_SPLITS limits the published splits that are taken of each table.
"""

import os
import time

import numpy as np
import pandas as pd
import pytest
from censored import COUNT_SETTINGS, SETTINGS, censored, counted, selections, structured
from scipy.stats import poisson, sem
from support import rows

from mklbench import MKLRegressor, MKLSurvival

pytestmark = [pytest.mark.benchmark(timer=time.process_time), pytest.mark.filterwarnings("ignore")]

FIRST_SEED = 1000
METHODS = ("mixed", "linear-cox")


def published_splits(folder, name):
    """Yield the training rows and the test rows of each split, from 0."""
    listed = pd.read_csv(folder / "splits" / f"{name}.csv.gz")
    most = int(os.environ.get("MKLBENCH_SURVIVAL_SPLITS", listed["iteration"].max()))
    for _, split in listed[listed["iteration"] <= most].groupby("iteration"):
        yield [split["row_id"][split["set"] == side].to_numpy() - 1 for side in ("train", "test")]


def table_scores(folder, name):
    table = pd.read_csv(folder / "tables" / f"{name}.csv")
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude=["number", "bool"]), "category"))
    X, y = table.drop(columns=["time", "status"]), structured(table["status"], table["time"])
    for train, test in published_splits(folder, name):
        for method in METHODS:
            model = MKLSurvival(method).fit(X.iloc[train], y[train])
            yield name, method, model.score(X.iloc[test], y[test]), model.status_


def test_the_twenty_tables(benchmark, record, real_data):
    folder = real_data / "survival"
    published = pd.read_csv(folder / "published_c.csv", index_col=0)
    found = benchmark.pedantic(
        lambda: [score for name in published.index for score in table_scores(folder, name)]
    )
    scores = pd.DataFrame(found, columns=["table", "method", "c", "status"])
    means = scores.pivot_table("c", "table", "method").assign(published_cox=published["CPH"])
    for name, of_table in means.iterrows():
        record(table=name, **of_table)
    record(splits=len(scores) // len(METHODS), **means.mean().map("{:.4f}".format))
    assert (scores["status"] == "ok").all()
    assert means["linear-cox"].mean() == pytest.approx(published["CPH"].mean(), abs=0.002)
    assert means["mixed"].mean() >= 0.655


def test_the_design_against_linear_cox_and_a_forest(benchmark, record):
    ensemble = pytest.importorskip("sksurv.ensemble")
    forests = {
        f"forest {leaf}": ensemble.RandomSurvivalForest(200, min_samples_leaf=leaf)
        for leaf in (3, 15)
    }
    found = benchmark.pedantic(
        lambda: rows(
            penalties={method: method for method in METHODS} | forests,
            datasets="sparse-hazard",
            repeats=10,
            test_rows=1000,
        )
    )
    for score in ("c_index", "integrated_brier"):
        record(score=score, **found.groupby("penalty")[score].mean())
    record(support_f1=found["support_f1"].mean())
    by_repeat = found.pivot_table("c_index", "repeat", "penalty")
    for rival in by_repeat.columns.drop("mixed"):
        leads = by_repeat["mixed"] - by_repeat[rival]
        assert leads.mean() > max(4 * sem(leads), 0.02)


def tally(benchmark, record, make, setting, count=200):
    tables = (make(setting, FIRST_SEED + k) for k in range(count))
    false, true = np.sum(benchmark.pedantic(lambda: [selections(*t) for t in tables]), axis=0)
    record(tables=count, false=false / count, bound=0.05, true=true / count)
    assert false <= poisson.isf(0.01, 0.05 * count)


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_bound_on_censored_times(benchmark, record, setting):
    tally(benchmark, record, censored, setting)


@pytest.mark.parametrize("setting", COUNT_SETTINGS)
def test_the_bound_on_counts(benchmark, record, setting):
    tally(benchmark, record, counted, setting)


def test_gene_families_beside_age_and_sex(benchmark, record, real_data, cli, here):
    folder = real_data / "survival"
    words = (
        "select --target survival_months --event censorship=0 --covariates age,is_female "
        "--drop site,oncotree_code,train --out bladder"
    )
    files = "--data", folder / "tcga_blca_all_clean.csv.zip", "--groups", folder / "signatures.csv"
    screen = " ".join(benchmark.pedantic(lambda: cli(words, *files)).split())
    blocks = pd.read_csv("bladder/selection.csv")
    record(selected=list(blocks["name"][blocks["selected"]]))
    assert "same 'case_id' stay together (373 groups)" in screen
    assert set(blocks["name"]) == set(pd.read_csv(folder / "signatures.csv"))


@pytest.mark.parametrize("gaps", [0.0, 0.1])
def test_a_hundred_targets_against_one(benchmark, record, gaps):
    rng = np.random.default_rng(FIRST_SEED)
    X = {f"view {k}": rng.normal(size=(500, 10)) for k in range(4)}
    signal = np.hstack([X["view 0"], np.sin(2 * X["view 1"])]) @ rng.normal(size=(20, 100))
    Y = signal / signal.std(axis=0) + rng.normal(size=signal.shape)
    with_gaps = np.where(rng.random(Y.shape) < gaps, np.nan, Y)

    def seconds(y):
        began = time.process_time()
        assert MKLRegressor().fit(X, y).status_ == "ok"
        return time.process_time() - began

    MKLRegressor(lam=1).fit(X, Y[:, :2])  # loads the compiled code
    one = np.median([seconds(Y[:, k]) for k in range(3)])
    hundred = benchmark.pedantic(lambda: seconds(with_gaps))
    record(one=one, hundred=hundred, ratio=hundred / one)
