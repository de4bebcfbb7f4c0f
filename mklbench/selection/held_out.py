"""How well some blocks predict, with every row held out once."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from mklbench.core.arrays import Array
from mklbench.data import splits
from mklbench.data.targets.classes import predicted_class
from mklbench.fitting.fit import Fit
from mklbench.fitting.metrics import R2, Accuracy, BalancedAccuracy
from mklbench.fitting.model import link_of, metric_scores
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import Fold
from mklbench.objective.penalty import Penalty
from mklbench.records.selection import Estimate
from mklbench.selection.blocks import Blocks
from mklbench.selection.side_fits import SideFits

FOLDS = 5
PAST_THE_BEST = 1.03  # a path ends where the held-out loss is this many times its least
CAUTIOUS = 0.75  # the share of the fall in that loss that a cautious fit has made


@dataclass(frozen=True, eq=False)
class Stage:
    """A place on a penalty's path. Each fold has its own grid of lam."""

    place: int
    fits: Sequence[Fit]  # one for each fold
    outputs: Array  # (n, outputs), each from the fit that did not see the row
    losses: Array  # (folds,)

    @property
    def loss(self) -> float:
        return float(self.losses.sum())


@dataclass(frozen=True, eq=False)
class CrossFit:
    stages: Sequence[Stage]
    fold: Array  # (n,) that which holds each row out

    @cached_property
    def best(self) -> Stage:
        return min(self.stages, key=lambda stage: stage.loss)

    @property
    def outputs(self) -> Array:
        """(n, outputs) Each fold takes the stage that did best in the others."""
        chosen = np.argmin([stage.loss - stage.losses for stage in self.stages], axis=0)[self.fold]
        return np.asarray(np.array([s.outputs for s in self.stages])[chosen, range(len(chosen))])

    @property
    def cautious(self) -> Stage:
        """Near the best lam, a few rows that are hard to predict make up the loss."""
        first = self.stages[0].loss
        return next(s for s in self.stages if first - s.loss >= CAUTIOUS * (first - self.best.loss))


class CrossValidation:
    """Each fold has its own factors: a norm over all rows would shrink the held-out outputs."""

    def __init__(self, blocks: Blocks, side_fits: SideFits, seed: int) -> None:
        self.blocks, self.side_fits, self.training = blocks, side_fits, blocks.training
        self.data = data = self.training.data
        self.folds, self._fold = list[Fold](), np.empty(len(data), dtype=int)
        for k, (rows, held) in enumerate(splits.folds(data, FOLDS, seed)):
            part = Training(data.take(rows), self.training.model_spec)
            part.factored(part.model_spec.kernels)
            self.folds.append(Fold(part, data.take(held)))
            self._fold[held] = k
        self._subjects = splits.group_labels(data)
        balanced = self.metric == BalancedAccuracy.name
        weights = 1 / np.bincount(data.target)[data.target] if balanced else np.ones(len(data))
        self._shares = weights / weights.sum()  # of the rows in a mean

    def joined(self, parts: Iterable[Array]) -> Array:
        """The values of each fold's held-out rows, in the order of all rows."""
        return np.concatenate(list(parts))[np.argsort(np.argsort(self._fold, kind="stable"))]

    def in_folds(self, marked: Sequence[bool]) -> Array:
        """(n,) Whether each row is held out by one of the marked folds."""
        return np.asarray(marked)[self._fold]

    def baseline(self) -> Array:
        """The outputs of the covariates alone."""
        return self.joined(
            fold.training.without_kernels().outputs(fold.held_out.samples) for fold in self.folds
        )

    def fit(self, chosen: Collection[int], penalties: Sequence[Penalty]) -> CrossFit:
        kernels = self.blocks.kernels(chosen)
        folds = [Fold(fold.training.on_kernels(kernels), fold.held_out) for fold in self.folds]
        return CrossFit(
            [s for penalty in penalties for s in self._path(folds, penalty)], self._fold
        )

    def _path(self, folds: Sequence[Fold], penalty: Penalty) -> Iterator[Stage]:
        side_fits, least = self.side_fits, np.inf
        paths = (
            side_fits.path(f.training, side_fits.lams(f.training, penalty), penalty) for f in folds
        )
        for place, fits in enumerate(zip(*paths)):
            outputs = self.joined(map(Fold.outputs, folds, fits))
            losses = np.bincount(self._fold, self.training.weights * self.losses(outputs))
            yield (stage := Stage(place, fits, outputs, losses))
            if stage.loss > PAST_THE_BEST * (least := min(least, stage.loss)) and place > 1:
                return

    def losses(self, outputs: Array) -> Array:
        """(n,)"""
        pairs, loss = zip(self.data.loss_targets, outputs.T), self.training.model_spec.loss
        return np.asarray(np.mean([loss.excess(y, f) for y, f in pairs], axis=0))

    @property
    def metric(self) -> str:
        if not self.data.classes:
            return R2.name
        return (
            BalancedAccuracy.name
            if self.training.model_spec.options.class_weight
            else Accuracy.name
        )

    def scores(self, outputs: Array) -> Array:
        """(n,) Their `mean` is the metric."""
        y = self.data.target
        if self.data.classes:
            return np.asarray(predicted_class(outputs) == y, dtype=float)
        # R2 is a ratio of two means. Each row has its part in both, and for a constant they cancel.
        predicted = metric_scores(outputs, link_of(self.training.model_spec.loss), None)
        errors, deviations = (y - predicted[:, 0]) ** 2, (y - y.mean()) ** 2
        variance = deviations.mean() or 1
        unexplained = errors.mean() / variance
        return np.asarray(1 - unexplained - (errors - unexplained * deviations) / variance)

    def mean(self, values: Array) -> Estimate:
        """Its interval is over subjects. Each also trains the fits that the others are judged by,
        which can double the variance.
        """
        mean = self._shares @ values
        parts = np.bincount(self._subjects, self._shares * (values - mean))
        error = np.sqrt(2 * np.sum(parts**2) * len(parts) / (len(parts) - 1))
        half_width = stats.t.isf(0.025, len(parts) - 1) * error if np.ptp(values) else np.nan
        return Estimate(value=mean, half_width=half_width)
