"""The same work by version 0.1.0 and by this one, each with its own defaults, in CPU seconds."""

import json
import os
import pickle
import subprocess
import sys

import pandas as pd
import pytest
import real_sets
import timed_fit

PENALTIES = "l1,raskutti,mixed,lp,zhao-liu,elastic-net,meier,scad"
DATASETS = "additive,breast-cancer,diabetes"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def comparison(python, folder, datasets=DATASETS, *options):
    """The whole command, with its workers, MLflow and the report."""
    folder.mkdir()
    words = ["compare", "--penalties", PENALTIES, "--datasets", datasets, "--out", "out", *options]
    before = sum(os.times()[2:4])
    subprocess.run([python, "-m", "mklbench", *words], cwd=folder, check=True, capture_output=True)
    seconds = sum(os.times()[2:4]) - before
    rows = pd.read_csv(folder / "out" / "results.csv", index_col=["dataset", "penalty", "repeat"])
    return seconds, rows["accuracy"].fillna(rows["rmse"])


def paired(scores, old_scores):
    """Both versions draw the same splits from a seed. The standard error is over those, so it
    speaks of this table alone.
    """
    change = (scores - old_scores).unstack("penalty")
    return {
        "score": scores.mean(),
        "change": change.mean(axis=None),
        "standard_error": change.mean(axis=1).sem(),
        **change.mean(),
    }


@pytest.fixture(scope="module")
def compiled(released_python, tmp_path_factory):
    """So that compiling is in neither version's time."""
    for python in (sys.executable, released_python):
        folder = tmp_path_factory.mktemp("warm") / "study"
        comparison(python, folder, "breast-cancer,diabetes", "--repeats", "1")


@pytest.mark.usefixtures("compiled")
def test_the_releases_default_comparison(benchmark, record, released_python, tmp_path):
    ours, scores = benchmark.pedantic(comparison, (sys.executable, tmp_path / "new"))
    theirs, old_scores = comparison(released_python, tmp_path / "old")
    record(share=ours / theirs, ours=ours, released=theirs)
    for dataset in DATASETS.split(","):
        record(dataset=dataset, **paired(scores[dataset], old_scores[dataset]))


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("seed", ["0", "1"])
def test_its_regression_on_more_splits(benchmark, record, released_python, tmp_path, seed):
    """Five splits cannot tell the versions' errors apart."""
    study = "diabetes", "--repeats", "40", "--seed", seed
    ours, scores = benchmark.pedantic(comparison, (sys.executable, tmp_path / "new", *study))
    theirs, old_scores = comparison(released_python, tmp_path / "old", *study)
    record(share=ours / theirs, **paired(scores, old_scores))


@pytest.mark.parametrize("name", real_sets.SEEN_VIEWS + real_sets.UNSEEN_VIEWS)
def test_a_multi_view_fit(benchmark, record, released_python, real_data, tmp_path, name):
    x, y, groups = real_sets.views(real_data, name)
    (path := tmp_path / "data").write_bytes(
        pickle.dumps((x, y, groups, *next(real_sets.splits(y))))
    )

    def fit(python):
        words = [python, timed_fit.__file__, path]
        return json.loads(subprocess.check_output(words, env=os.environ | ONE_THREAD))

    (ours, score), (theirs, old) = benchmark.pedantic(fit, (sys.executable,)), fit(released_python)
    record(share=ours / theirs, ours=ours, released=theirs, accuracy=score, old_accuracy=old)
