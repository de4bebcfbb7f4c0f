"""Scores of predictions."""

from abc import abstractmethod
from inspect import signature
from typing import ClassVar

import numpy as np
from sklearn import metrics

from mklbench.core.arrays import Array
from mklbench.core.settings import Named
from mklbench.data.targets import Task
from mklbench.data.targets.classes import predicted_class


class Metric(Named):
    """Every registered metric is a column of the results, and can be used for tuning."""

    task: ClassVar[Task]
    heading: ClassVar[str] = ""  # in tables, if not the name
    greater_is_better: ClassVar[bool] = True
    rowwise: ClassVar[bool] = False  # a mean over rows, so that it is defined on a single row

    @abstractmethod
    def __call__(self, target: Array, scores: Array) -> float:
        """`target` (n,) has values or class numbers. `scores` is (n, 1), or (n, classes) for three
        classes or more. NaN means that the metric is not defined on these rows.
        """

    def weighted(self, target: Array, scores: Array, weights: Array | None) -> float:
        """A metric with no parameter `weights` sees each row repeated in proportion."""
        if weights is None or not np.ptp(weights):
            return self(target, scores)
        if not weights.all():  # such rows must not count towards which classes are present
            kept = weights > 0
            return self.weighted(target[kept], scores[kept], weights[kept])
        if "weights" in signature(self).parameters:
            return self(target, scores, weights=weights)  # type: ignore[call-arg]
        times = weights / max(weights.min(), weights.mean() / 5)
        rows = np.repeat(np.arange(len(target)), np.round(10 * times).astype(int))
        return self(target[rows], scores[rows])


class Accuracy(Metric):
    """The share of rows classified correctly"""

    name = "accuracy"
    task = "classification"
    rowwise = True

    def __call__(self, target: Array, scores: Array, weights: Array | None = None) -> float:
        return float(np.average(predicted_class(scores) == target, weights=weights))


class BalancedAccuracy(Metric):
    """The mean recall of the classes present"""

    name = "balanced_accuracy"
    heading = "balanced"
    task = "classification"

    def __call__(self, target: Array, scores: Array, weights: Array | None = None) -> float:
        weights = np.ones(len(target)) if weights is None else weights
        hits = np.bincount(target, weights * (predicted_class(scores) == target))
        totals = np.bincount(target, weights)
        return float(np.mean(hits[totals > 0] / totals[totals > 0]))


class Auc(Metric):
    """The area under the ROC curve; with more classes, the mean of each against the rest"""

    name = "auc"
    heading = "AUC"
    task = "classification"

    def __call__(self, target: Array, scores: Array, weights: Array | None = None) -> float:
        if len(present := np.unique(target)) < 2:
            return np.nan
        columns = {1: scores[:, 0]} if scores.shape[1] == 1 else {c: scores[:, c] for c in present}
        weights = np.ones(len(target)) if weights is None else weights
        return float(np.mean([_outranks(target == c, x, weights) for c, x in columns.items()]))


def _outranks(own: Array, scores: Array, weights: Array) -> float:
    """The chance that a row of the class scores above another, with a tie as half.

    roc_auc_score spends more on checking its input than tuning does on a fit.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    hits, alarms = np.bincount(ranks, weights * own), np.bincount(ranks, weights * ~own)
    pairs = hits.sum() * alarms.sum()
    return float(hits @ (alarms.cumsum() - alarms / 2) / pairs) if pairs else np.nan


class Mse(Metric):
    """The mean squared error"""

    name = "mse"
    heading = "MSE"
    task = "regression"
    greater_is_better = False
    rowwise = True

    def __call__(self, target: Array, scores: Array, weights: Array | None = None) -> float:
        return float(np.average((target - scores[:, 0]) ** 2, weights=weights))


class Rmse(Mse):
    """The root of the mean squared error"""

    name = "rmse"
    heading = "RMSE"
    rowwise = False

    def __call__(self, target: Array, scores: Array, weights: Array | None = None) -> float:
        return float(np.sqrt(super().__call__(target, scores, weights)))


class R2(Metric):
    """The share of the test rows' variance that is explained"""

    name = "r2"
    heading = "R2"
    task = "regression"

    def __call__(self, target: Array, scores: Array, weights: Array | None = None) -> float:
        if not np.ptp(target):
            return np.nan
        return float(metrics.r2_score(target, scores[:, 0], sample_weight=weights))


def rowwise_metric(task: Task) -> Metric:
    """The plainest score that is defined on any rows."""
    return Accuracy() if task == "classification" else Mse()
