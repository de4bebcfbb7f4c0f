"""The features that drive a block: those without which its held-out loss grows most."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.fitting.model import KernelModel
from mklbench.fitting.tuning.folds import Fold
from mklbench.records.selection import Estimate
from mklbench.selection.held_out import CrossValidation, Stage

MOST_TRIED, MOST_KEPT = 200, 20


def drivers(cv: CrossValidation, alone: Stage, columns: list[int]) -> dict[str, Estimate]:
    """`alone` has the fits of the block by itself. A number is taken away by making it its mean,
    and a category by making it none of its levels.
    """
    models = [fold.training.model(fit) for fold, fit in zip(cv.folds, alone.fits)]
    before = cv.losses(alone.outputs)

    def added(column: int) -> Estimate:
        rows = (_without(fold, column) for fold in cv.folds)
        return cv.mean(cv.losses(cv.joined(map(KernelModel.outputs, models, rows))) - before)

    tried = _candidates(cv, alone.outputs - cv.baseline(), columns)
    found = {cv.data.schema.columns[j].name: added(j) for j in tried}
    ranked = sorted(found.items(), key=lambda pair: -pair[1].value)
    rounding = 1e-9 * before.mean()
    return {name: loss for name, loss in ranked[:MOST_KEPT] if loss.value > rounding}


def _candidates(cv: CrossValidation, outputs: Array, columns: list[int]) -> list[int]:
    """Of a wide block, the columns that go most closely with its outputs."""
    if len(columns) <= MOST_TRIED:
        return columns
    encoder = cv.training.encoder
    numeric = np.array([j for j in columns if not encoder.levels[j]], dtype=int)
    x = encoder.encode_sparse(cv.data.samples, tuple(numeric), "standard")
    closeness = np.linalg.norm(x.T @ (outputs - outputs.mean(axis=0)), axis=1)
    categorical = [j for j in columns if encoder.levels[j]]
    return [*numeric[np.argsort(-closeness)[:MOST_TRIED]], *categorical[:MOST_TRIED]]


def _without(fold: Fold, column: int) -> Samples:
    """The fold's held-out rows, with nothing to learn from one column."""
    samples, encoder = fold.held_out.samples, fold.training.encoder
    neutral = np.nan if encoder.levels[column] else encoder.mean[column]
    is_sparse = sparse.issparse(samples.table)
    table = sparse.lil_array(samples.table) if is_sparse else samples.table.copy()
    table[:, [column]] = neutral
    return replace(samples, table=sparse.csr_array(table) if is_sparse else table)
