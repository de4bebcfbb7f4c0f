"""What is recorded of a fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset
from mklbench.fitting.metrics import Accuracy, Metric, Mse, support_scores
from mklbench.fitting.training import Fit
from mklbench.fitting.tuning import Tuning
from mklbench.harness import importance
from mklbench.harness.designs import Design
from mklbench.harness.repeat import Repeat
from mklbench.harness.unit import Record


def rowwise_metric(data: Dataset) -> Metric:
    return Accuracy() if data.classes else Mse()


def describe(fit: Fit) -> dict[str, Any]:
    factors, solutions = fit.space.factors, fit.solutions
    scalars = {key: value for key, value in fit.penalty.given.items() if np.ndim(value) == 0}
    return {
        "status": fit.status,
        "reason": "" if fit.converged else f"stopped at a gap of {fit.gap:.1e}",
        "n_selected": int(fit.norms.any(axis=0).sum()),
        "n_kernels": len(factors.spectra),
        "gap": fit.gap,
        "objective": fit.objective,
        "iterations": sum(solution.trace[-1].iteration for solution in solutions if solution.trace),
        "lam": float(np.median(fit.lam)),
        "parameters": type(fit.penalty)(**scalars).spec.partition(":")[2],
        "solver": fit.solver.name,
        "rank": int(factors.spectra.ranks.max()),
        "factor_error": float(factors.errors.max()),
    }


def recovery(rows: Repeat, fit: Fit) -> dict[str, float]:
    design, names = rows.case.source, [kernel.name for kernel in rows.case.recipe.kernels]
    if not (isinstance(design, Design) and rows.case.knows_support):
        return {}
    if not {kernel.name for kernel in fit.space.kernels} <= set(names):
        return {}
    norms = fit.components
    return support_scores(design.support(), np.array([norms.get(name, 0.0) for name in names]))


def reliance(rows: Repeat, fit: Fit, scores: Array) -> Record:
    training, test, metric = rows.training, rows.test, rowwise_metric(rows.test)
    model = training.model(fit)
    found = importance.norms(model, test.samples)
    found["views"] = importance.views(training, fit, test, metric, found["views"])
    if rows.unit.repeat == 0:
        found["effects"] = importance.effects(
            model, training.data.samples.table, found["components"]
        )
    if getattr(rows.case.source, "is_test", None) is not None:
        # With one fixed test set, its rows are all there is to measure uncertainty on.
        found["test_rows"] = [metric(test.target[[i]], scores[[i]]) for i in range(len(test))]
    return found


def path(rows: Repeat, fit: Fit, tuning: Tuning, row: dict[str, Any]) -> Record:
    """The tuned penalty over its whole grid. Adds the recovery of other choices of lam to `row`."""
    training, chosen = rows.training, tuning.best[1]
    stop = replace(training.recipe.options.tuning_stop, settle_support=True)
    fits = list(training.path(fit.penalty, tuning.path, [fit.solver], stop, fit.space.rank))
    fits = [replace(other, calibration=fit.calibration) for other in fits]
    fits[chosen] = fit
    if not all(other.converged for other in fits) and fit.converged:
        row |= {"status": "unconverged", "reason": "a fit on the path fell short"}
    if "support_f1" in row:
        along = [recovery(rows, other) for other in fits]
        row["support_f1_one_se"] = along[tuning.within_one_error]["support_f1"]
        row["support_f1_best"] = max(point["support_f1"] for point in along)
    norms = np.array([other.sizes for other in fits])
    largest = np.argsort(-norms[chosen] - 1e-3 * norms.max(axis=0), kind="stable")[:30]
    metric, test = rowwise_metric(rows.test), rows.test
    return {
        "lam": tuning.path.tolist(),
        "chosen": chosen,
        "kept": (norms > 0).sum(axis=1).tolist(),
        "score": [metric(test.target, scores) for scores in training.scores(fits, test.samples)],
        "norms": {
            fit.space.kernels[m].name: norms[:, m].tolist() for m in largest if norms[:, m].any()
        },
    }
