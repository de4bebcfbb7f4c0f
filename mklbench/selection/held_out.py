"""How well some blocks predict, with every row held out once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mklbench.core.arrays import Array
from mklbench.data import splits
from mklbench.fitting.metrics import R2, Accuracy, BalancedAccuracy, predicted_class
from mklbench.fitting.model import free_rows
from mklbench.fitting.rows import signed_targets
from mklbench.fitting.training import Fit, Training
from mklbench.records.selection import Estimate
from mklbench.selection.blocks import Blocks
from mklbench.selection.fitter import Fitter

FOLDS = 5
PAST_THE_BEST = 1.03  # a path ends where the held-out loss is this many times its least
CAUTIOUS = 0.75  # the share of the fall in that loss that a cautious fit has made


@dataclass(frozen=True, eq=False)
class CrossFit:
    outputs: Array  # (n, outputs), each from the fit that did not see the row
    lams: Array  # of all rows, as far down as the folds went
    lam: float  # the best for all rows
    # Each fold's fit at a larger lam, and their outputs. Near the best lam, a few rows that are
    # hard to predict make up the loss, and would decide which features seem to matter.
    cautious_fits: Sequence[Fit]
    cautious_outputs: Array


class CrossValidation:
    def __init__(self, blocks: Blocks, fitter: Fitter, seed: int) -> None:
        self.blocks, self.fitter, self.training = blocks, fitter, blocks.training
        self.data = data = self.training.data
        self.splits, self._subjects = splits.folds(data, FOLDS, seed), splits.group_labels(data)
        self.fold = np.empty(len(data), dtype=int)
        for k, (_, held) in enumerate(self.splits):
            self.fold[held] = k
        self._free = free_rows(data.samples, data.schema, self.training.encoder)
        balanced = self.metric == BalancedAccuracy.name
        weights = 1 / np.bincount(data.target)[data.target] if balanced else np.ones(len(data))
        self._shares = weights / weights.sum()  # of the rows in a mean

    def own(self, by_fold: Array) -> Array:
        """(n, outputs) Of (folds, outputs, n), each row's values in the fold that held it out."""
        return np.asarray(by_fold[self.fold, :, np.arange(len(self.fold))])

    def baseline(self) -> Array:
        """The outputs of the covariates alone."""
        models = (self.training.on_rows(rows).without_kernels() for rows, _ in self.splits)
        return self.own(np.array([model.free @ self._free for model in models]))

    def fit(self, chosen: Collection[int]) -> CrossFit:
        """Each fold has its own grid of lam, and takes the place that did best in the others."""
        whole = self.training.on_kernels(self.blocks.kernels(chosen))
        lams, parts = self.fitter.lams(whole), [whole.on_rows(rows) for rows, _ in self.splits]
        paths = (self.fitter.path(part, self.fitter.lams(part)) for part in parts)
        tried, outputs, losses = [], [], []
        for fits in zip(*paths):
            tried.append(fits)
            outputs.append(np.array([self._outputs(*pair) for pair in zip(parts, fits)]))
            weighted = self.training.weights * self.losses(self.own(outputs[-1]))
            losses.append(np.bincount(self.fold, weighted))
            if len(losses) > 2 and losses[-1].sum() > PAST_THE_BEST * min(map(np.sum, losses)):
                break
        totals = np.sum(losses, axis=1)
        best = (totals[:, None] - np.array(losses)).argmin(axis=0)
        cautious = int(np.argmax(totals[0] - totals >= CAUTIOUS * (totals[0] - totals.min())))
        return CrossFit(
            self.own(np.array([outputs[at][k] for k, at in enumerate(best)])),
            lams[: len(tried)],
            float(lams[totals.argmin()]),
            tried[cautious],
            self.own(outputs[cautious]),
        )

    def _outputs(self, part: Training, fit: Fit) -> Array:
        return np.asarray(fit.v @ fit.space.factors.matrix + fit.b @ part.free_basis @ self._free)

    def losses(self, outputs: Array) -> Array:
        """(n,)"""
        pairs, loss = zip(signed_targets(self.data), outputs.T), self.training.recipe.loss
        return np.asarray(np.mean([loss.value(y, f) for y, f in pairs], axis=0))

    @property
    def metric(self) -> str:
        if not self.data.classes:
            return R2.name
        return BalancedAccuracy.name if self.training.recipe.options.class_weight else Accuracy.name

    def scores(self, outputs: Array) -> Array:
        """(n,) Their `mean` is the metric."""
        y = self.data.target
        if self.data.classes:
            return np.asarray(predicted_class(outputs) == y, dtype=float)
        return np.asarray(1 - (y - outputs[:, 0]) ** 2 / (y.var() or 1))

    def mean(self, values: Array) -> Estimate:
        """Its interval is over subjects. Each also trains the fits that the others are judged by,
        which can double the variance.
        """
        mean = self._shares @ values
        parts = np.bincount(self._subjects, self._shares * (values - mean))
        error = np.sqrt(2 * np.sum(parts**2) * len(parts) / (len(parts) - 1))
        half_width = stats.t.isf(0.025, len(parts) - 1) * error if np.ptp(values) else np.nan
        return Estimate(value=mean, half_width=half_width)
