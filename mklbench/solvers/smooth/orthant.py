"""A small quadratic programme over x >= 0."""

import numpy as np
from scipy.linalg import lapack

from mklbench.core.arrays import Array

DAMPING = 1e-9  # shares the weight among duplicated kernels


def _on_face(matrix: Array, right: Array, free: Array) -> Array:
    x, kept = np.zeros(len(right)), np.flatnonzero(free)
    if len(kept):
        _, x[kept], failed = lapack.dposv(matrix[kept][:, kept], right[kept])
        if failed:
            raise np.linalg.LinAlgError("the quadratic programme is not definite")
    return x


def minimise_on_orthant(hessian: Array, start: Array, gradient: Array) -> Array:
    """The x >= 0 that minimises the quadratic with this Hessian, and this gradient at `start`."""
    size = np.sqrt(np.abs(hessian.diagonal()))
    matrix, start = hessian / np.outer(size, size), start * size
    np.fill_diagonal(matrix, 1 + DAMPING)
    return np.asarray(_minimise(matrix, matrix @ start - gradient / size, start) / size)


def _minimise(matrix: Array, right: Array, start: Array) -> Array:
    """Of x.matrix.x / 2 - right.x.

    Exchanging all wrong entries at once mostly ends in a few solves. If it cycles, the method of
    Lawson and Hanson goes on from `start`, and cannot.
    """
    free = (start > 0) | (right > matrix @ start)
    for _ in range(6):
        x = _on_face(matrix, right, free)
        wrong = np.where(free, x < 0, right > matrix @ x)
        if not wrong.any():
            return x
        free = free != wrong
    x, free = start.copy(), start > 0
    for _ in range(10 * len(x)):
        aim = _on_face(matrix, right, free)
        if (blocked := np.flatnonzero(aim < 0)).size:
            lengths = x[blocked] / (x[blocked] - aim[blocked])
            x = np.maximum(x + lengths.min() * (aim - x), 0)
            x[blocked[lengths.argmin()]], free[blocked[lengths.argmin()]] = 0, False
            continue
        x, pull = aim, np.where(free, 0, right - matrix @ aim)
        if pull.max() <= 1e-13 * np.abs(right).max():
            break
        free[pull.argmax()] = True
    return x
