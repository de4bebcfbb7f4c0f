"""A look at each pair of method and dataset, in a worker, before anything is written."""

from collections import Counter
from collections.abc import Sequence

from mklbench.core.errors import InputError
from mklbench.harness.execution.executor import Executor
from mklbench.harness.execution.job import Lost
from mklbench.harness.execution.unit import Probe, Unit, WorkerPayload
from mklbench.harness.execution.worker import Worker

SECONDS = 30  # a method that takes longer on a few rows is left to its units


def probe(executor: Executor, payload: WorkerPayload, units: Sequence[Unit], timeout: float) -> int:
    """Count the fits that the units take, and refuse a named method that does not suit its data."""
    # One unit stands for all that have its dataset, method and rule.
    examples = {(unit.dataset, unit.method, unit.rule): unit for unit in units}
    counts = Counter(examples[unit.dataset, unit.method, unit.rule] for unit in units)
    answers = dict(executor.run(Worker.probe, list(counts), min(timeout, SECONDS)))
    fits = 0
    for unit, count in counts.items():
        answer = answers[unit]
        probed = Probe() if isinstance(answer, Lost) else answer
        if probed.refusal and payload.study_methods[unit.method].named:
            raise InputError(f"{unit.method} cannot run on {unit.dataset}: {probed.refusal}")
        fits += count * probed.fits
    return fits
