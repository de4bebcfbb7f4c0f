"""What one setting of a penalty costs on the held-out rows of every fold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.fitting.calibration import Calibration, HeldOut, calibrate, log_losses
from mklbench.fitting.fit import Fit
from mklbench.fitting.metrics import Metric
from mklbench.fitting.model import link_of, metric_scores
from mklbench.fitting.tuning.folds import Fold, row_losses


@dataclass(frozen=True, eq=False)
class Attempt:
    """One setting, fitted in every fold."""

    lam: float  # of the final fit that it stands for
    fits: list[Fit]
    costs: Array  # (folds,) smaller is better; NaN where the metric is not defined
    error: float  # the standard error of their mean
    # Each held-out row's weighted loss. They add up to `loss`, which unlike a metric is smooth.
    parts: Array
    calibration: Callable[[], Calibration] | None  # makes that of the final fit, if it is chosen

    @cached_property
    def loss(self) -> float:
        """The mean held-out loss, which steers the search."""
        return float(self.parts.sum())

    @property
    def is_cut(self) -> bool:
        """Whether the limit on the rank cuts a kernel in any fold."""
        return any(fit.space.factors.cut.any() for fit in self.fits)

    def beats(self, other: "Attempt") -> bool:
        """Whether it costs less than `other`, and its loss is lower by over one standard error.

        The standard error is that of the sum of the rows' paired differences.
        """
        gains = other.parts - self.parts
        return bool(self.cost < other.cost and gains.sum() > gains.std() * np.sqrt(len(gains)))

    @cached_property
    def cost(self) -> float:
        """What tuning chooses by: the mean of the folds' costs."""
        return float(self.costs[~np.isnan(self.costs)].mean())


def judge(folds: Sequence[Fold], lam: float, fits: list[Fit]) -> Attempt:
    """Score each fold's fit on its held-out rows, as an attempt at a final fit with `lam`.

    A fold's cost is the tuning metric if there is one, and else its mean loss. For a calibrated
    classifier that is the log loss of its calibrated outputs.
    """
    model_spec = folds[0].training.model_spec
    outputs = [fold.outputs(fit) for fold, fit in zip(folds, fits)]
    calibration = None
    calibrations: Sequence[Calibration | None] = [None] * len(folds)
    if folds[0].held_out.classes and model_spec.calibrated:
        held = [HeldOut(f, fold.held_out.target, fold.weights) for fold, f in zip(folds, outputs)]
        calibration, by_fold = calibrate(held)
        losses = list(map(log_losses, by_fold, held))
        calibrations = by_fold
    else:
        scale = fits[0].space.target_scale
        losses = [
            row_losses(model_spec, fold.held_out, f, scale) for fold, f in zip(folds, outputs)
        ]

    metric = model_spec.metric
    if metric:
        costs = np.array([_cost(metric, *each) for each in zip(folds, outputs, calibrations)])
    else:
        costs = np.array([by_row.dot(fold.shares) for by_row, fold in zip(losses, folds)])
    defined = costs[np.isfinite(costs)]
    n_defined = len(defined)
    if not n_defined:
        raise InputError("the tuning metric is not defined on any fold")

    if n_defined > 1:  # the standard error of the mean over the folds
        deviations = defined - defined.mean()
        error = math.hypot(*deviations) / math.sqrt(n_defined * (n_defined - 1))
    elif metric:
        error = 0.0
    else:  # one fold has only the spread of its rows to go by
        error = float(np.linalg.norm(folds[0].shares * (losses[0] - costs[0])))
    weighted = [by_row * fold.shares for by_row, fold in zip(losses, folds)]
    parts = np.concatenate(weighted) / len(folds)
    return Attempt(lam, fits, costs, error, parts, calibration)


def _cost(metric: Metric, fold: Fold, outputs: Array, calibration: Calibration | None) -> float:
    """The metric on a fold's held-out rows, with the sign that makes smaller better."""
    scores = metric_scores(outputs, link_of(fold.training.model_spec.loss), calibration)
    value = metric.weighted(fold.held_out.target, scores, fold.held_out.weights)
    return -value if metric.greater_is_better else value
