"""Scores of predictions."""

from abc import abstractmethod
from inspect import signature
from typing import ClassVar, NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.core.settings import Named
from mklbench.data.dataset import Dataset
from mklbench.data.targets import Task
from mklbench.data.targets.classes import predicted_class

# Where rows are repeated in place of weights, the base weight stands for this many copies. It is
# the least weight, unless the mean weight is over `MEAN_OVER_BASE` times that.
BASE_COPIES, MEAN_OVER_BASE = 10, 5


class Metric(Named):
    """A score of predictions against the target.

    Every registered metric is a column of the results, and can be used for tuning. A subclass sets
    `name` and `task`, and implements `__call__`, which may take a further parameter `weights`.

    Attributes
    ----------
    task : {"classification", "regression", "survival"}
        The kind of target that it scores.
    heading : str
        What tables call it, if not by its name.
    greater_is_better : bool
        Whether a higher value is a better one.
    rowwise : bool
        Whether it is a mean over rows, and so is defined on a single row.
    """

    task: ClassVar[Task]
    heading: ClassVar[str] = ""
    greater_is_better: ClassVar[bool] = True
    rowwise: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, target: Array, scores: Array) -> float:
        """Score the predictions for some rows.

        Parameters
        ----------
        target : ndarray of shape (n,)
            The true values, or class numbers. For survival it is (n, 2): the times and events.
        scores : ndarray of shape (n, outputs)
            The model's scores: one column, or one for each class if there are three or more.

        Returns
        -------
        float
            NaN if the metric is not defined on these rows.
        """

    def weighted(self, target: Array, scores: Array, weights: Array | None) -> float:
        """Score the predictions for weighted rows.

        A metric with no parameter `weights` sees each row repeated in proportion. Of several
        targets, each is scored on the rows that have it, and the mean is taken.

        Parameters
        ----------
        target : ndarray of shape (n,)
            The true values, or class numbers. For survival it is (n, 2): the times and events.
        scores : ndarray of shape (n, outputs)
            The model's scores: one column, or one for each class if there are three or more.
        weights : ndarray of shape (n,) or None
            The weight of each row. None weights them equally.

        Returns
        -------
        float
            NaN if the metric is not defined on these rows.
        """
        if self.task == "regression" and target.ndim == 2:
            defined = [s for s in self.by_target(target, scores, weights) if not np.isnan(s)]
            return float(np.mean(defined)) if defined else np.nan
        if weights is None or not np.ptp(weights):
            return self(target, scores)
        if not weights.all():  # such rows must not count towards which classes are present
            kept = weights > 0
            return self.weighted(target[kept], scores[kept], weights[kept])
        if "weights" in signature(self).parameters:
            return self(target, scores, weights=weights)  # type: ignore[call-arg]
        base = max(weights.min(), weights.mean() / MEAN_OVER_BASE)
        copies = np.round(BASE_COPIES * (weights / base)).astype(int)
        rows = np.repeat(np.arange(len(target)), copies)
        return self(target[rows], scores[rows])

    def by_target(self, targets: Array, scores: Array, weights: Array | None) -> list[float]:
        """Score each of several targets on the rows that have it.

        Parameters
        ----------
        targets, scores : ndarray of shape (n, targets)
            The true values, with NaN where one is missing, and the predictions.
        weights : ndarray of shape (n,) or None

        Returns
        -------
        list of float
        """
        by_target = []
        for target, predicted in zip(targets.T, scores.T):
            rows = ~np.isnan(target) if weights is None else ~np.isnan(target) & (weights > 0)
            own = target[rows], predicted[rows, None], None if weights is None else weights[rows]
            by_target.append(self.weighted(*own) if rows.any() else np.nan)
        return by_target


class Curves(NamedTuple):
    """Each row's predicted chance of outliving each of some times."""

    times: Array  # (K,) rising
    chances: Array  # (n, K)


class CurveMetric(Metric):
    """A score of survival curves. It is measured for every method that has them."""

    def __call__(self, target: Array, scores: Array) -> float:
        raise UnsupportedError(f"{self.name} scores survival curves, and not risks")

    @abstractmethod
    def of_curves(self, target: Array, curves: Curves, weights: Array) -> float:
        """Score the curves of some rows, whose weights are positive."""


class Response(NamedTuple):
    """A method's outputs on some rows, and what it predicts from them."""

    outputs: Array
    scores: Array
    curves: Curves | None = None

    def take(self, rows: Array) -> "Response":
        """The response on some of the rows."""
        curves = self.curves and Curves(self.curves.times, self.curves.chances[rows])
        return Response(self.outputs[rows], self.scores[rows], curves)

    def score(self, metric: Metric, data: Dataset) -> float:
        """The metric on these rows, or NaN if it needs curves and there are none."""
        if not isinstance(metric, CurveMetric):
            return metric.weighted(data.target, self.scores, data.weights)
        weights = np.ones(len(data)) if data.weights is None else data.weights
        rows = np.flatnonzero(weights)
        curves = self.take(rows).curves
        return metric.of_curves(data.target[rows], curves, weights[rows]) if curves else np.nan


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
        is_right = predicted_class(scores) == target
        hits = np.bincount(target, np.where(is_right, weights, 0))
        totals = np.bincount(target, weights)
        return float(np.mean(hits[totals > 0] / totals[totals > 0]))


class Auc(Metric):
    """The area under the ROC curve; with more classes, the mean of each against the rest"""

    name = "auc"
    heading = "AUC"
    task = "classification"

    def __call__(self, target: Array, scores: Array, weights: Array | None = None) -> float:
        present = np.unique(target)
        if len(present) < 2:
            return np.nan
        weights = np.ones(len(target)) if weights is None else weights
        if scores.shape[1] == 1:
            return _outranks(target == 1, scores[:, 0], weights)
        return float(np.mean([_outranks(target == c, scores[:, c], weights) for c in present]))


def _outranks(in_class: Array, scores: Array, weights: Array) -> float:
    """The chance that a row of the class scores above another, with a tie as half.

    roc_auc_score spends more on checking its input than tuning does on a fit.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    # The weight at each distinct score, of the class's rows and of the others.
    hits = np.bincount(ranks, np.where(in_class, weights, 0))
    alarms = np.bincount(ranks, np.where(in_class, 0, weights))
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
        variance = np.average((target - np.average(target, weights=weights)) ** 2, weights=weights)
        return float(1 - np.average((target - scores[:, 0]) ** 2, weights=weights) / variance)


class Pearson(Metric):
    """The correlation of the predictions with the target, which is 0 for a constant prediction"""

    name = "pearson"
    heading = "Pearson"
    task = "regression"

    def __call__(self, target: Array, scores: Array, weights: Array | None = None) -> float:
        if not np.ptp(target):
            return np.nan
        if not np.ptp(scores[:, 0]):
            return 0.0  # leaving such a split out would flatter the method
        covariance = np.cov(target, scores[:, 0], aweights=weights)
        return float(covariance[0, 1] / np.sqrt(covariance.diagonal()).prod())
