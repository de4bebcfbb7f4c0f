"""The test scores of any method, and which of them a verdict rests on."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.methods.method import Fitted
from mklbench.fitting.metrics import Accuracy, BalancedAccuracy, Metric, Mse, Rmse
from mklbench.fitting.model_spec import ModelSpec, make_loss
from mklbench.fitting.tuning.folds import mean_loss
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import Case
from mklbench.harness.planning.study import Procedure
from mklbench.records.details import Series
from mklbench.records.manifest import Resampling

LOSS = "test_loss"
MOST_PARTS = 500  # more groups of test rows are pooled, since each costs a pass over the rows


class Response(NamedTuple):
    """A method's outputs on test rows, and the scores that it makes of them."""

    outputs: Array
    scores: Array

    def take(self, rows: Array) -> "Response":
        return Response(self.outputs[rows], self.scores[rows])


Scorer = Callable[[Dataset, Response], float]


def judged_by(
    protocol: Procedure, model_spec: ModelSpec, resampling: Resampling
) -> tuple[str, ...]:
    """What the user has asked to optimise, the main score first."""
    by_row, loss = resampling == "loo", model_spec.loss
    if model_spec.metric and (model_spec.metric.rowwise or not by_row):
        return (model_spec.metric.name,)
    if loss.task == "regression":
        if protocol.metric == "loss" or loss != make_loss(None, loss.task):
            return (LOSS,)
        return (Mse.name if resampling in ("loo", "fixed") else Rmse.name,)
    if protocol.metric == "loss" or isinstance(protocol.class_weight, dict):
        return LOSS, Accuracy.name
    # A loss for classes stands in for the errors, so those come first.
    errors = BalancedAccuracy.name if protocol.class_weight and not by_row else Accuracy.name
    return (errors, LOSS) if protocol.loss and loss != make_loss(None, loss.task) else (errors,)


def respond(fitted: Fitted, test: Dataset) -> Response:
    outputs = fitted.outputs(test.samples)
    shape = len(test), len(test.classes) if len(test.classes) > 2 else 1
    if np.shape(outputs) != shape:
        raise InputError(f"its outputs have the shape {np.shape(outputs)}, and not {shape}")
    if not np.isfinite(outputs).all():
        raise InputError("its outputs hold NaN or infinity")
    outputs = np.asarray(outputs, dtype=float)
    return Response(outputs, fitted.scores(test.samples, outputs))


def scorers(
    case: Case, metrics: Iterable[Metric], test: Dataset, fitted: Fitted
) -> dict[str, Scorer]:
    def scorer(metric: Metric) -> Scorer:
        return lambda rows, response: metric.weighted(rows.target, response.scores, rows.weights)

    found = {
        metric.name: scorer(metric)
        for metric in metrics
        if metric.task == test.task and (metric.rowwise or case.resampling != "loo")
    }
    if fitted.on_loss_scale:
        found[LOSS] = lambda rows, response: mean_loss(case.model_spec, rows, response.outputs)
    return found


def parts(rows: Repeat, known: dict[str, Scorer], response: Response) -> dict[str, Series]:
    """With one fixed test set, its groups of rows are all there is to measure uncertainty on."""
    if rows.case.resampling != "fixed":
        return {}
    groups = splits.group_labels(rows.test) % MOST_PARTS
    bare = replace(rows.test, samples=Samples(np.empty((len(groups), 0))))
    return {
        name: tuple(pseudo_values(known[name], bare, response, groups))
        for name in rows.case.judged_by
        if name in known
    }


def pseudo_values(scorer: Scorer, test: Dataset, response: Response, groups: Array) -> Array:
    """The jackknife's, centred on the score. For a mean over single rows they are the rows' own."""
    whole, count = scorer(test, response), groups.max() + 1
    if count < 2:
        return np.array([whole])
    kept = (np.flatnonzero(groups != group) for group in range(count))
    without = np.array([scorer(test.take(rows), response.take(rows)) for rows in kept])
    return np.asarray(whole + (count - 1) * (without.mean() - without))
