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
    # Each held-out row's part in a cost that is positive and smooth whatever the metric.
    parts: Array
    calibration: Callable[[], Calibration] | None  # makes that of the final fit, if it is chosen

    @cached_property
    def loss(self) -> float:
        """The mean held-out loss, which steers the search."""
        return float(self.parts.sum())

    def beats(self, other: "Attempt") -> bool:
        """Whether it is better by more than the standard error of their rows' differences."""
        gains = other.parts - self.parts
        return bool(self.cost < other.cost and gains.sum() > gains.std() * np.sqrt(len(gains)))

    @cached_property
    def cost(self) -> float:
        """What tuning chooses by: the mean of the folds' costs."""
        return float(self.costs[~np.isnan(self.costs)].mean())


def judge(folds: Sequence[Fold], lam: float, fits: list[Fit]) -> Attempt:
    """Score each fold's fit on its held-out rows. They stand for a final fit at `lam`."""
    model_spec = folds[0].training.model_spec
    outputs = [fold.outputs(fit) for fold, fit in zip(folds, fits)]
    calibration = None
    calibrations: Sequence[Calibration | None] = [None] * len(folds)
    if folds[0].held_out.classes and model_spec.calibrated:
        held = [HeldOut(f, fold.held_out.target, fold.weights) for fold, f in zip(folds, outputs)]
        calibration, by_fold = calibrate(held)
        losses = [log_losses(own, held_out) for own, held_out in zip(by_fold, held)]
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
        costs = np.array([own.dot(fold.shares) for own, fold in zip(losses, folds)])
    defined = costs[np.isfinite(costs)]
    if not len(defined):
        raise InputError("the tuning metric is not defined on any fold")

    if len(defined) > 1:
        error = math.hypot(*defined - defined.mean()) / math.sqrt(len(defined) * (len(defined) - 1))
    elif metric:
        error = 0.0
    else:  # one fold has only the spread of its rows to go by
        error = float(np.linalg.norm(folds[0].shares * (losses[0] - costs[0])))
    parts = np.concatenate([own * fold.shares for own, fold in zip(losses, folds)]) / len(folds)
    return Attempt(lam, fits, costs, error, parts, calibration)


def _cost(metric: Metric, fold: Fold, outputs: Array, calibration: Calibration | None) -> float:
    """The metric on a fold's held-out rows, with the sign that makes smaller better."""
    scores = metric_scores(outputs, link_of(fold.training.model_spec.loss), calibration)
    value = metric.weighted(fold.held_out.target, scores, fold.held_out.weights)
    return -value if metric.greater_is_better else value
