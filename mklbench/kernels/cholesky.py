"""Low-rank factors from a kernel's pivot columns, so that no large Gram matrix is formed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array

NEARLY_FULL = 0.8
GOLDEN = (5**0.5 - 1) / 2  # its multiples never fall into step with the rows


class LowRank(NamedTuple):
    """K is about rows' rows, where rows = projection @ (the kernel between anchors and samples)."""

    rows: Array  # (r, n)
    anchors: Array
    projection: Array  # (r, anchors)
    residual: float = 0.0  # the mean diagonal of K - rows' rows


class Whole(NamedTuple):
    """Of a rank so near to full that a factor would only be a detour to its eigenvectors."""

    gram: Array
    anchors: Array


def pivoted_cholesky(
    entries: Callable[[Array, Array | slice], Array], diagonal: Array, tol: float, max_rank: int
) -> LowRank:
    """Stop when the residual is `tol` of the centred trace. The anchors are row numbers.

    Candidate pivots are drawn a block at a time, in proportion to the residual diagonal. Taking
    the largest instead would spend a limited rank on outliers.
    """
    n = len(diagonal)
    residual, floor = np.array(diagonal, dtype=float), 4e-15 * diagonal.max()
    rows, pivots, variance = np.empty((0, n)), np.empty(0, dtype=int), 0.0
    while len(pivots) < max_rank and residual.sum() > n * max(tol * variance, floor):
        draws, totals, top = max(24, min(len(pivots), 128)), residual.cumsum(), residual.argmax()
        marks = (np.arange(draws) + (len(pivots) + 1) * GOLDEN % 1) * (totals[-1] / draws)
        drawn = np.array(sorted({int(top), *totals[:-1].searchsorted(marks).tolist()}))
        known = rows[:, drawn]
        # A pivot far below the largest residual would amplify rounding in the other rows.
        least = max(1e-5 * residual[top], floor, 0.1 * tol * variance)
        block, order, rank, _ = lapack.dpstrf(
            entries(drawn, drawn) - known.T @ known, tol=least, lower=1
        )
        if (rank := min(rank, max_rank - len(pivots))) == 0:
            break
        chosen = drawn[order[:rank] - 1]
        columns = entries(chosen, slice(None)) - rows[:, chosen].T @ rows
        new = blas.dtrsm(1.0, block[:rank, :rank], columns.T, side=1, lower=1, trans_a=1).T
        rows, pivots = np.concatenate([rows, new]), np.concatenate([pivots, chosen])
        squares = np.einsum("ij,ij->j", new, new)
        residual = np.maximum(residual - squares, 0)
        residual[chosen] = 0
        variance += squares.sum() / n - (sums := new.sum(axis=1)).dot(sums) / n**2
    return _with_projection(rows, pivots, float(residual.mean()))


def whole_cholesky(gram: Array, tol: float) -> LowRank | Whole:
    """The same from the whole matrix, which is faster when the rank may be full."""
    diagonal = gram.diagonal().copy()
    floor = 4e-15 * diagonal.max()
    allowed = max(tol * (diagonal.mean() - gram.mean()), floor)
    lower, order, rank, _ = lapack.dpstrf(gram.T, tol=max(allowed / 10, floor), lower=1)
    upper = np.triu(lower[:, :rank].T)
    left = diagonal.mean() - np.append(0, np.einsum("ij,ij->i", upper, upper).cumsum()) / len(gram)
    if (rank := min(int(np.sum(left > allowed)), rank)) > max(NEARLY_FULL * len(gram), 1):
        return Whole(gram, np.arange(len(gram)))
    rows = upper[:rank].take(order.argsort(), 1)
    return _with_projection(rows, order[:rank] - 1, max(float(left[rank]), floor))


def _with_projection(rows: Array, pivots: Array, residual: float) -> LowRank:
    corner = np.tril(rows[:, pivots].T)
    inverse = lapack.dtrtri(corner, lower=1)[0] if len(pivots) else corner
    return LowRank(rows, pivots, inverse, residual)
