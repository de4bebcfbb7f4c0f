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

# Where rows are repeated in place of weights, the base weight stands for this many copies. It is
# the least weight, unless the mean weight is over `MEAN_OVER_BASE` times that.
BASE_COPIES, MEAN_OVER_BASE = 10, 5


class Metric(Named):
    """A score of predictions against the target.

    Every registered metric is a column of the results, and can be used for tuning. A subclass sets
    `name` and `task`, and implements `__call__`, which may take a further parameter `weights`.

    Attributes
    ----------
    task : {"classification", "regression"}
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
            The true values, or class numbers.
        scores : ndarray of shape (n, outputs)
            The model's scores: one column, or one for each class if there are three or more.

        Returns
        -------
        float
            NaN if the metric is not defined on these rows.
        """

    def weighted(self, target: Array, scores: Array, weights: Array | None) -> float:
        """Score the predictions for weighted rows.

        A metric with no parameter `weights` sees each row repeated in proportion.

        Parameters
        ----------
        target : ndarray of shape (n,)
            The true values, or class numbers.
        scores : ndarray of shape (n, outputs)
            The model's scores: one column, or one for each class if there are three or more.
        weights : ndarray of shape (n,) or None
            The weight of each row. None weights them equally.

        Returns
        -------
        float
            NaN if the metric is not defined on these rows.
        """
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
        return float(metrics.r2_score(target, scores[:, 0], sample_weight=weights))
