"""What tuning costs with the default settings, in CPU seconds."""

import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import real_sets

from mklbench import MKLClassifier

PENALTIES = "l1,raskutti,mixed,lp,zhao-liu,elastic-net,meier,scad"


def comparison(folder, *options):
    """The seconds of the whole command, with its workers, MLflow and the report, and its rows."""
    folder.mkdir()
    words = ["compare", "--penalties", PENALTIES, "--out", "out", *options]
    before = os.times()
    subprocess.run(
        [sys.executable, "-m", "mklbench", *words], cwd=folder, check=True, capture_output=True
    )
    after = os.times()
    seconds = (after.children_user - before.children_user) + (
        after.children_system - before.children_system
    )
    return seconds, pd.read_csv(folder / "out" / "results.csv")


def test_a_comparison(benchmark, record, tmp_path):
    comparison(tmp_path / "compiling", "--datasets", "breast-cancer,diabetes", "--repeats", "1")
    datasets = "--datasets", "additive,breast-cancer,diabetes", "--repeats", "5"
    seconds, rows = benchmark.pedantic(comparison, (tmp_path / "timed", *datasets))
    assert len(rows) == 3 * 10 * 5  # datasets, methods with the two baselines, and repeats
    assert rows["status"].isin(["ok", "stationary"]).all()
    record(seconds=seconds)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("name", real_sets.SEEN_VIEWS + real_sets.UNSEEN_VIEWS)
def test_a_multi_view_fit(benchmark, record, real_data, name):
    x, y, groups = real_sets.views(real_data, name)
    train, test = next(real_sets.splits(y))
    noise = np.random.default_rng(0).random((150, 4))
    MKLClassifier().fit(noise, noise[:, 0] > noise[:, 1])  # loads the compiled code
    model = benchmark.pedantic(MKLClassifier(groups=groups).fit, (x[train], y[train]))
    assert model.status_ == "ok"
    record(seconds=benchmark.stats["median"], accuracy=model.score(x[test], y[test]))
