"""Held-out rows, and what a fit costs on them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.fitting.calibration import Calibration, HeldOut, calibrate, log_losses
from mklbench.fitting.model import free_rows
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.resources.clock import off_the_clock
from mklbench.fitting.rows import row_weights
from mklbench.fitting.training import Fit, Training
from mklbench.kernels.factors import Factors


@dataclass(frozen=True, eq=False)
class Fold:
    training: Training
    held_out: Dataset
    share: float = 1.0  # of the final fit's rows, that its training has
    _extended: dict[Factors, Array] = field(default_factory=dict)

    def extended(self, factors: Factors) -> Array:
        """(R + free, n) The factors and the unpenalised rows, on the held-out rows."""
        if factors not in self._extended:
            samples, training = self.held_out.samples, self.training
            free = training.free_basis @ free_rows(samples, self.held_out.schema, training.encoder)
            rows = (embedding(samples, training.encoder) for embedding in factors.embeddings)
            with off_the_clock():
                self._extended[factors] = np.vstack([*rows, free])
        return self._extended[factors]

    @cached_property
    def weights(self) -> Array:
        """Of the held-out rows."""
        return row_weights(self.held_out, self.training.model_spec)

    @cached_property
    def shares(self) -> Array:
        return np.asarray(self.weights / self.weights.sum())

    def lam(self, final: float) -> float:
        """The match of the final fit's lam on fewer rows, where the noise is larger."""
        return float(final / np.sqrt(self.share))

    def outputs(self, fit: Fit) -> Array:
        """(n, outputs)"""
        coefficients = np.concatenate([fit.v, fit.b], 1)
        return np.asarray(coefficients.dot(self.extended(fit.space.factors)).T)


def inner_folds(
    training: Training, seed: int, given: Iterable[splits.Split] | None = None
) -> list[Fold]:
    """Each fold learns its own imputation, scaling and factors. Rows of no weight are in none."""
    data, model_spec, counts = training.data, training.model_spec, training.weights > 0
    if given is None:
        rows = np.flatnonzero(counts)
        drawn = splits.folds(
            data if counts.all() else data.take(rows), model_spec.options.folds, seed
        )
        given = ((rows[train], rows[held_out]) for train, held_out in drawn)
    sides = ([np.asarray(side)[counts[side]] for side in split] for split in given)
    folds = [
        Fold(Training(data.take(train), model_spec), data.take(held_out), len(train) / counts.sum())
        for train, held_out in sides
        if len(train) and len(held_out)
    ]
    if not folds:
        raise InputError("no fold has both training rows and held-out rows")
    return folds


def mean_loss(model_spec: ModelSpec, data: Dataset, outputs: Array) -> float:
    return float(
        np.average(row_losses(model_spec, data, outputs), weights=row_weights(data, model_spec))
    )


def row_losses(model_spec: ModelSpec, data: Dataset, outputs: Array, unit: float = 1.0) -> Array:
    """(n,) The mean over the outputs, for the target divided by `unit`."""
    loss, pairs = model_spec.loss.in_units_of(unit), zip(data.loss_targets, outputs.T)
    return np.asarray(sum(loss.excess(y / unit, f / unit) for y, f in pairs) / outputs.shape[1])


@dataclass(frozen=True, eq=False)
class Attempt:
    """One setting, fitted in every fold."""

    lam: float  # of the final fit that it stands for
    fits: list[Fit]
    costs: Array  # (folds,) smaller is better; NaN where the metric is not defined
    error: float  # the standard error of their mean
    # Each held-out row's part in a cost that is positive and smooth whatever the metric.
    parts: Array
    calibration: Callable[[], Calibration] | None

    @cached_property
    def loss(self) -> float:
        """What steers the search."""
        return float(self.parts.sum())

    def beats(self, other: "Attempt") -> bool:
        """By more than the standard error of their difference, row by row."""
        gains = other.parts - self.parts
        return bool(self.cost < other.cost and gains.sum() > gains.std() * np.sqrt(len(gains)))

    @cached_property
    def cost(self) -> float:
        return float(self.costs[~np.isnan(self.costs)].mean())


def judge(folds: Sequence[Fold], lam: float, fits: list[Fit]) -> Attempt:
    model_spec, calibration = folds[0].training.model_spec, None
    held = [
        HeldOut(fold.outputs(fit), fold.held_out.target, fold.weights)
        for fold, fit in zip(folds, fits)
    ]
    scores: Iterable[Array] = [rows.outputs for rows in held]
    if folds[0].held_out.classes and model_spec.calibrated:
        calibration, judges = calibrate(held)
        losses = [log_losses(own, rows) for own, rows in zip(judges, held)]
        scores = map(Calibration.ranking_scores, judges, scores)
    else:
        unit = fits[0].space.unit
        losses = [row_losses(model_spec, fold.held_out, f, unit) for fold, f in zip(folds, scores)]
    costs = means = np.array([x.dot(fold.shares) for x, fold in zip(losses, folds)])
    if metric := model_spec.metric:
        sets = (fold.held_out for fold in folds)
        values = [metric.weighted(d.target, s, d.weights) for d, s in zip(sets, scores)]
        costs = np.array(values) * (-1 if metric.greater_is_better else 1)
    if not len(defined := costs[np.isfinite(costs)]):
        raise InputError("the tuning metric is not defined on any fold")
    if len(defined) > 1:
        error = math.hypot(*defined - defined.mean()) / math.sqrt(len(defined) * (len(defined) - 1))
    else:  # one fold has only the spread of its rows to go by
        error = 0.0 if metric else float(np.linalg.norm(folds[0].shares * (losses[0] - means[0])))
    parts = np.concatenate([x * fold.shares for x, fold in zip(losses, folds)]) / len(folds)
    return Attempt(lam, fits, costs, error, parts, calibration)
