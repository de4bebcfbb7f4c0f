"""Minimises a small convex quadratic over x >= 0.

The quadratic is x @ matrix @ x / 2 - right @ x, scaled so that the matrix has a diagonal of ones.
An entry of x is *free* if it is not held at 0, and the *pull* on it is minus its gradient. At the
minimum, a free entry has no pull, and any other has a pull of at most 0.

The method guesses which entries are free, solves for those, and then corrects the guess.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine

DAMPING = 1e-9  # shares the weight among duplicated kernels
EXCHANGES = 6  # of all wrong entries at once, before they count as cycling
MOVES_PER_ENTRY = 10  # at most, in the method of Lawson and Hanson
ROUNDING = 1e-13  # a pull of this share of the greatest entry of `right` is zero


@subroutine
def _on_face(matrix: Array, right: Array, free: Array) -> tuple[Array, Array]:
    """Find the minimiser over the `free` entries, and the pull on each entry there.

    The loops are spelt out, as Numba compiles NumPy's indexing and solves slowly.
    """
    kept = np.empty(len(free), dtype=np.int64)
    count = 0
    for i in range(len(free)):
        if free[i]:
            kept[count] = i
            count += 1
    # `solved` begins as the free entries of `right`, and ends as those of x.
    block, solved = np.empty((count, count)), np.empty(count)
    for i in range(count):
        for j in range(count):
            block[i, j] = matrix[kept[i], kept[j]]
    factor = np.linalg.cholesky(block).T
    for i in range(count):
        solved[i] = right[kept[i]]
    # Substitute forwards, and then backwards.
    for i in range(count):
        solved[i] /= factor[i, i]
        for j in range(i + 1, count):
            solved[j] -= solved[i] * factor[i, j]
    x, pull = np.zeros(len(right)), right.copy()
    for i in range(count - 1, -1, -1):
        total = solved[i]
        for j in range(i + 1, count):
            total -= factor[i, j] * solved[j]
        x[kept[i]] = solved[i] = size = total / factor[i, i]
        for j in range(len(right)):
            pull[j] -= size * matrix[kept[i], j]
    return x, pull


@compiled
def minimise_on_orthant(hessian: Array, start: Array, gradient: Array) -> Array:
    """The x >= 0 that minimises the quadratic with this Hessian, and this gradient at `start`.

    An entry is wrong if it is free but negative, or held at zero but pulled upwards. Exchanging
    all wrong entries at once mostly ends in a few solves. If that cycles, the method of Lawson and
    Hanson, which cannot cycle, goes on from `start`.
    """
    count = len(start)
    size = np.empty(count)  # x is scaled by it
    matrix, right = np.empty((count, count)), np.empty(count)
    free = np.empty(count, dtype=np.bool_)
    for i in range(count):
        size[i] = np.sqrt(abs(hessian[i, i]))
    for i in range(count):
        total = DAMPING * start[i] * size[i] - gradient[i] / size[i]
        for j in range(count):
            matrix[i, j] = hessian[i, j] / (size[i] * size[j])
            total += matrix[i, j] * start[j] * size[j]
        matrix[i, i] = 1 + DAMPING
        right[i] = total
        free[i] = start[i] > 0 or gradient[i] < 0
    for _ in range(EXCHANGES):
        x, pull = _on_face(matrix, right, free)
        exchanged = False
        for i in range(count):
            is_wrong = x[i] < 0 if free[i] else pull[i] > 0
            if is_wrong:
                free[i] = not free[i]
                exchanged = True
        if not exchanged:
            break
    if exchanged:
        for i in range(count):
            x[i] = start[i] * size[i]
        _lawson_hanson(matrix, right, x)
    for i in range(count):
        x[i] /= size[i]
    return x


@subroutine
def _lawson_hanson(matrix: Array, right: Array, x: Array) -> None:
    """Move x to the minimiser in place, by freeing or zeroing one entry at a time."""
    free = np.empty(len(x), dtype=np.bool_)
    for i in range(len(x)):
        free[i] = x[i] > 0
    for _ in range(MOVES_PER_ENTRY * len(x)):
        aim, pull = _on_face(matrix, right, free)
        length, blocked = 1.0, -1  # how far x can go towards `aim`, and the entry that stops it
        strongest, entering = 0.0, -1  # the greatest pull on an entry at zero, and that entry
        for i in range(len(x)):
            strongest = max(strongest, ROUNDING * abs(right[i]))
            if aim[i] < 0 and x[i] / (x[i] - aim[i]) < length:
                length, blocked = x[i] / (x[i] - aim[i]), i
        for i in range(len(x)):
            x[i] = max(x[i] + length * (aim[i] - x[i]), 0)
            if not free[i] and pull[i] > strongest:
                strongest, entering = pull[i], i
        if blocked >= 0:
            x[blocked] = 0
            free[blocked] = False
        elif entering >= 0:
            free[entering] = True
        else:
            break
