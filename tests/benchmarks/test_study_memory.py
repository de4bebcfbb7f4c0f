"""What `--dry-run` says of a study's memory, beside what its processes then take."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from support import started

FACTOR = 1.5  # within which the estimate must hold, either way
QUICK = "--repeats 2 --lam 0.01 --sizes none --jobs 2"
TABLES = {"tall.parquet": (100_000, 10), "wide.parquet": (200, 10_000)}
RUNS = {
    "tiny": "compare --datasets wine --penalties l1 --repeats 1 --jobs 1",
    "designs": "compare --datasets sparse,dense --penalties l1,zhao-liu --repeats 2 --jobs 2",
    "tuned": "compare --datasets additive-regression:n=3000:M=60 --penalties l1 --repeats 2 "
    "--n-lams 3 --baselines none --sizes none --jobs 2",
    "tall": f"compare --data tall.parquet --target y --kernels additive --penalties l1 {QUICK} "
    "--baselines uniform",
    "wide": f"compare --data wide.parquet --target y --penalties l1 {QUICK}",
    "select": "select --datasets diabetes",
}


def proportional_bytes(process):
    """The memory of a process and its children, with each shared page counted once."""
    total = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += member.memory_full_info().pss
    return total


def peak_gigabytes(words, **options):
    peak = 0
    with started("mklbench", *words, stdout=subprocess.DEVNULL, **options) as process:
        while process.poll() is None:
            peak = max(peak, proportional_bytes(process))
            time.sleep(0.2)
    assert process.returncode == 0
    return peak / 1e9


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shares out the pages")
@pytest.mark.parametrize(
    ("name", "threads"), [*((name, 1) for name in RUNS), ("designs", 2), ("tall", 2)]
)
def test_the_estimate_holds(benchmark, record, tmp_path, name, threads):
    """With two threads the workers cannot be forked, as on other systems."""
    words = RUNS[name].split()
    for file in TABLES.keys() & set(words):
        x = np.random.default_rng(0).normal(size=TABLES[file])
        table = pd.DataFrame(x).add_prefix("x").assign(y=np.sin(x[:, 0]) + x[:, 1] * x[:, 2])
        table.to_parquet(tmp_path / file)
    options = {"cwd": tmp_path, "env": os.environ | {"OMP_NUM_THREADS": str(threads)}}
    with started("mklbench", *words, "--dry-run", **options) as process:
        estimate = float(re.search(r"about ([\d.]+) GB of memory", process.stdout.read())[1])
    peak = benchmark.pedantic(peak_gigabytes, (words,), options)
    record(estimate=estimate, peak=peak)
    assert peak / FACTOR <= estimate <= peak * FACTOR
