"""How well some blocks predict, with every row held out once."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data import splits
from mklbench.fitting.fit import Fit
from mklbench.fitting.model_building import model_without_kernels
from mklbench.fitting.tuning.folds import Fold, inner_folds
from mklbench.objective.penalty import Penalty
from mklbench.selection.blocks import Blocks
from mklbench.selection.row_scores import RowScores
from mklbench.selection.side_fits import SideFits

FOLDS = 5
PAST_THE_BEST = 1.03  # a path ends where the held-out loss is this many times its lowest so far
CAUTIOUS = 0.75  # a cautious stage has come this share of the way from the first loss to the lowest


@dataclass(frozen=True, eq=False)
class Stage:
    """The folds' fits at one place on a penalty's path. Each fold has its own grid of lam."""

    place: int  # in the grids of lam, from 0 at the largest
    fits: Sequence[Fit]  # one for each fold
    outputs: Array  # (n, outputs), each from the fit that did not see the row
    losses: Array  # (folds,)

    @property
    def loss(self) -> float:
        """The held-out loss of all folds together."""
        return float(self.losses.sum())


@dataclass(frozen=True, eq=False)
class CrossFit:
    """Every stage that was tried for one set of blocks."""

    stages: Sequence[Stage]
    fold_of_row: Array  # (n,) the fold that holds each row out

    @cached_property
    def best(self) -> Stage:
        """The stage of least held-out loss."""
        return min(self.stages, key=lambda stage: stage.loss)

    @property
    def outputs(self) -> Array:
        """(n, outputs) Held-out outputs. Each fold takes the stage that did best in the others."""
        losses_in_others = [stage.loss - stage.losses for stage in self.stages]
        stage_of_row = np.argmin(losses_in_others, axis=0)[self.fold_of_row]
        by_stage = np.array([stage.outputs for stage in self.stages])
        return np.asarray(by_stage[stage_of_row, range(len(stage_of_row))])

    @property
    def cautious(self) -> Stage:
        """The first stage whose loss has fallen most of the way to the best stage's.

        It ranks features more steadily than the best, whose loss comes from a few hard rows.
        """
        first = self.stages[0].loss
        enough = CAUTIOUS * (first - self.best.loss)
        return next(stage for stage in self.stages if first - stage.loss >= enough)


class CrossValidation:
    """Fits any set of blocks on the same folds, and scores it row by row.

    Each fold has its own factors: a norm over all rows would shrink the held-out outputs.
    """

    def __init__(self, blocks: Blocks, side_fits: SideFits, seed: int) -> None:
        self.blocks = blocks
        self.side_fits = side_fits
        self.training = blocks.training
        self.data = data = self.training.data

        row_splits = splits.folds(data, FOLDS, seed)
        self.folds = inner_folds(self.training, seed, row_splits)
        for fold in self.folds:  # once, for every set of blocks
            fold.training.factored(self.training.model_spec.kernels)
        self._fold_of_row = np.empty(len(data), dtype=int)
        for k, (_, held_out) in enumerate(row_splits):
            self._fold_of_row[held_out] = k

        self.scores = RowScores(self.training, self._fold_of_row)

    def joined(self, by_fold: Iterable[Array]) -> Array:
        """Put the values of each fold's held-out rows into the order of all rows."""
        rows_by_fold = np.argsort(self._fold_of_row, kind="stable")
        return np.concatenate(list(by_fold))[np.argsort(rows_by_fold)]

    def in_folds(self, marked: Sequence[bool]) -> Array:
        """(n,) Whether each row is held out by one of the marked folds."""
        return np.asarray(marked)[self._fold_of_row]

    @cached_property
    def baseline(self) -> Array:
        """(n, outputs) The held-out outputs of the covariates alone."""
        return self.joined(
            model_without_kernels(fold.training).outputs(fold.held_out.samples)
            for fold in self.folds
        )

    def fit(self, chosen: Collection[int], penalties: Sequence[Penalty]) -> CrossFit:
        """Follow each penalty's path with only the chosen blocks."""
        kernels = self.blocks.kernels(chosen)
        folds = [Fold(fold.training.on_kernels(kernels), fold.held_out) for fold in self.folds]
        stages = [stage for penalty in penalties for stage in self._path(folds, penalty)]
        return CrossFit(stages, self._fold_of_row)

    def _path(self, folds: Sequence[Fold], penalty: Penalty) -> Iterator[Stage]:
        """Lower lam in all folds together, until the held-out loss has clearly turned up."""
        paths = []
        for fold in folds:
            lams = self.side_fits.lams(fold.training, penalty)
            paths.append(self.side_fits.path(fold.training, lams, penalty))
        lowest_loss = np.inf
        for place, fits in enumerate(zip(*paths)):
            outputs = self.joined(fold.outputs(fit) for fold, fit in zip(folds, fits))
            losses = np.bincount(self._fold_of_row, self.training.weights * self.losses(outputs))
            stage = Stage(place, fits, outputs, losses)
            yield stage
            lowest_loss = min(lowest_loss, stage.loss)
            if place > 1 and stage.loss > PAST_THE_BEST * lowest_loss:
                return

    def losses(self, outputs: Array) -> Array:
        """(n,) Each row's loss."""
        return self.scores.losses(outputs)
