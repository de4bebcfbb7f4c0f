"""A small quadratic programme over x >= 0."""

import numpy as np
from scipy.linalg import lapack

from mklbench.core.arrays import Array


def _on_face(matrix: Array, right: Array, free: Array) -> Array:
    x, kept = np.zeros(len(right)), np.flatnonzero(free)
    if len(kept):
        _, x[kept], failed = lapack.dposv(matrix[kept][:, kept], right[kept])
        if failed:
            raise np.linalg.LinAlgError("the quadratic programme is not definite")
    return x


def minimise_on_orthant(matrix: Array, right: Array, start: Array) -> Array:
    """The x >= 0 that minimises x.matrix.x / 2 - right.x, for a definite matrix.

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
