"""The features that drive a block: those without which its held-out loss grows most."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.fitting.model_building import model_of
from mklbench.fitting.tuning.folds import Fold
from mklbench.records.selection import Estimate
from mklbench.selection.held_out import CrossValidation, Stage

MOST_TRIED = 200  # of a block's numeric columns, and as many of its categorical ones
MOST_KEPT = 20  # in a block's ranking


def drivers(cv: CrossValidation, alone: Stage, columns: list[int]) -> dict[str, Estimate]:
    """Rank a block's `columns` by the held-out loss that is added when each is blanked.

    `alone` has the folds' fits of that block only. Columns that add no loss are left out.
    """
    models = [model_of(fold.training, fit) for fold, fit in zip(cv.folds, alone.fits)]
    before = cv.losses(alone.outputs)

    def added(column: int) -> Estimate:
        by_fold = (model.outputs(_without(fold, column)) for model, fold in zip(models, cv.folds))
        after = cv.losses(cv.joined(by_fold))
        return cv.scores.mean(after - before)

    tried = _candidates(cv, alone.outputs - cv.baseline, columns)
    loss_added = {cv.data.schema.columns[j].name: added(j) for j in tried}
    ranked = sorted(loss_added.items(), key=lambda pair: -pair[1].value)
    rounding = 1e-9 * before.mean()
    return {name: loss for name, loss in ranked[:MOST_KEPT] if loss.value > rounding}


def _candidates(cv: CrossValidation, outputs: Array, columns: list[int]) -> list[int]:
    """The columns to try blanking.

    Of a wide block, the numeric ones are those most correlated with the block's `outputs`.
    """
    if len(columns) <= MOST_TRIED:
        return columns
    encoder = cv.training.encoder
    numeric = np.array([j for j in columns if not encoder.levels[j]], dtype=int)
    x = encoder.encode_sparse(cv.data.samples, tuple(numeric), "standard")
    closeness = np.linalg.norm(x.T @ (outputs - outputs.mean(axis=0)), axis=1)
    categorical = [j for j in columns if encoder.levels[j]]
    return [*numeric[np.argsort(-closeness)[:MOST_TRIED]], *categorical[:MOST_TRIED]]


def _without(fold: Fold, column: int) -> Samples:
    """The fold's held-out rows, with one column made its mean, or none of its levels."""
    samples, encoder = fold.held_out.samples, fold.training.encoder
    neutral = np.nan if encoder.levels[column] else encoder.mean[column]
    if sparse.issparse(samples.table):
        editable = sparse.lil_array(samples.table)
        editable[:, [column]] = neutral
        return replace(samples, table=sparse.csr_array(editable))
    table = samples.table.copy()
    table[:, column] = neutral
    return replace(samples, table=table)
