"""How far a column's values reach, so that one typing error cannot set its scale.

A long tail is data, and so distance from the mean does not tell an error. A gap does. Going out
from the middle of the distinct values, a fence stands in the first gap that is much wider than all
that lies behind it. A code such as -999 is one distinct value, however many rows hold it.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, part

# The gaps, in widths of the values behind them, at which the inner and the outer fences stand.
INNER, OUTER = 1.0, 10.0
# A few distinct values say little of where the next may lie. This many double the gaps.
FEW = 4
LEAST_FILLED = 10  # a column with fewer cells other than zero shows too little to call any wild
UNLIMITED = np.array([[-np.inf], [np.inf]])


class Fences(NamedTuple):
    """Each is (2, columns): the lower fences, and the upper."""

    inner: Array  # a value beyond is moved onto it
    outer: Array  # a value beyond is wild, and counts as missing


def fences(table: Any) -> Fences:
    """Of a dense or sparse table, which may hold NaN. A constant column's are infinite."""
    values, starts = _sorted_columns(table)
    inner, outer = _fences(values, starts, INNER), _fences(values, starts, OUTER)
    filled_so_far = np.append(0, np.cumsum(np.abs(values) > 0))
    outer[:, np.diff(filled_so_far[starts]) < LEAST_FILLED] = UNLIMITED
    return Fences(inner, outer)


def beyond(values: Array, limits: Array) -> Array:
    """Which values lie outside `limits`, a pair of lower and upper fences."""
    return np.asarray((values < limits[0]) | (values > limits[1]))


def tamed(values: Array, inner: Array, outer: Array) -> Array:
    """With NaN for the wild values, and the others within the inner fences."""
    within = np.minimum(np.maximum(values, inner[0]), inner[1])
    within[beyond(values, outer)] = np.nan
    return np.asarray(within)


def tamed_table(table: Any, found: Fences) -> Any:
    """`tamed`, of a dense or sparse table."""
    if not sparse.issparse(table):
        return tamed(table, *found)
    table = sparse.csr_array(table, dtype=float, copy=True)
    table.data = tamed(table.data, found.inner[:, table.indices], found.outer[:, table.indices])
    return table


def _sorted_columns(table: Any) -> tuple[Array, Array]:
    """Each column's values in rising order, one column after another, and where each starts."""
    rows, columns = table.shape
    if not sparse.issparse(table):
        by_column = np.array(table.T, dtype=float, order="C")
        by_column.sort()
        return by_column.ravel(), rows * np.arange(columns + 1)
    cells = sparse.coo_array(table)
    has_zero = np.flatnonzero(np.bincount(cells.col, minlength=columns) < rows)
    owners = np.concatenate([cells.col, has_zero])
    values = np.concatenate([cells.data, np.zeros(len(has_zero))])
    order = np.lexsort((values, owners))
    return values[order], np.searchsorted(owners[order], np.arange(columns + 1))


@compiled
def _fences(values: Array, starts: Array, gap: float) -> Array:
    found = np.empty((2, len(starts) - 1))
    distinct = np.empty(len(values))
    for j in range(len(starts) - 1):
        count = 0
        for value in values[starts[j] : starts[j + 1]]:
            if not np.isnan(value) and (count == 0 or value > distinct[count - 1]):
                distinct[count] = value
                count += 1
        found[0, j], found[1, j] = -np.inf, np.inf
        if count > 1:
            own_gap = gap * (1 + FEW / count)
            found[0, j] = _fence(distinct[:count][::-1], own_gap)
            found[1, j] = _fence(distinct[:count][::1], own_gap)
    return found


@part
def _fence(distinct: Array, gap: float) -> float:
    """Past the last of values that rise or fall. A quarter of them at most can lie beyond it."""
    count = len(distinct)
    anchor = distinct[count // 4]
    first = max(count - 1 - max(count // 4, 1), count // 4 + 1)
    edge = distinct[first]
    for value in distinct[first + 1 :]:
        if abs(value - edge) > gap * abs(edge - anchor):
            break
        edge = value
    return float(edge + gap * (edge - anchor))
