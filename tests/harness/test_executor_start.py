"""A worker that cannot start says why."""

from mklbench.harness.executor import LocalExecutor
from mklbench.harness.unit import Unit, Wants
from mklbench.harness.worker import Worker


class Unloadable:
    def __reduce__(self):
        return int, ("no kit",)


def test_the_cause_is_reported():
    executor = LocalExecutor(Unloadable(), 1)
    unit = Unit("key", "data", "method", 0, None, None, Wants.SCORES)
    try:
        ((_, lost),) = executor.run(Worker.run, [unit], 60)
    finally:
        executor.close()
    assert "could not start: ValueError" in lost.reason
    assert "no kit" in lost.reason
