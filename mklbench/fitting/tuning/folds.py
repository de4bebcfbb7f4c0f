"""The inner folds of some training rows, and the loss of outputs on held-out rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset
from mklbench.data.exposure import offsets
from mklbench.data.splits import Split
from mklbench.fitting.fit import Fit, Guess, output_units
from mklbench.fitting.model import free_rows
from mklbench.fitting.model_spec import USUAL_FOLDS, ModelSpec
from mklbench.fitting.resources.clock import Shared
from mklbench.fitting.rows import row_weights
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.fold_rows import enough_splits, weighted_splits
from mklbench.kernels.borrowing import Borrowed, pays
from mklbench.kernels.factors import Factors
from mklbench.kernels.orthogonal import FIRST_RANK
from mklbench.objective.posing import losses_by_row

TALL_FOLD = 1000  # the training rows from which fewer folds may do
FEW_USED = 0.2  # it pays to pick out the factors in use if they are less than this share


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to train on, and other rows on which to judge the fits."""

    training: Training
    held_out: Dataset
    share: float = 1.0  # its training rows, as a share of the final fit's
    positions: Array | None = None  # of the held-out rows, among the final fit's
    _extended: dict[Factors, Shared[Array]] = field(default_factory=dict)  # see `_on_held_out`

    @cached_property
    def weights(self) -> Array:
        """The weights of the held-out rows."""
        return row_weights(self.held_out, self.training.model_spec)

    @cached_property
    def shares(self) -> Array:
        """The weights of the held-out rows, scaled to add up to 1."""
        return np.asarray(self.weights / self.weights.sum())

    def lam(self, final: float) -> float:
        """Scale the final fit's lam up for this fold, since the noise goes as 1/sqrt(rows)."""
        return float(final / np.sqrt(self.share))

    def outputs(self, fit: Fit) -> Array:
        """(n, outputs) A fit's functions on the held-out rows."""
        factors = self._on_held_out(fit.space.factors)
        v = fit.v
        is_used = (v != 0).any(axis=0)
        if np.count_nonzero(is_used) < FEW_USED * len(is_used):
            v, factors = v[:, is_used], factors[is_used]
        of_kernels = v.astype(factors.dtype) @ factors
        return np.asarray((of_kernels + fit.b @ self._free + self._offsets).T)

    def guesses(self, fit: Fit) -> list[Guess]:
        """What a fit on this fold says of one on all rows: nothing, unless it has their factors."""
        factors = fit.space.factors
        if not (isinstance(factors, Borrowed) and factors.is_lent.all()):
            return []
        return [Guess(each.v, each.b @ self.training.free_basis) for each in fit.solutions]

    @cached_property
    def _offsets(self) -> Array:
        return offsets(self.held_out.samples, self.held_out.schema)

    @cached_property
    def _free(self) -> Array:
        """(k, n) The unpenalised terms on the held-out rows."""
        terms = free_rows(self.held_out.samples, self.held_out.schema, self.training.encoder)
        return np.asarray(self.training.free_basis @ terms)

    def _on_held_out(self, factors: Factors) -> Array:
        """(R, n) The factors, evaluated on the held-out rows."""
        if factors not in self._extended:
            self._extended[factors] = Shared(lambda: self._extend(factors))
        return self._extended[factors].use()

    def _extend(self, factors: Factors) -> Array:
        samples, encoder = self.held_out.samples, self.training.encoder
        if isinstance(factors, Borrowed):
            assert self.positions is not None
            return factors.on_lenders_rows(self.positions, samples, encoder)
        return np.vstack(list(factors.at(samples, encoder)))


def tuning_folds(training: Training, seed: int, given: Iterable[Split] | None = None) -> list[Fold]:
    """The folds to tune on. On a large table they borrow the factors of all its rows."""
    row_splits = weighted_splits(training, seed, given)
    n_rows = min(len(train) for train, _ in row_splits)
    is_left_to_us = given is None and training.model_spec.options.folds == USUAL_FOLDS
    if n_rows >= TALL_FOLD and is_left_to_us:
        row_splits = enough_splits(training.data, row_splits, seed)
    borrows = pays(n_rows, len(training.model_spec.kernels), FIRST_RANK)
    return [_fold(training, split, borrows) for split in row_splits]


def inner_folds(training: Training, seed: int, given: Iterable[Split] | None = None) -> list[Fold]:
    """Folds that hold out every row, each of which learns its own coding and factors."""
    row_splits = weighted_splits(training, seed, given)
    return [_fold(training, split, borrows=False) for split in row_splits]


def _fold(training: Training, split: Split, borrows: bool) -> Fold:
    train, held_out = split
    share = len(train) / np.count_nonzero(training.weights)
    return Fold(training.part(train, borrows), training.data.take(held_out), share, held_out)


def mean_loss(model_spec: ModelSpec, data: Dataset, outputs: Array) -> float:
    """The weighted mean of `row_losses`."""
    losses = row_losses(model_spec, data, outputs)
    return float(np.average(losses, weights=row_weights(data, model_spec)))


def row_losses(
    model_spec: ModelSpec, data: Dataset, outputs: Array, target_scale: float = 1.0
) -> Array:
    """(n,) Each row's mean loss over the outputs, for the target divided by `target_scale`."""
    loss, kind = model_spec.loss.in_units_of(target_scale), data.target_type
    units = output_units(target_scale, model_spec.spreads)
    total = sum(
        losses_by_row(loss, kind.posed(y, units), kind.posed(f, units), data.weights)
        for y, f in zip(data.loss_targets, kind.loss_outputs(outputs))
    )
    return np.asarray(total / outputs.shape[1])
