"""Reading wide and long tables, and predicting for long ones, in CPU seconds and memory.

Each run has a process of its own, so that its peak memory is its own.
"""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv

ROWS, FEATURES = 1_000_000, 20
TABLE_GB = ROWS * (FEATURES + 1) * 8 / 1e9
MEASURE = """
import gc, json, re, sys, time
import pandas as pd
from mklbench import Source, make_dataset, read_dataset
from mklbench.cli import commands
from mklbench.data.splits import folds

def memory(kind):
    return int(re.search(kind + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e6

gc.set_threshold(50_000)  # as the command line does
preparation, work = sys.argv[1:]
exec(preparation)
open("/proc/self/clear_refs", "w").write("5")  # which starts the peak anew
idle, began = memory("VmRSS"), time.process_time()
exec(work)
print(json.dumps({"seconds": time.process_time() - began, "added_GB": memory("VmHWM") - idle}))
"""


def measure(folder, work, preparation=""):
    words = [sys.executable, "-c", MEASURE, preparation, work]
    return json.loads(subprocess.check_output(words, cwd=folder).splitlines()[-1])


def table(n, width, mixed=False):
    """Numbers and a target `y`. A mixed table also has ids of text, categories and gaps."""
    rng = np.random.default_rng(n)
    frame = pd.DataFrame(rng.normal(size=(n, width))).add_prefix("x")
    frame["y"] = np.sin(frame["x0"]) + frame["x1"] + 0.3 * rng.normal(size=n)
    if mixed:
        frame.insert(0, "id", [f"S{i:07}" for i in rng.permutation(n)])
        frame["x2"] = rng.choice(["red", "green", "blue"], n)
        frame["x3"] = rng.choice([f"site {k}" for k in range(30)], n)
        frame["x4"] = frame["x4"].mask(rng.random(n) < 0.1)
    return frame


def save(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        csv.write_csv(pa.Table.from_pandas(frame), path, csv.WriteOptions(quoting_style="none"))
    return path.stat().st_size / 1e9


def reading(name):
    return f"folds(read_dataset(Source({name!r}, 'y')), 3, 0)"


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("mixed", [False, True], ids=["numbers", "mixed"])
def test_a_long_file(benchmark, record, tmp_path, suffix, mixed):
    save(table(ROWS // 10, FEATURES, mixed), tmp_path / f"tenth.{suffix}")
    file_gb = save(table(ROWS, FEATURES, mixed), tmp_path / f"whole.{suffix}")
    tenth = measure(tmp_path, reading(f"tenth.{suffix}"))
    whole = benchmark.pedantic(measure, (tmp_path, reading(f"whole.{suffix}")))
    by_pandas = measure(tmp_path, f"pd.read_{suffix}('whole.{suffix}')")
    growth = whole["seconds"] / tenth["seconds"]
    record(**whole, growth=growth, file_GB=file_gb, pandas_seconds=by_pandas["seconds"])
    assert whole["added_GB"] < 5 * file_gb
    # Sorting and hashing a million strings leaves the processor's cache.
    assert growth < (15 if mixed else 12)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_wide_file(benchmark, record, tmp_path, suffix):
    save(table(140, 10_000), tmp_path / f"wide.{suffix}")
    ours = benchmark.pedantic(measure, (tmp_path, reading(f"wide.{suffix}")))
    by_pandas = measure(tmp_path, f"pd.read_{suffix}('wide.{suffix}')")
    record(**ours, pandas_seconds=by_pandas["seconds"])
    assert ours["seconds"] < 3 * by_pandas["seconds"]


def test_a_wide_dataframe(benchmark, record, tmp_path):
    save(table(140, 10_000), tmp_path / "wide.parquet")
    load = "X = pd.read_parquet('wide.parquet'); y = X.pop('y'); array = X.to_numpy()"
    frame = benchmark.pedantic(measure, (tmp_path, "make_dataset(X, y)", load))
    array = measure(tmp_path, "make_dataset(array, y)", load)
    record(seconds=frame["seconds"], array_seconds=array["seconds"])
    assert frame["seconds"] < 2 * array["seconds"]


def test_joining_long_views(benchmark, record, tmp_path):
    def join(n):
        frame = table(n, FEATURES, mixed=True)
        save(frame[["id", "y"]], tmp_path / "y.parquet")
        save(frame.drop(columns="y").sample(frac=0.99, random_state=0), tmp_path / "v.parquet")
        return measure(tmp_path, "read_dataset(Source('y.parquet', 'y', view={'v': 'v.parquet'}))")

    tenth, whole = join(ROWS // 100), benchmark.pedantic(join, (ROWS // 10,))
    record(**whole, growth=whole["seconds"] / tenth["seconds"])
    assert whole["seconds"] < 15 * tenth["seconds"]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_the_command_predicts_for_a_long_file(benchmark, record, tmp_path, suffix):
    save(table(2000, FEATURES), tmp_path / "few.parquet")
    file_gb = save(table(ROWS, FEATURES), tmp_path / f"new.{suffix}")
    fit = "fit --data few.parquet --target y --out model"
    subprocess.run([sys.executable, "-m", "mklbench", *fit.split()], cwd=tmp_path, check=True)

    def predict(name, out):
        words = f"predict model --data {name} --out {out}.{suffix}".split()
        return f"commands({words}, standalone_mode=False)"

    arguments = (tmp_path, predict(f"new.{suffix}", "many"), predict("few.parquet", "first"))
    figures = benchmark.pedantic(measure, arguments)
    record(**figures, file_GB=file_gb)
    assert figures["added_GB"] < 4 * file_gb


@pytest.mark.parametrize("form", ["X", "X.to_numpy()"], ids=["frame", "array"])
def test_an_estimator_predicts_for_many_rows(benchmark, record, tmp_path, form):
    save(table(ROWS, FEATURES), tmp_path / "new.parquet")
    fit = (
        "from mklbench import MKLRegressor; X = pd.read_parquet('new.parquet'); y = X.pop('y'); "
        f"X = {form}; model = MKLRegressor().fit(X[:2000], y[:2000]); model.predict(X[:2000])"
    )
    figures = benchmark.pedantic(measure, (tmp_path, "model.predict(X)", fit))
    record(**figures)
    assert figures["added_GB"] < TABLE_GB
