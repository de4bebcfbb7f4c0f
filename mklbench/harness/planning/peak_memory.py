"""The memory that a whole study takes, in all its processes. All amounts are in GB.

The constants were measured on Linux, and tests/benchmarks/test_study_memory.py checks them.
"""

from collections import Counter
from typing import NamedTuple

import psutil

from mklbench.data.dataset import REVISITED_BYTES, Dataset
from mklbench.fitting.resources import memory
from mklbench.fitting.resources.limits import GIGABYTE
from mklbench.harness.planning.plan import Plan

MLFLOW = 0.15
FRESH_WORKER = 0.2  # its imports and its compiled code
FORKED_WORKER = 0.06  # its compiled code, and the pages of its parent that it writes to
COMPILING = 0.2  # in each worker, which keeps it to the end
REPORT = 0.08
DRAW_COPIES = 3  # of its rows, while a design draws them
PREDICTION_BYTES = 250  # for each row of the table of predictions, while that is made


class Needs(NamedTuple):
    """What the parts of a run take."""

    parent: float  # with its imports, the data and MLflow
    worker: float  # each, on the largest unit
    report: float  # which is written once the workers have gone

    def peak(self, workers: int) -> float:
        return self.parent + max(workers * self.worker, self.report)


def of_plan(plan: Plan, forks: bool) -> Needs:
    """Estimate the needs of a plan that this process has made. Refuses a fit that has no room.

    A worker that `forks` shares this process's imports and data, and any other has its own.
    """
    own = psutil.Process().memory_info().rss / GIGABYTE
    tables = (planned.example for planned in plan.cases.values())
    all_data = sum(len(data) * _of_row(data) for data in tables)
    idle = FORKED_WORKER if forks else FRESH_WORKER + all_data
    largest_unit = max(_of_unit(plan, dataset) for dataset in plan.cases)
    return Needs(own + MLFLOW, idle + largest_unit, REPORT + _of_predictions(plan))


def _of_unit(plan: Plan, dataset: str) -> float:
    """What a worker takes for a dataset's largest unit: its rows, its fit and its scoring."""
    planned, study, n_train = plan.cases[dataset], plan.study, plan.most_rows(dataset)
    if not n_train:
        return 0.0
    data, model_spec = planned.example, planned.case.model_spec
    # The inner folds' factors are kept beside those of all training rows.
    copies = study.folds if study.lam_rule == "cv" else 1
    fit = memory.require(data, model_spec, n_train, copies, exact=True)

    n_test = _test_rows(plan, dataset)
    rows = (n_train + n_test) * _of_row(data)
    if planned.case.design:
        rows *= DRAW_COPIES
    # The kernels' values at a test row are as many as their factors' at a training row. Of those
    # a fit holds `copies`, and two more while it solves.
    at_test_rows = fit / (copies + 2) * n_test / n_train
    return fit + rows + min(at_test_rows, REVISITED_BYTES / GIGABYTE)


def _test_rows(plan: Plan, dataset: str) -> int:
    planned = plan.cases[dataset]
    if planned.case.design:
        return plan.study.test_rows
    return planned.info.rows - planned.training_rows


def _of_row(data: Dataset) -> float:
    """One row's features and Gram matrices. A sparse table's size is the cells that it stores."""
    samples = data.samples
    cells = samples.table.size + (0 if samples.grams is None else samples.grams.size)
    return float(memory.FLOAT_BYTES * cells / len(data) / GIGABYTE)


def _of_predictions(plan: Plan) -> float:
    """The table of every unit's predictions on real data."""
    on_real_data = (unit for unit in plan.units if not plan.cases[unit.dataset].case.design)
    units = Counter(unit.dataset for unit in on_real_data)
    rows = sum(count * _test_rows(plan, dataset) for dataset, count in units.items())
    return rows * PREDICTION_BYTES / GIGABYTE
