"""The comparison is fair, and nothing about the test rows reaches a fit."""

from dataclasses import replace

import numpy as np
import pytest
from support import records, rows

from mklbench import Column, Dataset, Samples, Schema, make_dataset
from mklbench.data import splits
from mklbench.extension.registry import registry
from mklbench.fitting.tuning import tuner as tuning
from mklbench.harness.planning.study import Study
from mklbench.studies import kind

MAIN = "l1,raskutti,mixed,lp,zhao-liu"


def table(x, y, classes=("a", "b"), views="", **more):
    names = views or [""] * x.shape[1]
    schema = Schema(tuple(Column(f"x{j}", view=view) for j, view in enumerate(names)))
    return Dataset(Samples(x), schema, y, classes, **more)


def test_random_labels_give_chance_accuracy_with_far_more_features_than_rows():
    accuracies = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        data = table(rng.normal(size=(60, 600)), rng.permutation(60) % 2)
        accuracies.append(
            rows(
                datasets=[data], penalties="l1,mixed:gamma=0.05,zhao-liu:n_basis=3", test_size=0.5
            )["accuracy"]
        )
    # 120 test rows give a standard error of 0.046.
    assert np.mean(accuracies, axis=0) == pytest.approx([0.5] * 3, abs=0.12)


def test_test_rows_change_no_fit():
    rng = np.random.default_rng(0)
    x, is_test = rng.normal(size=(70, 3)), np.arange(70) >= 50
    y = x[:, 0] + rng.normal(size=70)
    x[::7, 1] = np.nan
    wild = table(
        np.where(is_test[:, None], 100 * x + 9, x), np.where(is_test, -y, y), (), is_test=is_test
    )
    usual, other = (
        rows(datasets=[d], penalties=MAIN) for d in (table(x, y, (), is_test=is_test), wild)
    )
    tuned_fit = ["lam", "parameters", "objective", "n_selected"]
    assert usual[tuned_fit].equals(other[tuned_fit])
    assert (usual["rmse"] < other["rmse"]).all()


def test_every_penalty_gets_the_same_folds_and_factors(monkeypatch):
    seen, tune = {}, tuning.tune

    def watched(training, folds, penalty, fitter):
        result = tune(training, folds, penalty, fitter)
        seen[penalty.name] = folds, training.space(result.penalty)
        return result

    monkeypatch.setattr("mklbench.fitting.methods.tuned_penalty.tune", watched)
    rows(datasets="additive:n=60:M=5", penalties=MAIN)
    folds, spaces = zip(*seen.values())
    assert all(other is folds[0] for other in folds)
    assert all(other is spaces[0] for other in spaces[:4])


def test_the_default_protocol():
    plan = kind.plan(Study())
    assert list(plan.cases) == [
        "sparse",
        "dense",
        "diabetes:decoys=150",
        "rate-classes",
        "rate-regression",
    ]
    assert set(plan.study_methods) == {
        *MAIN.split(","),
        *("elastic-net", "meier", "scad", "mcp", "adaptive", "alignf", "easymkl"),
        *("slope", "sparse-group", "latent-group", "uniform", "gaussian"),
    }
    assert (plan.study.folds, plan.study.n_lams) == (3, 8)
    assert list(plan.study.dataset_repeats.values())[:3] == [20, 20, 10]


def test_the_loose_tuning_tolerance_makes_the_same_choices():
    loose, tight = (
        rows(
            datasets="additive:n=100:M=8,additive-regression:n=80:M=8",
            penalties=MAIN,
            tuning_tol=tol,
        )
        for tol in (Study().tuning_tol, 1e-6)
    )
    assert loose[["lam", "parameters"]].equals(tight[["lam", "parameters"]])


@pytest.mark.parametrize("loss", registry().names("losses"))
def test_every_loss_works_with_every_method(loss):
    designs = {"classification": "additive", "survival": "sparse-hazard"}
    design = designs.get(registry().create("losses", loss).task, "additive-regression")
    dataset = f"{design}:n=50:M=4"
    if loss == "poisson":  # which takes no negative target
        rng = np.random.default_rng(0)
        x = rng.normal(size=(70, 4))
        dataset = make_dataset(x, rng.poisson(np.exp(1 + x[:, 0] / 2)).astype(float))
    found = rows(
        datasets=dataset,
        baselines="uniform,best-single,gaussian,linear-l1",
        loss=loss,
        n_lams=3,
        folds=2,
        test_rows=100,
    )
    assert len(found) == len(registry().names("penalties"))
    assert set(found["status"]) == {"ok", "stationary"}
    assert found["gap"].max() <= 1e-6


def test_splits_keep_classes_in_proportion_and_clusters_whole():
    data = table(np.zeros((100, 1)), (np.arange(100) < 20).astype(int))
    assert data.target[splits.holdout(data, 0.3, 0)[1]].sum() == 6
    clustered = replace(data, clusters=np.arange(100) % 20)
    for train, test in [
        splits.holdout(clustered, 0.3, 0),
        splits.leave_out(clustered, 3),
        *splits.folds(clustered, 3, 0),
    ]:
        assert sorted([*train, *test]) == list(range(100))
        assert not set(clustered.clusters[train]) & set(clustered.clusters[test])


def test_leave_one_out_reports_only_scores_that_one_row_defines():
    x = np.random.default_rng(0).normal(size=(12, 2))
    found = rows(datasets=[table(x, x[:, 0], ())], penalties="l1", split="loo", lam=0.1)
    assert found["n_test"].tolist() == [1] * 12
    assert "mse" in found
    assert "rmse" not in found


def test_a_view_of_noise_ranks_last_though_its_narrow_kernel_memorises():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 42))
    data = table(x, x[:, 0] + 1.5 * rng.normal(size=120), (), views=["signal"] * 2 + ["noise"] * 40)
    views = records(datasets=[data], penalties="lp:p=2", lam=0.01)[0].details.reliance.views
    assert views["signal"].norm > views["noise"].norm
    assert views["signal"].score_lost > max(views["noise"].score_lost, 0)
