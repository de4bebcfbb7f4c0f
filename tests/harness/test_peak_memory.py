"""The estimate of a study's memory. tests/benchmarks sets it beside measured peaks."""

import re

import numpy as np
import pytest

import mklbench as mb
from mklbench.harness.planning import peak_memory
from mklbench.harness.planning.study import Study
from mklbench.studies import kind
from mklbench.studies.runner import Runner

SETTINGS = {"penalties": "l1", "baselines": (), "sizes": (), "repeats": 4, "kernels": "linear"}


def test_every_worker_and_its_copy_of_the_rows_is_counted():
    x = np.random.default_rng(0).normal(size=(2000, 20))
    plan = kind.plan(Study(datasets=[mb.make_dataset(x, x.sum(axis=1))], **SETTINGS))
    forked, fresh = (peak_memory.of_plan(plan, forks) for forks in (True, False))
    assert fresh.worker > forked.worker > peak_memory.FORKED_WORKER + x.nbytes / 1e9
    assert forked.peak(9) - forked.peak(5) == pytest.approx(4 * forked.worker)
    assert forked.peak(0) > forked.parent > peak_memory.MLFLOW


def test_a_dry_run_names_the_workers_that_have_room(tmp_path, here):
    def said(**more):
        words = Runner(tmp_path, jobs=3).dry_run(Study(datasets="wine", **SETTINGS, **more))
        gigabytes, workers = re.search(r"([\d.]+) GB of memory, with (\d) worker", words).groups()
        return float(gigabytes), int(workers)

    (roomy, three), (tight, one) = said(), said(memory_limit=0.05)
    assert (three, one) == (3, 1)
    assert roomy > tight
