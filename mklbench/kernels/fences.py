"""How far a column's values reach, so that one typing error cannot set its scale.

A long tail is data, and so distance from the mean does not tell an error. A gap does. Going out
from the middle of the distinct values, a fence stands in the first gap that is much wider than all
that lies behind it. A code such as -999 is one distinct value, however many rows hold it.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine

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
    inner, outer = np.tile(UNLIMITED, (2, 1, table.shape[1]))
    _place_fences(values, starts, inner, outer)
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
def _place_fences(values: Array, starts: Array, inner: Array, outer: Array) -> None:
    """It overwrites the start of each column with that column's distinct values."""
    for j in range(len(starts) - 1):
        column, count, filled = values[starts[j] : starts[j + 1]], 0, 0
        for value in column:
            if abs(value) > 0:
                filled += 1
            if not np.isnan(value) and (count == 0 or value > column[count - 1]):
                column[count] = value
                count += 1
        if count < 2:
            continue
        widening = 1 + FEW / count
        for side in range(2):
            outwards = column[:count][:: 1 if side else -1]
            inner[side, j] = _fence(outwards, widening * INNER)
            if filled >= LEAST_FILLED:
                outer[side, j] = _fence(outwards, widening * OUTER)


@subroutine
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
