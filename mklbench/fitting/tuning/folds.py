"""The inner folds of some training rows, and the loss of outputs on held-out rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.data.exposure import offsets
from mklbench.fitting.fit import Fit, output_units
from mklbench.fitting.model import free_rows
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.resources.clock import Shared
from mklbench.fitting.rows import row_weights
from mklbench.fitting.training import Training
from mklbench.kernels.factors import Factors
from mklbench.objective.posing import losses_by_row


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to train on, and other rows on which to judge the fits."""

    training: Training
    held_out: Dataset
    share: float = 1.0  # its training rows, as a share of the final fit's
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
        coefficients = np.concatenate([fit.v, fit.b], 1)
        return np.asarray(
            (coefficients.dot(self._on_held_out(fit.space.factors)) + self._offsets).T
        )

    @cached_property
    def _offsets(self) -> Array:
        return offsets(self.held_out.samples, self.held_out.schema)

    def _on_held_out(self, factors: Factors) -> Array:
        """(R + k, n) The factors and the unpenalised terms, evaluated on the held-out rows."""
        if factors not in self._extended:
            self._extended[factors] = Shared(lambda: self._extend(factors))
        return self._extended[factors].use()

    def _extend(self, factors: Factors) -> Array:
        samples = self.held_out.samples
        encoder = self.training.encoder
        free = self.training.free_basis @ free_rows(samples, self.held_out.schema, encoder)
        return np.vstack([*factors.at(samples, encoder), free])


def inner_folds(
    training: Training, seed: int, given: Iterable[splits.Split] | None = None
) -> list[Fold]:
    """The folds of the `given` splits, or of random ones. Rows of no weight are in none.

    Each fold learns its own imputation, scaling and factors.
    """
    data = training.data
    has_weight = training.weights > 0
    if given is None:
        given = _random_splits(data, has_weight, training.model_spec.options.folds, seed)
    # Tuning adds up several targets' losses in units that no row outside `training` has shaped.
    model_spec = replace(training.model_spec, spreads=training.spreads)
    folds = []
    for split in given:
        train, held_out = (np.asarray(side)[has_weight[side]] for side in split)
        if len(train) and len(held_out):
            part = Training(data.take(train), model_spec)
            folds.append(Fold(part, data.take(held_out), len(train) / has_weight.sum()))
    if not folds:
        raise InputError("no fold has both training rows and held-out rows")
    return folds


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
