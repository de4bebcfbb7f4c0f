"""The tuned default on wide and on tall data, beside CatBoost and beside an earlier version.

MKLBENCH_EARLIER names a checkout of that version.
"""

import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import real_sets
from scipy.io import loadmat
from scipy.stats import gmean
from sklearn.datasets import make_friedman1, make_hastie_10_2
from sklearn.model_selection import train_test_split

from mklbench.core.threads import ONE_THREAD
from mklbench_datasets.table_files import File, keel

MOST_WIDE_ROWS = 200


def fit(split, folder, library="mklbench", threads=1, checkout=None):
    (folder / "split.pickle").write_bytes(pickle.dumps(split))
    environment = os.environ | ONE_THREAD
    if checkout:
        packages = (Path(checkout, part) for part in ("", "plugins", "datasets"))
        environment["PYTHONPATH"] = os.pathsep.join(map(str, packages))
    words = [Path(__file__).with_name("one_fit.py"), folder / "split.pickle", library, str(threads)]
    done = subprocess.run(
        [sys.executable, *words], env=environment, capture_output=True, check=True
    )
    return json.loads(done.stdout)


def ratios(rows, record):
    """Print and record our costs and errors over the rival's, from {table: (ours, the rival's)}."""
    ours, rival = (pd.DataFrame({name: pair[k] for name, pair in rows.items()}).T for k in (0, 1))
    print(ours.join(rival.add_suffix(" of rival")).round(4).to_string())
    table = ours / rival
    seconds = table["seconds"]
    record(seconds=gmean(seconds), median=seconds.median(), worst=seconds.max())
    record(error=gmean(table["error"]), gigabytes=ours["gigabytes"].max())
    return table


def wide_splits(folder):
    """A split of each wide set, without its classes of fewer than four rows."""
    for path in sorted((folder / "wide").glob("*.mat")):
        stored = loadmat(path)
        y = pd.Series(stored["Y"].ravel())
        is_kept = (y.map(y.value_counts()) >= 4).to_numpy()
        x, y = stored["X"][is_kept].astype(float), pd.factorize(y[is_kept], sort=True)[0]
        if len(y) <= MOST_WIDE_ROWS:
            yield path.stem, train_test_split(x, y, test_size=0.3, stratify=y, random_state=1)


def test_wide_sets(benchmark, record, real_data, tmp_path):
    earlier = os.environ.get("MKLBENCH_EARLIER") or pytest.skip("MKLBENCH_EARLIER is not set")

    def both():
        return {
            name: (fit(split, tmp_path), fit(split, tmp_path, checkout=earlier))
            for name, split in wide_splits(real_data)
        }

    table = ratios(benchmark.pedantic(both), record)
    assert gmean(table["error"]) <= 1.01


def against_catboost(splits, folder):
    pytest.importorskip("catboost")
    return {name: (fit(split, folder), fit(split, folder, "catboost")) for name, split in splits}


def test_two_thousand_rows(benchmark, record, tmp_path):
    splits = (
        (name, real_sets.larger_split(*real_sets.read(task, name), task == "classification", 2000))
        for task, names in real_sets.LARGER.items()
        for name in names.split()
    )
    table = ratios(benchmark.pedantic(against_catboost, (splits, tmp_path)), record)
    assert gmean(table["seconds"]) <= 1


def tall_splits():
    features, target = File("regression/casp/*.csv", header=True, target=0).read()
    yield "casp", real_sets.larger_split(features, target, False, 20_000, 2000)
    features, target = keel("kr-vs-k", "classification").read()
    yield "kr-vs-k, draws", real_sets.larger_split(features, target == "draw", True, 20_000, 2000)
    x, y = make_hastie_10_2(22_000, random_state=0)
    yield "hastie", real_sets.larger_split(pd.DataFrame(x), pd.Series(y), True, 20_000, 2000)


def test_twenty_thousand_rows(benchmark, record, tmp_path):
    rows = benchmark.pedantic(against_catboost, (tall_splits(), tmp_path))
    assert gmean(ratios(rows, record)["seconds"]) <= 3
    assert all(ours["gigabytes"] <= 2 for ours, _ in rows.values())


def test_two_threads(benchmark, record, tmp_path):
    def both():
        return [(fit(each, tmp_path), fit(each, tmp_path, threads=2)) for _, each in tall_splits()]

    pairs = benchmark.pedantic(both)
    record(times_faster=str([round(one["wall"] / two["wall"], 2) for one, two in pairs]))
    assert all(one["error"] == pytest.approx(two["error"], rel=1e-9) for one, two in pairs)


def fit_from_parquet(folder, n, task):
    """The wall time and the peak memory of `mklbench fit`, which also scores and saves."""
    x, y = make_friedman1(n, 20, noise=1, random_state=1)
    target = y if task == "regression" else np.where(y > np.median(y), "high", "low")
    table = pd.DataFrame(x).add_prefix("x").assign(target=target)
    table.to_parquet(folder / f"{n}.parquet")
    words = ["fit", "--data", f"{n}.parquet", "--target", "target", "--out", f"model{n}"]
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "mklbench", *words], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - began, usage.ru_maxrss / 1e6


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_million_rows(benchmark, record, tmp_path, task):
    tenth, _ = fit_from_parquet(tmp_path, 100_000, task)
    seconds, gigabytes = benchmark.pedantic(fit_from_parquet, (tmp_path, 1_000_000, task))
    record(seconds=seconds, gigabytes=gigabytes, times_a_tenth=seconds / tenth)
    assert gigabytes <= 8
