"""Helpers that several test files share."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pandas as pd
import psutil

from mklbench.harness.plan import Plan
from mklbench.harness.study import Study
from mklbench.harness.worker import Worker
from mklbench.tracking.client import Location
from mklbench.tracking.tracker import pages

TIMES = ["seconds", "fit_seconds", "tuning_seconds"]


def records(**settings):
    """A study's records, with no folder, report or MLflow."""
    plan = Plan(Study(**{"baselines": (), "sizes": (), "repeats": 1} | settings))
    worker = Worker(plan.kit)
    return [worker.run(unit) for unit in plan.units]


def rows(**settings):
    return pd.DataFrame([record["row"] for record in records(**settings)])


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
