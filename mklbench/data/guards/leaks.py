"""Columns that give the target away.

`features` is a matrix with a row for each sample, and NaN where a value is missing. Each test
returns one boolean for each of its columns.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln
from scipy.stats import rankdata

from mklbench.core.arrays import Array
from mklbench.data.batches import batches
from mklbench.data.target_column import FEW_CLASSES, CodedTarget
from mklbench.data.targets.numbers import Numbers

ENOUGH_CELLS = 20  # a copy has values in this many rows, or in half of them
COLLINEAR = 1 - 1e-10  # the squared correlation of a rescaled copy, allowing for rounding
ROUNDED = 1 - 1e-4  # the same for a survival time, which is often there in other units too
OPENING = 40  # rows, in which nearly any column shows that it is no relabelling
CHANCE = 1e-3  # a pattern of gaps that is less likely than this is no accident


def copies_target(features: Any, target: CodedTarget) -> Array:
    """Mark the columns that are the target again where they have a value, relabelled or rescaled.

    `features` may be sparse.
    """
    if target.values.ndim == 1:
        return _copies_lone_target(features, target, COLLINEAR)
    if sparse.issparse(features):
        return _copies_a_column(features, target)
    n, width = features.shape
    is_copy = np.zeros(width, bool)
    ranks = rankdata(target.values[:, 0]) if target.kind.is_censored else None
    for batch in batches(np.arange(width), n):
        columns = features[:, batch]
        is_copy[batch] = _copies_a_column(columns, target)
        if ranks is not None:
            # Only the order of the times counts, so their logarithm is a copy too.
            by_rank = CodedTarget(ranks, Numbers(), ranks)
            is_copy[batch] |= _copies_lone_target(rankdata(columns, axis=0), by_rank, ROUNDED)
    return is_copy


def _copies_a_column(features: Any, target: CodedTarget) -> Array:
    """Mark the copies of any of a target's columns. Each feature is tried against the likeliest."""
    values = target.values
    standard = np.nan_to_num(values - np.nanmean(values, axis=0))
    standard /= np.maximum(np.linalg.norm(standard, axis=0), np.finfo(float).tiny)
    if sparse.issparse(features):
        features = centred = sparse.csc_array(features)
    else:
        centred = np.ma.masked_invalid(features).anom(axis=0).filled(0)
    likeliest = np.nan_to_num(np.abs(centred.T @ standard)).argmax(axis=1)

    is_copy = np.zeros(features.shape[1], bool)
    collinear = ROUNDED if target.kind.is_censored else COLLINEAR
    for k in np.unique(likeliest):
        rows, columns = np.flatnonzero(~np.isnan(values[:, k])), np.flatnonzero(likeliest == k)
        alone = CodedTarget(values[rows, k], Numbers(), values[rows, k])
        is_copy[columns] |= _copies_lone_target(features[:, columns][rows], alone, collinear)
    return is_copy


def _copies_lone_target(features: Any, target: CodedTarget, collinear: float) -> Array:
    """Mark the copies of a target of one column, a batch at a time."""
    candidates = np.arange(features.shape[1])
    if sparse.issparse(features):
        # A copy is zero for one value of the target at most, so few columns need a look.
        features = sparse.csc_array(features)
        largest_count = np.unique(target.values, return_counts=True)[1].max()
        candidates = np.flatnonzero(np.diff(features.indptr) >= features.shape[0] - largest_count)
    is_copy = np.zeros(features.shape[1], bool)
    as_classes = _as_classes(target)
    for batch in batches(candidates, features.shape[0]):
        columns = features[:, batch]
        dense = columns.toarray() if sparse.issparse(columns) else columns
        is_copy[batch] = _copies(dense, target, as_classes, collinear)
    return is_copy


def filled_for_one_class(features: Array, target: CodedTarget, present: Array) -> Array:
    """Mark the columns that have values in most of one class and nowhere else.

    A date of death is one. Only the `present` rows count: a sample that lacks the whole view says
    nothing.
    """
    is_leak = np.zeros(features.shape[1], bool)
    gaps = np.isnan(features) & present[:, None]
    with_gaps = np.flatnonzero(gaps.any(axis=0))
    if not len(with_gaps):
        return is_leak
    filled = ~gaps[present]
    n = len(filled)
    for classes in _as_classes(target):
        counts = _by_class(np.add, filled[:, with_gaps], classes[present])
        class_sizes = np.unique(classes[present], return_counts=True)[1]
        # For each column, look at the class in which it has most values.
        class_size = class_sizes[counts.argmax(axis=0)]
        n_in_class = counts.max(axis=0)
        # The chance that k = n_in_class random rows all lie in the class is
        # C(class_size, k) / C(n, k).
        log_chance = (
            gammaln(class_size + 1)
            - gammaln(class_size - n_in_class + 1)
            + gammaln(n - n_in_class + 1)
            - gammaln(n + 1)
        )
        in_one_class = n_in_class == counts.sum(axis=0)
        covers_class = 2 * n_in_class >= class_size
        is_leak[with_gaps] |= in_one_class & covers_class & (log_chance < np.log(CHANCE))
    return is_leak


def _copies(
    features: Array, target: CodedTarget, as_classes: list[Array], collinear: float
) -> Array:
    """Mark the copies of the target in a dense matrix."""
    n_filled = np.count_nonzero(~np.isnan(features), axis=0)
    is_copy = np.zeros(features.shape[1], bool)
    for classes in as_classes:
        suspects = _are_constant_within(features[:OPENING], classes[:OPENING])
        if suspects.any():
            is_copy[suspects] |= _relabels(features[:, suspects], classes, n_filled[suspects])
    if not target.classes:
        is_copy |= _rescales(features, target.values, n_filled, collinear)
    has_enough_cells = n_filled >= min(len(features) / 2, ENOUGH_CELLS)
    return np.asarray(is_copy & has_enough_cells)


def _are_constant_within(features: Array, classes: Array) -> Array:
    """Mark the columns that have one value at most in each class."""
    varies = _by_class(np.fmin, features, classes) < _by_class(np.fmax, features, classes)
    return np.asarray(~varies.any(axis=0))


def _relabels(features: Array, classes: Array, n_filled: Array) -> Array:
    """Mark the columns that are constant within each class, and differ between any two classes."""
    lowest = _by_class(np.fmin, features, classes)
    constant_within = _are_constant_within(features, classes)
    distinct_between = (np.diff(np.sort(lowest, axis=0), axis=0) != 0).all(axis=0)
    n_classes = np.count_nonzero(~np.isnan(lowest), axis=0)
    # With nearly a class for each row, any column at all would be a relabelling.
    is_telling = (n_classes > 1) & (2 * n_classes <= n_filled)
    return np.asarray(constant_within & distinct_between & is_telling)


def _rescales(features: Array, values: Array, n_filled: Array, collinear: float) -> Array:
    """Mark the columns whose squared correlation with the values is above `collinear`."""
    filled = ~np.isnan(features)

    def centred(matrix: Array) -> Array:
        means = np.where(filled, matrix, 0).sum(axis=0) / n_filled.clip(1)
        return np.where(filled, matrix - means, 0)

    if filled.all():
        x, y = features - features.mean(axis=0), values[:, None] - values.mean()
    else:
        x, y = centred(features), centred(values[:, None])
    on_a_line = (x * y).sum(axis=0) ** 2 > collinear * (x * x).sum(axis=0) * (y * y).sum(axis=0)
    varies = np.fmin.reduce(features) < np.fmax.reduce(features)
    return np.asarray(on_a_line & varies & (n_filled > 2))  # any two points lie on a line


def _as_classes(target: CodedTarget) -> list[Array]:
    """The target's values before and after --positive merged any, to be compared as classes.

    The list is empty for a regression whose target has more than a few values. A target of several
    columns is judged by its strata, such as the events.
    """
    if target.values.ndim > 1:
        strata = target.kind.strata(target.values)
        return [] if strata is None else [strata]
    parts = target.values[:OPENING], target.values  # the first spares sorting a measurement
    if not target.classes and any(len(np.unique(part)) > FEW_CLASSES for part in parts):
        return []
    were_merged = not np.array_equal(target.unmerged, target.values)
    return [target.unmerged, target.values] if were_merged else [target.values]


def _by_class(reduction: np.ufunc, values: Array, classes: Array) -> Array:
    """(classes, columns) Each column, reduced over the rows of each class."""
    order = np.argsort(classes)
    starts = np.unique(classes[order], return_index=True)[1]
    return np.asarray(reduction.reduceat(values[order], starts))
