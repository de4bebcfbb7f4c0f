"""Prediction intervals for a regression, from the errors that it made on held-out rows.

An interval is the prediction plus two quantiles of those errors, as in conformal prediction. The
errors are first divided by their usual size at that prediction, since the noise of prices or counts
grows with their mean. A count's is divided before that by the deviation that its mean implies,
which holds for any exposure.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset
from mklbench.objective.losses import Loss

BIN_ROWS, MOST_BINS = 60, 5  # the errors' size is judged in bins of so many independent rows
POOLING = 0.1  # a bin's size is pulled this far towards that of all, which keeps it above zero
LEAST_VARIANCE = 0.05  # of a count, so that one event where none is expected is no huge error
MOST_ERRORS = 2000  # that are kept; more would not move a quantile


class Forecasts(NamedTuple):
    """Some held-out rows, and the (n, 1) predictions of a fit that never saw them."""

    rows: Dataset
    scores: Array


def takes_intervals(data: Dataset) -> bool:
    """Whether the target is one number, which an interval can hold."""
    return data.target_type.has_units


def require_level(level: float) -> None:
    """Refuse a level that is no probability."""
    if not 0 < level < 1:
        raise InputError(f"an interval's level lies between 0 and 1, as 0.9 does; got {level:g}")


@dataclass(frozen=True, eq=False)
class Intervals:
    """The distribution of a regression's held-out errors."""

    knots: Array  # (bins,) predictions, rising
    spreads: Array  # (bins,) the usual size of an error at each
    errors: Array  # rising, each divided by its spread
    chances: Array  # for each, the chance that a new row's error is smaller
    dispersion: Array  # () see `_count_deviations`; NaN unless the target is a count

    @classmethod
    def of(cls, folds: list[Forecasts], link: Loss | None = None) -> "Intervals":
        """Learn from the forecasts of folds that divide no subject.

        Under a loss with a `link`, a target of whole numbers from 0 up is a count.
        """
        predicted = np.concatenate([fold.scores[:, 0] for fold in folds])
        targets = np.concatenate([fold.rows.target for fold in folds])
        errors = targets - predicted
        weights = np.concatenate([_weights(fold.rows) for fold in folds])
        has_weight = weights > 0
        predicted, errors, weights = predicted[has_weight], errors[has_weight], weights[has_weight]
        shares = weights / weights.sum()
        dispersion = np.array(np.nan)
        if link is not None and (targets == np.abs(targets).round()).all():
            beyond_poisson = max(shares @ (errors**2 - predicted), 0)
            dispersion = np.array(beyond_poisson / (shares @ predicted**2 or 1))
            errors = errors / _count_deviations(predicted, dispersion)
        independent = 1 / shares.dot(shares)
        if folds[0].rows.clusters is not None:
            subjects = np.concatenate([np.asarray(fold.rows.clusters) for fold in folds])
            independent /= _design_effect(errors, shares, subjects[has_weight])
        knots, spreads = _spreads(predicted, errors, independent)
        errors = errors / np.interp(predicted, knots, spreads)

        order = np.argsort(errors)
        midpoints = shares[order].cumsum() - shares[order] / 2
        # Of n independent errors, a new one is below the i-th with the chance i / (n + 1).
        chances = (independent * midpoints + 0.5) / (independent + 1)
        kept = np.linspace(0, len(order) - 1, min(len(order), MOST_ERRORS)).round().astype(int)
        return cls(knots, spreads, errors[order[kept]], chances[kept], dispersion)

    def around(self, predicted: Array, level: float) -> Array:
        """(n, 2) The intervals that hold these predictions, and a share `level` of the targets."""
        spreads = np.interp(predicted, self.knots, self.spreads)
        least = np.full(len(predicted), -np.inf)
        if not np.isnan(self.dispersion):
            spreads *= _count_deviations(predicted, self.dispersion)
            least = np.minimum(predicted, 0)
        ends = predicted[:, None] + spreads[:, None] * self._quantiles(level)
        return np.asarray(np.maximum(ends, least[:, None]))

    def _quantiles(self, level: float) -> Array:
        """The two errors between which a new one lies with the chance `level`."""
        require_level(level)
        # The chance of passing the most extreme error on one side, less a margin for rounding.
        beyond = (self.chances[0] + 1 - self.chances[-1]) / 2 - 1e-12
        tail = (1 - level) / 2
        if tail >= beyond:
            low, high = np.interp([tail, 1 - tail], self.chances, self.errors)
            return np.array([min(low, 0), max(high, 0)])
        if 1 - level >= beyond:  # too few errors to judge each side alone
            return np.asarray(np.array([-1.0, 1.0]) * np.abs(self.errors).max())
        raise InputError(
            f"an interval of level {level:g} needs {ceil(level / (1 - level) - 1e-9)} independent "
            f"training rows; this model supports a level of {int(1000 * (1 - beyond)) / 1000:g}"
        )


def _weights(rows: Dataset) -> Array:
    return np.ones(len(rows)) if rows.weights is None else rows.weights


def _count_deviations(means: Array, dispersion: Array) -> Array:
    """The standard deviations of counts whose variance is mean + dispersion * mean^2."""
    return np.asarray(np.sqrt(np.maximum(means + dispersion * means**2, LEAST_VARIANCE)))


def _spreads(predicted: Array, errors: Array, independent: float) -> tuple[Array, Array]:
    """The middle of each bin of the predictions, and the mean absolute error there."""
    n_bins = min(max(round(independent) // BIN_ROWS, 1), MOST_BINS)
    # Equal predictions share a bin, so that a constant model has only one.
    edges = np.sort(predicted)[np.arange(1, n_bins) * len(errors) // n_bins]
    _, bins, counts = np.unique(
        np.searchsorted(edges, predicted, "right"), return_inverse=True, return_counts=True
    )
    sizes = np.bincount(bins, np.abs(errors)) / counts
    overall = np.abs(errors).mean() or 1.0
    return np.bincount(bins, predicted) / counts, (1 - POOLING) * sizes + POOLING * overall


def _design_effect(errors: Array, shares: Array, subjects: Array) -> float:
    """How many rows are worth one independent row, since a subject's errors are alike.

    It is the variance of the errors' mean size over subjects, as a multiple of that over rows.
    """
    _, subject_of_row = np.unique(subjects, return_inverse=True)
    deviations = shares * (np.abs(errors) - shares @ np.abs(errors))
    by_subject = np.bincount(subject_of_row, deviations)
    return max(float(by_subject @ by_subject / (deviations @ deviations or 1)), 1.0)
