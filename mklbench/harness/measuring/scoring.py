"""The test scores of any method, and which of them a verdict rests on."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data import splits
from mklbench.data.dataset import Dataset, Samples
from mklbench.data.targets import TargetType
from mklbench.fitting import jackknife
from mklbench.fitting.methods.all_rows import predicting_model
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.methods.lesson import Lesson
from mklbench.fitting.metrics import BalancedAccuracy, CurveMetric, Metric, Response
from mklbench.fitting.model import KernelModel, checked_outputs
from mklbench.fitting.model_spec import ModelSpec, make_loss
from mklbench.fitting.survival_curves import curves_to_score
from mklbench.fitting.tuning.folds import mean_loss
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import Case
from mklbench.harness.planning.study import Procedure
from mklbench.records.details import Series
from mklbench.records.manifest import Resampling

LOSS = "test_loss"
BRIER = "brier"


Scorer = Callable[[Dataset, Response], float]


def judged_by(
    protocol: Procedure, model_spec: ModelSpec, resampling: Resampling, target_type: TargetType
) -> tuple[str, ...]:
    """The names of the scores that the user has asked to optimise, the main one first."""
    loss, metric = model_spec.loss, model_spec.metric
    tests_one_row = resampling == "loo"
    if metric and (metric.rowwise or not tests_one_row):
        return (metric.name,)
    # A score that is no mean over rows is not defined on one row.
    usual = target_type.row_score if tests_one_row else target_type.main_score
    has_other_loss = loss != make_loss(None, loss.task)
    if not target_type.classes:
        return (LOSS,) if protocol.metric == "loss" or has_other_loss else (usual,)
    if protocol.metric == "loss" or isinstance(protocol.class_weight, dict):
        return LOSS, usual
    # A loss for classes stands in for the errors, so those come first.
    errors = BalancedAccuracy.name if protocol.class_weight and not tests_one_row else usual
    return (errors, LOSS) if protocol.loss and has_other_loss else (errors,)


def respond(fitted: Fitted, test: Dataset) -> Response:
    """Ask a fit about the test rows. Outputs that no score could be made of raise InputError."""
    outputs = checked_outputs(fitted.outputs(test.samples), len(test), test.target_type)
    return Response(outputs, fitted.scores(test.samples, outputs))


def with_curves(response: Response, fitted: Fitted, lesson: Lesson, test: Dataset) -> Response:
    """Add the test rows' survival curves, if the method has any."""
    if not test.target_type.is_censored:
        return response
    model = predicting_model(fitted, lesson)
    return response._replace(curves=curves_to_score(model, lesson.data, test.samples))


def brier(response: Response, fitted: Fitted, lesson: Lesson, test: Dataset) -> dict[str, float]:
    """The Brier score by its name, or nothing unless the fit gives probabilities of classes.

    It is the squared distance of a row's probabilities from the indicator of its class.
    """
    if not test.classes:
        return {}
    model = predicting_model(fitted, lesson)
    # Tuning calibrates a penalty's outputs under any loss, the hinge included.
    is_calibrated = isinstance(model, KernelModel) and model.calibration is not None
    if not (model.log_odds or is_calibrated):
        return {}
    misses = model.probabilities_of(response.outputs) - np.eye(len(test.classes))[test.target]
    return {BRIER: float(np.average((misses**2).sum(axis=1), weights=test.weights))}


def scorers(
    case: Case, metrics: Iterable[Metric], test: Dataset, fitted: Fitted, has_curves: bool
) -> dict[str, Scorer]:
    """By name, the metrics that are defined on these test rows, and the loss if it applies."""

    def scorer(metric: Metric) -> Scorer:
        return lambda data, response: response.score(metric, data)

    by_name = {
        metric.name: scorer(metric)
        for metric in metrics
        if metric.task == test.task and (metric.rowwise or case.resampling != "loo")
        if has_curves or not isinstance(metric, CurveMetric)
    }
    if fitted.on_loss_scale:
        by_name[LOSS] = lambda data, response: mean_loss(case.model_spec, data, response.outputs)
    return by_name


def by_target(
    metrics: Iterable[Metric], test: Dataset, response: Response
) -> dict[str, tuple[float, ...]]:
    """By metric, the score on each target. It is empty unless there are several."""
    if not test.target_names:
        return {}
    return {
        metric.name: tuple(metric.by_target(test.target, response.scores, test.weights))
        for metric in metrics
    }


def parts(
    repeat: Repeat, scorer_by_name: dict[str, Scorer], response: Response
) -> dict[str, Series]:
    """The main scores on the independent parts of a fixed test set, which give their spread.

    Other ways of resampling get their spread from the repeats, and have no parts.
    """
    if repeat.case.resampling != "fixed":
        return {}
    groups = splits.group_labels(repeat.test) % jackknife.MOST_GROUPS
    # Scoring reads no features, so they are dropped before the rows are copied for each part.
    featureless = replace(repeat.test, samples=Samples(np.empty((len(groups), 0))))
    return {
        name: tuple(pseudo_values(scorer_by_name[name], featureless, response, groups))
        for name in dict.fromkeys([*repeat.case.judged_by, repeat.test.target_type.row_score])
        if name in scorer_by_name
    }


def pseudo_values(scorer: Scorer, test: Dataset, response: Response, groups: Array) -> Array:
    """A value for each group of test rows, whose mean is the score and whose spread is its own."""
    return jackknife.pseudo_values(
        lambda rows: scorer(test.take(rows), response.take(rows)), groups
    )
