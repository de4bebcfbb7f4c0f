"""Weighted sums of the kernels' Gram matrices, F' diag(variances) F, from parts that are kept.

A kernel's variances mostly change only in size, from step to step, lam to lam and class to class,
and otherwise within a narrow family. Only lower triangles are formed.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled

EXACT = 1e-13


class _Part(NamedTuple):
    shape: Array  # the variances that it was formed with
    gram: Array


@compiled
def scale_rows(factors: Array, rows: Array, by_row: Array, by_column: Array, out: Array) -> None:
    for k in range(len(rows)):
        source, target, size = factors[rows[k]], out[k], by_row[k]
        for i in range(len(source)):
            target[i] = size * by_column[i] * source[i]


@compiled
def _add_triangle(total: Array, gram: Array, size: float) -> None:
    """Both are transposed, so that the loop runs along memory."""
    for j in range(len(total)):
        target, source = total[j, j:], gram[j, j:]
        for i in range(len(target)):
            target[i] += size * source[i]


@compiled
def _match(shape: Array, variances: Array, rows: Array, slack: float) -> float:
    """The size at which `shape` is within `slack` of variances[rows], which it replaces; or NaN."""
    low, high = np.inf, 0.0
    for j in range(len(rows)):
        if shape[j] or variances[rows[j]]:
            ratio = variances[rows[j]] / shape[j]
            low, high = min(low, ratio), max(high, ratio)
    if not high - low <= slack * (high + low) < np.inf:
        return np.nan
    for j in range(len(rows)):
        variances[rows[j]] = (low + high) / 2 * shape[j]
    return (low + high) / 2


@compiled
def substitute(upper: Array, x: Array) -> Array:
    """x, changed in place to the solution of upper' upper new = x.

    The loops are spelt out, since calling `add` and `dot` on such short rows takes a fifth longer.
    """
    for i in range(len(x)):
        x[i] = size = x[i] / upper[i, i]
        row, rest = upper[i, i + 1 :], x[i + 1 :]
        for j in range(len(row)):
            rest[j] -= size * row[j]
    for i in range(len(x) - 1, -1, -1):
        row, rest, total = upper[i, i + 1 :], x[i + 1 :], 0.0
        for j in range(len(row)):
            total += row[j] * rest[j]
        x[i] = (x[i] - total) / upper[i, i]
    return x


def outer_products(rows: Array) -> Array:
    """rows' rows, in their own precision."""
    if not rows.size:
        return np.zeros((rows.shape[1],) * 2, rows.dtype, order="F")
    syrk = blas.ssyrk if rows.dtype == np.float32 else blas.dsyrk
    by_rows = rows.flags.c_contiguous  # either layout is taken without a copy
    return np.asarray(syrk(1.0, rows.T if by_rows else rows, trans=not by_rows, lower=1))


def diagonal_of(matrix: Array) -> Array:
    """A view that can be written to."""
    return matrix.ravel("K")[:: len(matrix) + 1]


def inverse_of(matrix: Array) -> Array:
    """Mostly it is of the intercept alone, where LAPACK's overhead would be all of the cost."""
    return np.asarray(1 / matrix if len(matrix) == 1 else np.linalg.inv(matrix))


class Grams:
    def __init__(
        self, factors: Array, ranks: Array, large: Array, memory: int = 1, dtype: Any = float
    ) -> None:
        """Each `large` kernel keeps its `memory` latest parts, and the others one between them."""
        self.factors, self.dtype, self.ones = factors, dtype, np.ones(factors.shape[1])
        own = [np.arange(end - r, end) for end, r in zip(np.cumsum(ranks)[large], ranks[large])]
        self.blocks = [(rows, deque[_Part](maxlen=memory)) for rows in own]
        self.blocks.append((np.flatnonzero(~np.repeat(large, ranks)), deque(maxlen=1)))

    def total(self, variances: Array) -> Array:
        total = np.zeros((len(self.ones),) * 2, self.dtype, order="F")
        self.add_to(total, variances)
        return total

    def add_to(self, total: Array, variances: Array, slack: float = 0.0) -> None:
        """`variances` change, by rounding or the share `slack`, to what the kept parts give."""
        slack = max(slack, EXACT)
        for rows, known in self.blocks:
            if known and (size := _match(known[-1].shape, variances, rows, slack)) >= 0:
                sizes = [size]
            elif not (sizes := _combination(known, variances, rows, slack)):
                if not len(used := rows[variances[rows] != 0]):
                    continue
                # At a fixed size its rounding is the same, whichever fit has asked for it first.
                scaled, sizes = np.empty((len(used), len(total)), self.dtype), [variances[used[0]]]
                roots = np.sqrt(variances[used] / sizes[0])
                scale_rows(self.factors, used, roots, self.ones, scaled)
                known.append(_Part(variances[rows] / sizes[0], outer_products(scaled)))
            for size, part in zip(reversed(sizes), reversed(known)):
                if size:
                    _add_triangle(total.T, part.gram.T, size)


def _combination(known: deque[_Part], variances: Array, rows: Array, slack: float) -> list[float]:
    """As `_match`, with a size for each part, or none."""
    if len(known) < 2:
        return []
    shapes = np.array([part.shape for part in known])
    if np.isfinite(ratios := shapes / variances[rows]).all():
        sizes = np.linalg.lstsq(ratios.T, np.ones(len(rows)), 1e-3)[0]
        if np.abs(sizes @ ratios - 1).max() <= slack:
            variances[rows] = sizes @ shapes
            return list(sizes)
    return []
