"""Local workers: how they start, and that they leave nothing behind."""

import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import loky
import numpy as np
import psutil
import pytest
from numba.core import event
from support import gone, records, wait_for

from mklbench import Adapted, InputError
from mklbench.core.threads import ONE_THREAD
from mklbench.harness.execution.executor import LocalExecutor
from mklbench.harness.execution.unit import Measurements, Unit
from mklbench.harness.execution.worker import Worker
from mklbench.harness.planning.study import Study
from mklbench.solvers.native import warm_up
from mklbench.studies import kind
from mklbench.studies.runner import Runner
from mklbench_penalties.l1 import L1

UNIT = Unit("key", "data", "method", 0, None, None, Measurements.SCORES)
THREADED = """
import threading
from mklbench.harness.execution.children import may_fork

alone = may_fork()
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(alone, may_fork())
"""


class Unloadable:
    def __reduce__(self):
        return int, ("no kit",)


def test_a_worker_that_cannot_start_says_why():
    with closing(LocalExecutor(Unloadable(), 1)) as executor:
        ((_, lost),) = executor.run(Worker.run, [UNIT], 60)
    assert "could not start: ValueError" in lost.reason
    assert "no kit" in lost.reason


def test_a_fresh_worker_is_replaced_and_timed_only_at_work_and_its_children_end_with_it(tmp_path):
    def die_once(*_):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(999)"]).pid

    def compile_slowly(*_):
        ours = SimpleNamespace(py_func=warm_up)
        with event.trigger_event("numba:compile", {"dispatcher": ours}):
            time.sleep(1.5)
        return "done"

    payload, notices = kind.plan(Study(datasets="wine", penalties="l1")).payload, []
    with closing(LocalExecutor(payload, 1, lambda: notices.append("compiling"))) as executor:
        ((_, pid),) = executor.run(die_once, [UNIT], 1)
        child = psutil.Process(pid)
        assert list(executor.run(compile_slowly, [UNIT], 1)) == [(UNIT, "done")]
        assert notices == ["compiling"]
    assert wait_for(lambda: gone([child]), 20)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_process_with_a_second_thread_does_not_fork():
    environment = os.environ | ONE_THREAD | {"JE_ARROW_MALLOC_CONF": "background_thread:false"}
    said = subprocess.check_output([sys.executable, "-c", THREADED], env=environment, text=True)
    assert said.split() == ["True", "False"]


def test_python_does_not_wait_for_workers_that_were_left_open():
    """As they are when a second Ctrl-C strikes while they are being closed."""
    script = "from mklbench.harness.execution.process import WorkerProcess\n"
    script += "worker = WorkerProcess(None, False, print)\n"
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


def test_a_method_that_cannot_travel_is_refused_by_name():
    lock = threading.Lock()

    class Locked(L1):
        name = "locked"

        def formula(self, f):
            with lock:
                return f.rkhs

    with pytest.raises(InputError, match="locked cannot be sent to a worker"):
        Runner().executor(kind.plan(Study(datasets="wine", penalties=[Locked])), 1)


@pytest.mark.parametrize("jobs", [None, -1])
def test_all_cores_are_used_unless_a_number_is_given(jobs):
    plan = kind.plan(Study(datasets="wine", penalties="l1"))
    assert Runner(jobs=jobs).executor(plan, 10**6).jobs == loky.cpu_count()


def test_numpys_global_generator_follows_the_seed_and_the_repeat():
    class Drawing(L1):
        name = "drawing"

        def adapt(self, rows):
            return Adapted(self, np.random.rand(len(rows.spectra)))

    def objectives():
        found = records(datasets="additive:n=40:M=4", penalties=[Drawing], lam=0.01, repeats=2)
        return [record.row()["objective"] for record in found]

    assert objectives() == objectives()
