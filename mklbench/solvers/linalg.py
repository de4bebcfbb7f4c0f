"""The small pieces of dense linear algebra that the solvers share, with little overhead."""

import numpy as np
from scipy.linalg import blas

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled


@compiled
def substitute(upper: Array, x: Array) -> Array:
    """Multiply x in place by the inverse of upper.T @ upper, for a Cholesky factor. Returns x.

    The loops are spelt out, since calling `add` and `dot` on such short rows takes a fifth longer.
    """
    for i in range(len(x)):
        x[i] = size = x[i] / upper[i, i]
        row, rest = upper[i, i + 1 :], x[i + 1 :]
        for j in range(len(row)):
            rest[j] -= size * row[j]
    for i in range(len(x) - 1, -1, -1):
        row, rest = upper[i, i + 1 :], x[i + 1 :]
        total = 0.0
        for j in range(len(row)):
            total += row[j] * rest[j]
        x[i] = (x[i] - total) / upper[i, i]
    return x


def outer_products(rows: Array) -> Array:
    """The lower triangle of rows.T @ rows, in the precision of `rows`."""
    if not rows.size:
        return np.zeros((rows.shape[1], rows.shape[1]), rows.dtype, order="F")
    syrk = blas.ssyrk if rows.dtype == np.float32 else blas.dsyrk
    by_rows = rows.flags.c_contiguous  # either layout is taken without a copy
    return np.asarray(syrk(1.0, rows.T if by_rows else rows, trans=not by_rows, lower=1))


def diagonal_of(matrix: Array) -> Array:
    """The diagonal of a contiguous matrix, as a view that can be written to."""
    return matrix.ravel("K")[:: len(matrix) + 1]


def inverse_of(matrix: Array) -> Array:
    """Invert a matrix that is mostly 1 by 1, where LAPACK's overhead would be all of the cost."""
    return np.asarray(1 / matrix if len(matrix) == 1 else np.linalg.inv(matrix))
