"""Labellings, which give each row an integer from 0 that is equal where the rows are alike."""

from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array


def ranks(values: Any) -> Array:
    """(n,) Label equal values equally, in the order of their size. NaN comes last."""
    return np.asarray(pd.factorize(values, sort=True, use_na_sentinel=False)[0])


def as_they_come(values: Any) -> Array:
    """(n,) Label equal values equally, in the order in which they first occur."""
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])


def first_rows(labels: Array) -> Array:
    """The first row that has each label."""
    firsts = np.full(labels.max(initial=-1) + 1, len(labels))
    np.minimum.at(firsts, labels, np.arange(len(labels)))
    return firsts


def refined(labels: Array, others: Array) -> Array:
    """(n,) Label rows equally if they agree in both labellings."""
    return as_they_come(labels * (others.max() + 1) + others)


def row_ranks(matrix: Array) -> Array:
    """(n,) Label equal rows equally, in the order of their first column, then their second, ..."""
    order = np.lexsort(matrix.T[::-1])
    in_order = matrix[order]
    labels = np.zeros(len(matrix), int)
    labels[order[1:]] = np.cumsum((in_order[1:] != in_order[:-1]).any(axis=1))
    return labels
