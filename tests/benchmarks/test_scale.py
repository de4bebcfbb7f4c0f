"""Large fits and whole commands, each in a process of its own."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

MAIN = "l1,raskutti,mixed,lp,zhao-liu"
FIT = """
import json, re, sys, time
import numpy as np
from mklbench import MKLClassifier
from mklbench.solvers.native import warm_up
from mklbench_datasets.additive import Additive

def peak():  # GB; ru_maxrss would include the parent's
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e6

n, M = map(int, sys.argv[1:])
warm_up()
idle = peak()
data = Additive(M=M).draw(n, np.random.default_rng(0))
lam = 0.5 * np.sqrt(np.log(M) / n)
model = MKLClassifier("mixed", lam=lam, loss="hinge", kernels="additive", tol=1e-4)
began = time.perf_counter()
model.fit(data.samples.table, data.target)
print(json.dumps({"seconds": time.perf_counter() - began, "GB": peak(), "added_GB": peak() - idle,
                  "gap": model.duality_gap_, "kept": int(model.support_.sum())}))
"""


def large_fit(n, M):
    figures = json.loads(subprocess.check_output([sys.executable, "-c", FIT, str(n), str(M)]))
    assert figures["gap"] <= 1e-4
    return figures


@pytest.mark.parametrize(
    ("large", "small"),
    [((100_000, 50), (10_000, 50)), ((500, 10_000), (500, 1000))],
    ids=["rows", "kernels"],
)
def test_large_fit(benchmark, record, large, small):
    figures, tenth = benchmark.pedantic(large_fit, large), large_fit(*small)
    growth = {f"{key}_growth": figures[key] / tenth[key] for key in ("seconds", "added_GB")}
    record(**figures, **growth)


def command(benchmark, folder, *arguments, **environment):
    words = [sys.executable, "-m", "mklbench", *map(str, arguments), "--out", "out"]
    options = {
        "cwd": folder,
        "check": True,
        "env": os.environ | environment,
        "capture_output": True,
    }
    benchmark.pedantic(subprocess.run, (words,), options)
    return benchmark.stats["median"], pd.read_csv(folder / "out" / "results.csv")


@pytest.mark.parametrize("penalties", [MAIN, "all"], ids=["main", "all"])
def test_default_comparison(benchmark, record, tmp_path, penalties):
    seconds, rows = command(benchmark, tmp_path, "compare", "--penalties", penalties)
    record(seconds=seconds, units=len(rows), lam_at_edge=int(rows["lam_at_edge"].sum()))


def test_spambase(benchmark, record, tmp_path, real_data):
    data = ["--data", real_data / "uci" / "spambase.data", "--target", "last"]
    seconds, rows = command(
        benchmark, tmp_path, "compare", "--penalties", MAIN, *data, "--repeats", 1
    )
    record(seconds=seconds, **rows.set_index("penalty")["accuracy"].to_dict())


def test_first_run_compiles(benchmark, record, tmp_path):
    script = (
        "import time; from mklbench.solvers.native import warm_up as w; t = time.time(); w(); "
        "print(time.time() - t)"
    )

    def warm_up():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return float(subprocess.check_output([sys.executable, "-c", script], env=environment))

    record(first=benchmark.pedantic(warm_up), cached=warm_up())


def test_help(benchmark, record):
    words = [sys.executable, "-m", "mklbench", "--help"]
    benchmark.pedantic(subprocess.check_output, (words,), rounds=5)
    record(seconds=benchmark.stats["median"])
