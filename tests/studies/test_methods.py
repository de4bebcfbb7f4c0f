"""Methods that are no penalties, and the predictions of all."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from support import records, runs, stored

import mklbench as mb
from mklbench.analysis.predictions import predictions


def test_a_forest_and_a_penalty_give_one_table_on_the_same_splits(folder, here):
    methods = [RandomForestClassifier(10), "l1"]
    quick = {"repeats": 2, "lam": 0.01, "kernels": "linear", "baselines": "none"}
    found = mb.compare(methods, "breast-cancer", out="o", **quick)
    assert found["penalty"].tolist() == ["RandomForestClassifier", "l1"] * 2
    assert found["accuracy"].min() > 0.9
    for column in ("gap", "n_selected", "lam", "lam_rule"):
        assert found[column].isna().tolist() == [True, False] * 2
    assert "RandomForestClassifier" in next(Path("o/figures").glob("*accuracy.svg")).read_text()
    logged = {run.info.run_name: run.data.metrics for run in runs()}
    assert logged["RandomForestClassifier | breast-cancer | 1"]["test/auc"] == found["auc"][2]

    predicted, data = pd.read_parquet("o/predictions.parquet"), load_breast_cancer()
    assert predicted["truth"].tolist() == data.target_names[data.target[predicted["row"]]].tolist()
    units = [unit for _, unit in predicted.groupby(["repeat", "penalty"], sort=False)]
    assert units[0]["row"].tolist() == units[1]["row"].tolist() != units[2]["row"].tolist()
    for unit, row in zip(units, found.itertuples(), strict=True):
        assert (unit["truth"] == unit["prediction"]).mean() == pytest.approx(row.accuracy)
        assert roc_auc_score(unit["truth"] == "benign", unit["score"]) == pytest.approx(row.auc)


def test_predictions_carry_ids_and_cover_tasks_of_both_kinds(tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(30, 2)), [f"S{i}" for i in range(30)], ["a", "b"])
    named = mb.make_dataset(x, x["a"])
    results = stored(tmp_path, penalties="l1", datasets=[named, "wine"], lam=0.1, kernels="linear")
    table = predictions(results)
    table.to_parquet(tmp_path / "both.parquet")
    own, wine = (part for _, part in table.groupby("dataset"))
    assert own["truth"].astype(float).tolist() == x.loc[own["row"], "a"].tolist()
    best = wine[["score_class_0", "score_class_1", "score_class_2"]].idxmax(axis=1)
    assert best.str.removeprefix("score_").tolist() == wine["prediction"].tolist()


def test_a_sparse_table_gives_the_results_of_its_dense_form():
    x = sparse.random_array((60, 8), density=0.4, rng=0).tocsr()
    methods = ["l1", RandomForestClassifier(5)]
    thin, dense = (
        records(
            datasets=[mb.make_dataset(table, x.toarray()[:, 0] > 0)], penalties=methods, lam=0.01
        )
        for table in (x, x.toarray())
    )
    for one, other in zip(thin, dense, strict=True):
        assert one.scores == pytest.approx(other.scores)
    assert thin[0].details.reliance.effects["x0"].x == dense[0].details.reliance.effects["x0"].x
