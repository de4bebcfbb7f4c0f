"""The inner folds of some training rows, and the loss of outputs on held-out rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.data.exposure import offsets
from mklbench.fitting.fit import Fit, output_units
from mklbench.fitting.model import free_rows
from mklbench.fitting.model_spec import USUAL_FOLDS, ModelSpec
from mklbench.fitting.resources.clock import Shared
from mklbench.fitting.rows import row_weights
from mklbench.fitting.training import Training
from mklbench.kernels.borrowing import ROWS_PER_RANK, Borrowed
from mklbench.kernels.factors import Factors
from mklbench.kernels.orthogonal import FIRST_RANK
from mklbench.objective.posing import losses_by_row

# A fold borrows its factors if it has this many rows, or if the dictionary has this many kernels.
TALL_FOLD, MANY_KERNELS = ROWS_PER_RANK * FIRST_RANK, 500
# No more folds are taken once so many independent rows are held out, with so many *cases*, which
# are rows outside the commonest class.
ENOUGH_ROWS, ENOUGH_CASES = 600, 100
MOST_ROWS, MOST_CASES = 50_000, 2000  # a fold that trains on more than both is cut down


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
        return np.asarray((fit.v.astype(factors.dtype) @ factors + fit.b @ self._free + self._offsets).T)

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


def tuning_folds(
    training: Training, seed: int, given: Iterable[splits.Split] | None = None
) -> list[Fold]:
    """The folds to tune on: those of the `given` splits, or random ones.

    On a large table they borrow the factors of all rows. Unless the user has asked for folds, only
    so many are taken, and with so many rows, as it takes to choose well.
    """
    row_splits = _splits(training, seed, given)
    if given is None and training.model_spec.options.folds == USUAL_FOLDS:
        row_splits = _enough(training.data, row_splits, seed)
    is_tall = min(len(train) for train, _ in row_splits) >= TALL_FOLD
    is_wide = len(training.model_spec.kernels) >= MANY_KERNELS
    return [_fold(training, split, borrows=is_tall or is_wide) for split in row_splits]


def inner_folds(
    training: Training, seed: int, given: Iterable[splits.Split] | None = None
) -> list[Fold]:
    """The folds of the `given` splits, or of random ones. Each learns its own coding and factors."""
    return [_fold(training, split, borrows=False) for split in _splits(training, seed, given)]


def _fold(training: Training, split: splits.Split, borrows: bool) -> Fold:
    train, held_out = split
    share = len(train) / np.count_nonzero(training.weights)
    return Fold(training.part(train, borrows), training.data.take(held_out), share, held_out)


def _splits(
    training: Training, seed: int, given: Iterable[splits.Split] | None
) -> list[splits.Split]:
    """The `given` splits or random ones, without the rows that have no weight."""
    has_weight = training.weights > 0
    if given is None:
        given = _random_splits(training.data, has_weight, training.model_spec.options.folds, seed)
    found = []
    for split in given:
        train, held_out = (np.asarray(side)[has_weight[side]] for side in split)
        if len(train) and len(held_out):
            found.append((train, held_out))
    if not found:
        raise InputError("no fold has both training rows and held-out rows")
    return found


def _enough(data: Dataset, row_splits: list[splits.Split], seed: int) -> list[splits.Split]:
    """The first splits that hold out enough rows, each cut down to a sample if it is very large."""
    subjects = np.arange(len(data)) if data.clusters is None else data.clusters
    strata = data.strata
    is_case = np.ones(len(data), bool) if strata is None else strata != np.bincount(strata).argmax()
    is_held = np.zeros(len(data), dtype=bool)
    rng = np.random.default_rng(seed)
    taken = []
    for train, held_out in row_splits:
        share = max(MOST_ROWS / len(train), MOST_CASES / max(is_case[train].sum(), 1))
        if share < 1:
            train, held_out = (side[rng.random(len(side)) < share] for side in (train, held_out))
        taken.append((train, held_out))
        is_held[held_out] = True
        if len(np.unique(subjects[is_held])) >= ENOUGH_ROWS and is_case[is_held].sum() >= ENOUGH_CASES:
            break
    return taken


def _random_splits(data: Dataset, has_weight: Array, count: int, seed: int) -> list[splits.Split]:
    """Draw `count` folds of the rows that have weight, as positions among all rows."""
    if has_weight.all():
        return splits.folds(data, count, seed)
    rows = np.flatnonzero(has_weight)
    drawn = splits.folds(data.take(rows), count, seed)
    return [(rows[train], rows[held_out]) for train, held_out in drawn]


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
