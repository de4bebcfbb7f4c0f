"""Local workers: how they start, and that they leave nothing behind."""

import os
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from support import gone, wait_for

from mklbench.core.threads import ONE_THREAD
from mklbench.harness.executor import LocalExecutor
from mklbench.harness.study import Study
from mklbench.harness.unit import Unit, Wants
from mklbench.harness.worker import Worker
from mklbench.studies import kind

UNIT = Unit("key", "data", "method", 0, None, None, Wants.SCORES)
THREADED = """
import threading
from mklbench.harness.process import may_fork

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


def test_a_workers_children_end_with_it():
    with closing(
        LocalExecutor(kind.plan(Study(datasets="wine", penalties="l1")).kit, 1)
    ) as executor:
        words = [sys.executable, "-c", "import time; time.sleep(999)"]
        ((_, pid),) = executor.run(lambda *_: subprocess.Popen(words).pid, [UNIT], 60)
        child = psutil.Process(pid)
    assert wait_for(lambda: gone([child]), 20)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_process_with_a_second_thread_does_not_fork():
    environment = os.environ | ONE_THREAD | {"JE_ARROW_MALLOC_CONF": "background_thread:false"}
    said = subprocess.check_output([sys.executable, "-c", THREADED], env=environment, text=True)
    assert said.split() == ["True", "False"]
