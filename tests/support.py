"""Helpers that several test files share."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from mklbench import Column, Dataset, Results, Samples, Schema
from mklbench.analysis.comparison import comparisons
from mklbench.harness.execution.executor import LocalExecutor
from mklbench.harness.execution.worker import Worker
from mklbench.harness.planning.study import Study
from mklbench.records.store import Store
from mklbench.studies import kind
from mklbench.tracking.client import Location, pages

TIMES = ["seconds", "fit_seconds", "tuning_seconds"]
CHROMIUM_OPTIONS = [
    *("--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--disable-quic"),
    # No other host is reached. Playwright's routes would do that too, but they turn the cache off.
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
    *("--disable-gpu", "--disable-software-rasterizer"),  # or it emulates a graphics card
]


def _plan(settings):
    return kind.plan(Study(**{"baselines": (), "sizes": (), "repeats": 1} | settings))


def outcomes(**settings):
    """A study's records and predictions, with no folder, report or MLflow."""
    plan = _plan(settings)
    return list(map(Worker(plan.payload).run, plan.units))


def records(**settings):
    return [outcome.record for outcome in outcomes(**settings)]


def stored(folder, **settings):
    """A study's results, run in this process, with no report or MLflow."""
    plan, store = _plan(settings), Store(folder)
    store.begin(plan.manifest())
    for unit, outcome in zip(plan.units, map(Worker(plan.payload).run, plan.units)):
        store.save(unit.key, *outcome)
    return Results(folder)


def run_here(monkeypatch):
    """Units run in this process, which spares a test the start of a worker. Returns their list."""
    ran = []

    def run(self, job, units, timeout):
        worker = Worker(self.payload)
        for unit in units:
            ran.extend([unit] * (job is Worker.run))
            yield unit, job(worker, unit)

    monkeypatch.setattr(LocalExecutor, "run", run)
    return ran


def noise_study(folder, rows, seed, **settings):
    """Whether a winner is named on coin tosses, and the mean accuracy."""
    rng, clusters = np.random.default_rng(seed), None
    if rows == "grouped":  # a few unequal sites, with a toss for each row
        clusters = np.repeat(np.arange(8), rng.integers(5, 25, 8))
        x = rng.normal(size=(8, 3))[clusters] + rng.normal(size=(len(clusters), 3))
        y = rng.integers(2, size=len(clusters))
    elif rows == "repeated":  # subjects measured four times, with a toss for each subject
        clusters = np.arange(120) % 30
        x = rng.normal(size=(30, 3))[clusters] + 0.05 * rng.normal(size=(120, 3))
        y = rng.permutation(30)[clusters] % 2
    else:  # every row written three times, which nobody has declared
        x, y = np.tile(rng.normal(size=(40, 3)), (3, 1)), np.tile(rng.permutation(40) % 2, 3)
    schema = Schema(tuple(map(Column, "abc")))
    data = Dataset(Samples(x), schema, y, ("u", "v"), clusters)
    methods = "l1,zhao-liu:n_basis=3"
    results = stored(folder, datasets=[data], penalties=methods, repeats=5, seed=seed, **settings)
    (comparison,) = comparisons(results)
    winner = comparison.standings[comparison.headline].winner
    return winner is not None, results.rows["accuracy"].mean()


def rows(**settings):
    return pd.DataFrame([record.row() for record in records(**settings)])


def numbers(path):
    return pd.read_csv(path).drop(columns=TIMES)


def runs(uri=None):
    client = Location(uri).client()
    ids = [experiment.experiment_id for experiment in client.search_experiments()]
    return list(pages(client.search_runs, experiment_ids=ids))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def gone(processes):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return not any(map(alive, processes))


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@contextmanager
def started(module, *words, **options):
    """`python -m module words`, ended with all its children on the way out."""
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
    process = psutil.Popen([sys.executable, "-m", module, *map(str, words)], **settings)
    try:
        yield process
    finally:
        kill_tree(process)
        if process.stdout:
            process.stdout.close()
        process.wait()


@contextmanager
def chromium():
    """A browser. Without one the test is skipped."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=CHROMIUM_OPTIONS)


def manual_example(file):
    """The names that an example of the page on plugins defines, and its `source`."""
    page = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text()
    source = page[page.index(f"# {file}\n") :].partition("```")[0]
    names = {"__name__": file.removesuffix(".py"), "source": source}
    exec(source, names)
    return names
