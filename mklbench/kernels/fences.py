"""How far a column's values reach, so that one typing error cannot set its scale.

A long tail is data, and so distance from the mean does not tell an error. A gap does. A fence
stands in the innermost gap that is much wider than all that lies behind it, and has only a few
rows beyond it. More rows than that are a group of their own, unless they hold a code such as -999.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine

# The gaps, in widths of the values behind them, at which the inner and the outer fences stand.
INNER, OUTER = 1.0, 10.0
FEW_VALUES = 4  # so few distinct values say little of where the next may lie, and double the gaps
# Beyond a fence may lie this many rows, or this share if it is more.
FEW_ROWS, FEW_SHARE = 3, 0.01
LEAST_FILLED = 10  # a column with fewer cells other than zero shows too little to call any wild
# What surveys and instruments write for no value: -9, and 97 to 99 after any further nines.
_NINES = [10.0**digits - less for digits in range(2, 10) for less in (1, 2, 3)]
CODES = np.sort([-9.0, *_NINES, *np.negative(_NINES)])
LOWER, UPPER = 0, 1  # the two sides of a column's values
UNLIMITED = np.array([[-np.inf], [np.inf]])


class Fences(NamedTuple):
    """The bounds on each column's values. Each is (2, columns): the lower, and the upper."""

    inner: Array  # a code beyond is wild
    outer: Array  # any value beyond is wild, and counts as missing
    limits: Array  # a value beyond that is not wild is moved onto it; usually the inner fences

    def of(self, columns: Array) -> "Fences":
        """The fences of some of the columns."""
        return Fences(self.inner[:, columns], self.outer[:, columns], self.limits[:, columns])

    def are_wild(self, values: Array) -> Array:
        """Mark the wild values. Their last axis runs over the columns."""
        wild = _beyond(values, self.inner)
        if wild.any():
            wild[wild] = _beyond(values, self.outer)[wild] | np.isin(values[wild], CODES)
        return wild

    def tamed(self, values: Array) -> Array:
        """The values within their limits, with NaN for the wild ones. They may be sparse."""
        if sparse.issparse(values):
            table: Any = sparse.csr_array(values, dtype=float, copy=True)
            table.data = self.of(table.indices).tamed(table.data)
            return table  # type: ignore[no-any-return]
        within = np.minimum(np.maximum(values, self.limits[0]), self.limits[1])
        within[self.are_wild(values)] = np.nan
        return np.asarray(within)


def fences(table: Any) -> Fences:
    """The fences of a dense or sparse table, which may hold NaN. A constant column has none."""
    values, starts = _sorted_columns(table)
    inner, outer = np.tile(UNLIMITED, (2, 1, table.shape[1]))
    _place_fences(values, starts, table.shape[0], CODES, inner, outer)
    return Fences(inner, outer, inner.copy())


def _beyond(values: Array, bounds: Array) -> Array:
    return np.asarray((values < bounds[0]) | (values > bounds[1]))


def _sorted_columns(table: Any) -> tuple[Array, Array]:
    """Each column's values in rising order, one column after another, and where each starts.

    One zero stands for all those that a sparse column does not store.
    """
    n, width = table.shape
    if not sparse.issparse(table):
        by_column = np.array(table.T, dtype=float, order="C")
        by_column.sort()
        return by_column.ravel(), n * np.arange(width + 1)
    cells = sparse.coo_array(table)
    has_zero = np.flatnonzero(np.bincount(cells.col, minlength=width) < n)
    owners = np.concatenate([cells.col, has_zero])
    values = np.concatenate([cells.data, np.zeros(len(has_zero))])
    order = np.lexsort((values, owners))
    return values[order], np.searchsorted(owners[order], np.arange(width + 1))


@compiled
def _place_fences(
    values: Array, starts: Array, n: int, codes: Array, inner: Array, outer: Array
) -> None:
    """Fill in `inner` and `outer` from the result of `_sorted_columns`."""
    distinct, counts = np.empty(n), np.empty(n)
    for j in range(len(starts) - 1):
        column = values[starts[j] : starts[j + 1]]
        size, filled = _tally(column, n - len(column), distinct, counts)
        if size < 2:
            continue
        low, high = _core(distinct[:size], counts[:size], codes)
        widening = 1 + FEW_VALUES / (high - low + 1)
        for side in (LOWER, UPPER):
            # From the far end of the core, through its near end, and out to the last value.
            outwards = distinct[low:size][::1] if side == UPPER else distinct[: high + 1][::-1]
            inner[side, j] = _fence(outwards, high - low, widening * INNER)
            if filled >= LEAST_FILLED:
                outer[side, j] = _fence(outwards, high - low, widening * OUTER)


@subroutine
def _tally(column: Array, more_zeros: int, distinct: Array, counts: Array) -> tuple[int, int]:
    """Write a sorted column's distinct values, and their counts, into the last two arrays.

    Returns their number, and that of the cells that are neither zero nor missing.
    """
    size = filled = 0
    for value in column:
        if np.isnan(value):
            break
        if size == 0 or value > distinct[size - 1]:
            distinct[size] = value
            counts[size] = more_zeros if value == 0 else 0
            size += 1
        counts[size - 1] += 1
        if value != 0:
            filled += 1
    return size, filled


@subroutine
def _core(distinct: Array, counts: Array, codes: Array) -> tuple[int, int]:
    """The first and the last of the distinct values that are beyond doubt.

    From each end go the codes and a few other rows. Two values and half of the rows always stay.
    """
    total = counts.sum()
    allowed = min(max(FEW_ROWS, FEW_SHARE * total), total / 10)
    ends = np.array([0, len(distinct) - 1])
    rows_gone = np.zeros(2)
    is_open = np.array([True, True])
    remaining = total
    while ends[UPPER] - ends[LOWER] > 1 and is_open.any():
        # The end with the wider gap goes first, in case only one more value can.
        lower_gap = distinct[ends[LOWER] + 1] - distinct[ends[LOWER]]
        upper_gap = distinct[ends[UPPER]] - distinct[ends[UPPER] - 1]
        upper_first = is_open[UPPER] and (upper_gap > lower_gap or not is_open[LOWER])
        side = UPPER if upper_first else LOWER
        value, count = distinct[ends[side]], counts[ends[side]]
        if not (codes == value).any():
            rows_gone[side] += count
        if rows_gone[side] > allowed or remaining - count < total / 2:
            is_open[side] = False
        else:
            remaining -= count
            ends[side] += -1 if side == UPPER else 1
    return ends[LOWER], ends[UPPER]


@subroutine
def _fence(outwards: Array, last_of_core: int, gap: float) -> float:
    """Find where the first gap that is `gap` times the width behind it would end."""
    start, edge = outwards[0], outwards[last_of_core]
    for value in outwards[last_of_core + 1 :]:
        if abs(value - edge) > gap * abs(edge - start):
            break
        edge = value
    return float(edge + gap * (edge - start))
