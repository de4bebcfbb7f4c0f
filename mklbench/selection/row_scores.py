"""A metric as one value for each row, so that differences in it get paired intervals."""

import math
from dataclasses import replace

import numpy as np
from scipy import stats

from mklbench.core.arrays import Array
from mklbench.data import splits
from mklbench.data.dataset import Samples
from mklbench.extension.registry import registry
from mklbench.fitting import jackknife
from mklbench.fitting.metrics import R2, Accuracy, BalancedAccuracy, Metric
from mklbench.fitting.model import link_of, metric_scores
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import row_losses
from mklbench.records.columns import limits
from mklbench.records.selection import Estimate

LOSS = "loss"


class RowScores:
    """Scores held-out outputs for all of some rows, by the metric that blocks are measured by."""

    def __init__(self, training: Training, fold_of_row: Array) -> None:
        self._fold_of_row = fold_of_row
        self._training = training
        self._data = data = training.data
        self._metric = metric = _metric(training)
        self.name = metric.name if metric else LOSS
        self.sign = 1 if metric and metric.greater_is_better else -1  # makes more better

        self._subjects = splits.group_labels(data)
        by_fold = (np.flatnonzero(fold_of_row == k) for k in np.unique(fold_of_row))
        featureless = replace(data, samples=Samples(np.empty((len(data), 0))))
        self._folds = [(rows, featureless.take(rows)) for rows in by_fold]
        weights = np.ones(len(data))
        if metric is None:
            weights = training.weights
        elif type(metric) is BalancedAccuracy:
            weights = 1 / np.bincount(data.target)[data.target]
        elif type(metric) not in (R2, Accuracy):
            self._subjects = _pooled(self._subjects, fold_of_row)
        self._shares = weights / weights.sum()  # of the rows in a mean

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """The least and the greatest score, where there is one."""
        least, most = limits(self.name)
        floor = least if math.isfinite(least) else None
        ceiling = most if math.isfinite(most) else None
        return floor, ceiling

    def __call__(self, outputs: Array) -> Array:
        """(n,) A value for each row, such that `mean` of the values is the metric."""
        data, model_spec = self._data, self._training.model_spec
        if self._metric is None:
            return self.losses(outputs)
        scores = metric_scores(outputs, link_of(model_spec.loss), None)
        if type(self._metric) is R2:
            return _parts_of_r2(data.target, data.target_type.predicted(scores))
        if type(self._metric) in (Accuracy, BalancedAccuracy):
            return np.asarray(data.target_type.predicted(scores) == data.target, dtype=float)
        return self._over_folds(self._metric, scores)

    def losses(self, outputs: Array) -> Array:
        """(n,) Each row's loss. Under Cox's, a row is compared with those of its own fold."""
        losses = np.empty(len(outputs))
        for rows, fold in self._folds:
            losses[rows] = row_losses(self._training.model_spec, fold, outputs[rows])
        return losses

    def _over_folds(self, metric: Metric, scores: Array) -> Array:
        """(n,) Values whose mean is the metric's mean over the folds in which it is defined.

        A score such as AUC, if taken over all folds together, would rank the folds' intercepts.
        """
        values = np.empty(len(scores))
        for fold in np.unique(self._fold_of_row):
            rows = self._fold_of_row == fold
            target, subjects = self._data.target[rows], self._subjects[rows]
            values[rows] = _by_jackknife(metric, target, scores[rows], subjects)
        is_defined = ~np.isnan(values)
        if not is_defined.any():
            return values
        mean = values[is_defined].mean()
        return np.asarray(np.where(is_defined, mean + (values - mean) / is_defined.mean(), mean))

    def mean(self, values: Array) -> Estimate:
        """The mean of the rows' values, with a 95% interval over the subjects."""
        mean = self._shares @ values
        by_subject = np.bincount(self._subjects, self._shares * (values - mean))
        count = len(by_subject)
        # A subject also trains the fits that judge the others, which can double the variance.
        error = np.sqrt(2 * np.sum(by_subject**2) * count / (count - 1))
        half_width = stats.t.isf(0.025, count - 1) * error if np.ptp(values) else np.nan
        return Estimate(value=mean, half_width=half_width)


def _metric(training: Training) -> Metric | None:
    """The user's metric, or else the one that suits the target. None stands for the loss."""
    model_spec = training.model_spec
    asks_for_loss = not model_spec.calibrated
    if model_spec.metric or asks_for_loss:
        return model_spec.metric
    if training.data.classes and model_spec.options.class_weight:
        return BalancedAccuracy()
    usual: Metric = registry().create("metrics", training.data.target_type.explained_score)
    return usual


def _pooled(subjects: Array, fold_of_row: Array) -> Array:
    """(n,) Pool the subjects within each fold, where they are too many for the jackknife."""
    if subjects.max() < jackknife.MOST_GROUPS:
        return subjects
    n_folds = fold_of_row.max() + 1
    pools = subjects % (jackknife.MOST_GROUPS // n_folds)
    return np.unique(pools * n_folds + fold_of_row, return_inverse=True)[1]


def _by_jackknife(metric: Metric, target: Array, scores: Array, subjects: Array) -> Array:
    """(n,) The metric, plus each subject's influence on it, shared among the subject's rows."""
    whole = metric(target, scores)

    def score(rows: Array) -> float:
        without = metric(target[rows], scores[rows])
        return whole if np.isnan(without) else without  # a class may have only that subject

    _, groups, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
    influences = (jackknife.pseudo_values(score, groups) - whole) * sizes.mean() / sizes
    return np.asarray(whole + influences[groups])


def _parts_of_r2(y: Array, predicted: Array) -> Array:
    """(n,) Values whose mean is R2, and whose spread gives its standard error.

    R2 = 1 - mean(errors) / mean(deviations). A row's value is R2 plus the row's first-order
    influence on that ratio, as in the delta method.
    """
    errors = (y - predicted) ** 2
    deviations = (y - y.mean()) ** 2
    variance = deviations.mean() or 1
    unexplained = errors.mean() / variance
    return np.asarray(1 - unexplained - (errors - unexplained * deviations) / variance)
