"""Columns that give the target away. Each test takes (rows, columns), with NaN where missing."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from mklbench.core.arrays import Array
from mklbench.data.readers.columns.target import FEW, Target


def copies(features: Array, target: Target) -> Array:
    """Which columns are the target again where they have a value, relabelled or rescaled."""
    filled = ~np.isnan(features)
    counts, found = filled.sum(axis=0), np.zeros(features.shape[1], bool)
    for classes in _classings(target):
        low, high = (_by_class(f, features, classes) for f in (np.fmin, np.fmax))
        seen = (~np.isnan(low)).sum(axis=0)
        relabels = ~(low < high).any(axis=0) & (np.diff(np.sort(low, axis=0), axis=0) != 0).all(0)
        # With nearly a class for each row, any column at all would be a relabelling.
        found |= relabels & (seen > 1) & (2 * seen <= counts)
    if not target.classes:
        x, y = (np.where(filled, a, 0) for a in (features, target.values[:, None]))
        x, y = (filled * (a - a.sum(axis=0) / counts.clip(1)) for a in (x, y))
        bound = (1 - 1e-10) * (x * x).sum(axis=0) * (y * y).sum(axis=0)
        found |= ((x * y).sum(axis=0) ** 2 > bound) & (counts > 2) & _varies(features)
    return np.asarray(found & (counts >= min(len(features) / 2, 20)))


def in_sparse(block: Any, target: Target) -> Array:
    """The copies in a csc_array. They are zero for one target at most, so few need a look."""
    least = block.shape[0] - np.unique(target.values, return_counts=True)[1].max()
    full = np.flatnonzero(np.diff(block.indptr) >= least)
    batches = np.array_split(full, len(full) // 200 + 1)
    return np.concatenate([b[copies(block[:, b].toarray(), target)] for b in batches])


def filled_for_one_class(features: Array, target: Target, rows: Array) -> Array:
    """Which columns have values in most of one class and nowhere else, as a date of death has.

    Only `rows` count: a sample that lacks the whole view says nothing.
    """
    filled, found = ~np.isnan(features[rows]) * 1, np.zeros(features.shape[1], bool)
    for classes in _classings(target) if rows.any() else ():
        counts = _by_class(np.add, filled, classes[rows])
        size = np.unique(classes[rows], return_counts=True)[1][counts.argmax(axis=0)]
        most, n = counts.max(axis=0), len(filled)
        chance = (
            gammaln(size + 1) - gammaln(size - most + 1) + gammaln(n - most + 1) - gammaln(n + 1)
        )
        found |= (most == counts.sum(axis=0)) & (2 * most >= size) & (chance < np.log(1e-3))
    return found


def _classings(target: Target) -> list[Array]:
    discrete = target.classes or len(np.unique(target.values)) <= FEW
    return [target.original, target.values] if discrete else []


def _by_class(reduction: np.ufunc, values: Array, classes: Array) -> Array:
    order = np.argsort(classes)
    starts = np.unique(classes[order], return_index=True)[1]
    return np.asarray(reduction.reduceat(values[order], starts))


def _varies(features: Array) -> Array:
    return np.asarray(np.fmin.reduce(features) < np.fmax.reduce(features))
