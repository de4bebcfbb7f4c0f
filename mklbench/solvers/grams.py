"""Forms F' diag(variances) F, the weighted sum of the kernels' Gram matrices, from kept ones.

F is the (R, n) factors, and each coefficient has a variance. A kernel's variances mostly change
only in size, from step to step, lam to lam and class to class, and otherwise within a narrow
family. So its matrix is mostly a multiple, or a combination, of some that were formed before. Only
lower triangles are formed.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.solvers.linalg import outer_products

EXACT = 1e-13  # variances that differ by this share are the same but for rounding
RANK_CUTOFF = 1e-3  # kept shapes that are more nearly dependent than this count as one


class _KeptGram(NamedTuple):
    """The Gram matrix of one block of factors, and the variances that it was formed with."""

    shape: Array  # those variances, as multiples of the first that is not zero
    gram: Array


class Grams:
    """Forms the weighted Gram matrix of fixed factors, again and again for new variances."""

    def __init__(
        self, factors: Array, ranks: Array, large: Array, memory: int = 1, dtype: Any = float
    ) -> None:
        """Each `large` kernel keeps its `memory` latest matrices, and the others share one."""
        self.factors, self.dtype = factors, dtype
        self.n = factors.shape[1]
        # Each block is the indices of some rows of `factors`, and the matrices kept for them.
        self.blocks = [
            (np.arange(end - rank, end), deque[_KeptGram](maxlen=memory))
            for end, rank in zip(np.cumsum(ranks)[large], ranks[large])
        ]
        self.blocks.append((np.flatnonzero(~np.repeat(large, ranks)), deque(maxlen=1)))

    def total(self, variances: Array) -> Array:
        """The (n, n) matrix for these (R,) variances."""
        total = np.zeros((self.n, self.n), self.dtype, order="F")
        self.add_to(total, variances)
        return total

    def add_to(self, total: Array, variances: Array, slack: float = 0.0) -> None:
        """Add the matrix for `variances` to `total`.

        The variances are changed in place, by rounding or up to the share `slack`, to those that
        the kept matrices give.
        """
        slack = max(slack, EXACT)
        for rows, known in self.blocks:
            # Try a multiple of the newest matrix, then a combination of all, and else form one.
            size = _match(known[-1].shape, variances, rows, slack) if known else np.nan
            if size >= 0:  # false for NaN
                sizes = [size]
            else:
                sizes = _combination(known, variances, rows, slack)
                sizes = sizes or self._form(known, variances, rows)
            for size, kept in zip(reversed(sizes), reversed(known)):  # the newest come last
                if size:
                    _add_triangle(total.T, kept.gram.T, size)

    def _form(self, known: deque[_KeptGram], variances: Array, rows: Array) -> list[float]:
        """Form a new matrix for the block `rows`, and append it to `known`.

        Returns a list of the one multiple of it that is wanted, or [] if all variances are zero.
        """
        used = rows[variances[rows] != 0]
        if not len(used):
            return []
        # At a fixed size its rounding is the same, whichever fit has asked for it first.
        size = variances[used[0]]
        scaled = np.empty((len(used), self.n), self.dtype)
        _scale_rows(self.factors, used, np.sqrt(variances[used] / size), scaled)
        known.append(_KeptGram(variances[rows] / size, outer_products(scaled)))
        return [size]


@compiled
def _match(shape: Array, variances: Array, rows: Array, slack: float) -> float:
    """Find the multiple of `shape` that is within `slack` of variances[rows], or return NaN.

    If there is one, it replaces those variances.
    """
    low, high = np.inf, 0.0
    for j in range(len(rows)):
        if shape[j] or variances[rows[j]]:
            ratio = variances[rows[j]] / shape[j]
            low, high = min(low, ratio), max(high, ratio)
    # The midpoint must be within `slack` of the least and the greatest ratio, and be finite.
    if not high - low <= slack * (high + low) < np.inf:
        return np.nan
    for j in range(len(rows)):
        variances[rows[j]] = (low + high) / 2 * shape[j]
    return (low + high) / 2


def _combination(
    known: deque[_KeptGram], variances: Array, rows: Array, slack: float
) -> list[float]:
    """Find a combination of the kept shapes that is within `slack` of variances[rows].

    The combination replaces those variances. Returns each shape's multiple, or [] if there is none.
    """
    if len(known) < 2:
        return []
    shapes = np.array([kept.shape for kept in known])
    ratios = shapes / variances[rows]  # fitting these to 1 makes the errors relative
    if np.isfinite(ratios).all():
        sizes = np.linalg.lstsq(ratios.T, np.ones(len(rows)), RANK_CUTOFF)[0]
        if np.abs(sizes @ ratios - 1).max() <= slack:
            variances[rows] = sizes @ shapes
            return list(sizes)
    return []


@compiled
def _scale_rows(factors: Array, rows: Array, sizes: Array, out: Array) -> None:
    """Fill `out` with factors[rows], each row multiplied by its size."""
    for k in range(len(rows)):
        source, target = factors[rows[k]], out[k]
        size = sizes[k]
        for i in range(len(source)):
            target[i] = size * source[i]


@compiled
def _add_triangle(total: Array, gram: Array, size: float) -> None:
    """Add size * gram to `total`. Both come transposed, so that the loop runs along memory."""
    for j in range(len(total)):
        target, source = total[j, j:], gram[j, j:]
        for i in range(len(target)):
            target[i] += size * source[i]
