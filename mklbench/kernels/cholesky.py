"""Low-rank factors from a kernel's pivot columns, so that no large Gram matrix is formed."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.core.threads import in_parallel, row_blocks

NEARLY_FULL = 0.8  # a rank above this share of the rows is not worth a factor
ROUNDING = 4e-15  # a residual below this share of the largest diagonal entry is rounding error
FEWEST_DRAWS, MOST_DRAWS = 24, 128  # the number of candidate pivots in one block
# A pivot below this share of the largest residual would amplify rounding in the other rows.
SMALLEST_PIVOT = 1e-5
FIRST_ROOM = 12  # rows of a factor on one column, which seldom needs more
GOLDEN = (5**0.5 - 1) / 2  # its multiples never fall into step with the rows

Entries = Callable[[Array, Array | slice], Array]  # a matrix's block, at some rows and columns


class LowRank(NamedTuple):
    """A factor of a kernel matrix K, which is about rows' rows.

    Here rows = projection @ (the kernel between the anchors and the samples).
    """

    rows: Array  # (r, n)
    anchors: Array
    projection: Array  # (r, anchors)
    residual: float = 0.0  # the mean diagonal of K - rows' rows


class LowRanks(NamedTuple):
    """The fields of B `LowRank`s, stacked. Those of a lower rank end in rows of zeros."""

    rows: Array  # (B, r, n)
    anchors: Sequence[Array]
    projections: Array  # (B, r, the greatest width)
    widths: Sequence[int]  # the columns that each projection has
    residuals: Array  # (B,)

    @classmethod
    def of(cls, factors: Sequence[LowRank]) -> "LowRanks":
        """Stack some factors on the same rows."""
        rows, anchors, projections, residuals = zip(*factors)
        widths = [projection.shape[1] for projection in projections]
        return cls(_padded(rows), anchors, _padded(projections), widths, np.array(residuals))


def _padded(matrices: Sequence[Array]) -> Array:
    """Stack matrices, each filled up with zeros to the size of the largest."""
    if len(matrices) == 1:
        return matrices[0][None]
    stacked = np.zeros((len(matrices), *np.max([matrix.shape for matrix in matrices], axis=0)))
    for place, matrix in zip(stacked, matrices):
        place[: matrix.shape[0], : matrix.shape[1]] = matrix
    return stacked


class Whole(NamedTuple):
    """A Gram matrix of nearly full rank, for which a factor would only be a detour."""

    gram: Array
    anchors: Array


def pivoted_cholesky(entries: Entries, diagonal: Array, tol: float, max_rank: int) -> LowRank:
    """Factor the matrix whose blocks are `entries(i, j)`, without forming all of it.

    It stops when the residual is `tol` of the centred trace. The anchors are row numbers.
    """
    n = len(diagonal)
    residual = np.array(diagonal, dtype=float)
    floor = ROUNDING * diagonal.max()
    room = np.empty((0, n))  # for the rows, and for as many again
    rows = room
    pivots = np.empty(0, dtype=int)
    variance = 0.0  # the mean diagonal of rows' rows, once it is centred
    while len(pivots) < max_rank and residual.sum() > n * max(tol * variance, floor):
        largest = int(residual.argmax())
        drawn = _candidates(residual, largest, len(pivots))
        known = rows[:, drawn]
        least = max(SMALLEST_PIVOT * residual[largest], floor, 0.1 * tol * variance)
        block, order, rank, _ = lapack.dpstrf(
            entries(drawn, drawn) - known.T @ known, tol=least, lower=1
        )
        rank = min(rank, max_rank - len(pivots))
        if rank == 0:
            break

        chosen = drawn[order[:rank] - 1]  # LAPACK counts from 1
        columns = _unexplained(entries, rows, chosen)
        new = blas.dtrsm(1.0, block[:rank, :rank], columns.T, side=1, lower=1, trans_a=1).T
        pivots = np.concatenate([pivots, chosen])
        if len(pivots) > len(room):
            room = np.empty((min(2 * len(pivots), max_rank), n))
            room[: len(rows)] = rows
        rows = room[: len(pivots)]
        rows[-rank:] = new

        squares = np.einsum("ij,ij->j", new, new)
        residual = np.maximum(residual - squares, 0)
        residual[chosen] = 0
        sums = new.sum(axis=1)
        variance += squares.sum() / n - sums.dot(sums) / n**2
    return _with_projection(rows, pivots, float(residual.mean()))


def _unexplained(entries: Entries, rows: Array, chosen: Array) -> Array:
    """The chosen rows of the matrix, less what the factor `rows` explains of them."""
    known = rows[:, chosen].T

    def part(block: slice) -> Array:
        return np.asarray(entries(chosen, block) - known @ rows[:, block])

    return np.hstack(list(in_parallel(part, row_blocks(rows.shape[1]))))


def _candidates(residual: Array, largest: int, rank: int) -> Array:
    """Draw a block of candidate pivots in proportion to the residual, and add the largest.

    Taking only the largest would spend a limited rank on outliers.
    """
    draws = max(FEWEST_DRAWS, min(rank, MOST_DRAWS))
    totals = residual.cumsum()
    shift = (rank + 1) * GOLDEN % 1
    marks = (np.arange(draws) + shift) * (totals[-1] / draws)
    return np.array(sorted({largest, *totals[:-1].searchsorted(marks).tolist()}))


def greedy_choleskys(
    columns: Callable[[Array], Array], diagonals: Array, tol: float, max_rank: int
) -> LowRanks:
    """Factor B matrices of low rank together, each to the tolerance of `pivoted_cholesky`.

    `diagonals` is (B, n), and `columns(pivots)` gives the (B, n) columns at one pivot for each
    matrix. A pivot is the row with the largest residual.
    """
    count, n = diagonals.shape
    each = np.arange(count)
    residuals = diagonals.copy()
    floors = ROUNDING * diagonals.max(axis=1)
    variances = np.zeros(count)  # the mean diagonals of rows' rows, once it is centred
    ranks = np.zeros(count, int)
    rows = np.empty((count, FIRST_ROOM, n))
    pivots = np.empty((count, 0), int)
    for rank in range(max_rank):
        is_open = residuals.mean(axis=1) > np.maximum(tol * variances, floors)
        if not is_open.any():
            break
        if rank == rows.shape[1]:
            rows = np.concatenate([rows, np.empty_like(rows)], axis=1)
        pivot = residuals.argmax(axis=1)
        explained = rows[each, None, :rank, pivot] @ rows[:, :rank]
        # A matrix that is done gets a row of zeros.
        roots = np.sqrt(np.where(is_open, residuals[each, pivot], np.inf))
        new = (columns(pivot) - explained[:, 0]) / roots[:, None]
        rows[:, rank] = new
        pivots = np.column_stack([pivots, pivot])
        ranks += is_open

        squares = new * new
        variances += squares.mean(axis=1) - new.mean(axis=1) ** 2
        residuals -= squares
        np.maximum(residuals, 0, out=residuals)
    rows = rows[:, : pivots.shape[1]]
    corners = np.tril(np.take_along_axis(rows, pivots[:, None, :], axis=2).mT)
    # A 1 on the diagonal stands in for each row of zeros, and leaves the rest of the inverse alone.
    is_padding = np.arange(pivots.shape[1]) >= ranks[:, None]
    corners = np.where(is_padding[:, :, None], np.eye(pivots.shape[1]), corners)
    anchors = [own[:rank] for own, rank in zip(pivots, ranks.tolist())]
    return LowRanks(rows, anchors, np.linalg.inv(corners), ranks.tolist(), residuals.mean(axis=1))


def whole_cholesky(gram: Array, tol: float) -> LowRank | Whole:
    """Factor a whole Gram matrix, which beats `pivoted_cholesky` when the rank may be full."""
    n = len(gram)
    diagonal = gram.diagonal().copy()
    floor = ROUNDING * diagonal.max()
    allowed = max(tol * (diagonal.mean() - gram.mean()), floor)
    lower, order, rank, _ = lapack.dpstrf(gram.T, tol=max(allowed / 10, floor), lower=1)
    upper = np.triu(lower[:, :rank].T)
    # Entry r of these is what the first r rows explain of the diagonal, and what they leave.
    explained = np.append(0, np.einsum("ij,ij->i", upper, upper).cumsum())
    residuals = diagonal.mean() - explained / n
    rank = min(np.count_nonzero(residuals > allowed), rank)
    if rank > max(NEARLY_FULL * n, 1):
        return Whole(gram, np.arange(n))
    rows = upper[:rank].take(order.argsort(), axis=1)
    return _with_projection(rows, order[:rank] - 1, max(float(residuals[rank]), floor))


def _with_projection(rows: Array, pivots: Array, residual: float) -> LowRank:
    """Complete a factor with its projection, the inverse of its triangle at the pivots."""
    corner = rows[:, pivots].T * _lower_triangle(len(pivots))
    inverse = lapack.dtrtri(corner, lower=1)[0] if len(pivots) else corner
    return LowRank(rows, pivots, inverse, residual)


@lru_cache(maxsize=16)
def _lower_triangle(size: int) -> Array:
    """Marks on and below a square's diagonal, which take longer to make than to apply."""
    return np.tri(size, dtype=bool)
