"""A small quadratic programme over x >= 0."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, part

DAMPING = 1e-9  # shares the weight among duplicated kernels
EXCHANGES = 6


@part
def _on_face(matrix: Array, right: Array, free: Array) -> tuple[Array, Array]:
    """The minimiser over the `free` entries, and the pull on each entry there."""
    kept, count = np.empty(len(free), dtype=np.int64), 0
    for i in range(len(free)):
        kept[count], count = i, count + free[i]
    block, own = np.empty((count, count)), np.empty(count)
    for i in range(count):
        for j in range(count):
            block[i, j] = matrix[kept[i], kept[j]]
    factor = np.linalg.cholesky(block).T
    for i in range(count):
        own[i] = right[kept[i]]
    for i in range(count):
        own[i] /= factor[i, i]
        for j in range(i + 1, count):
            own[j] -= own[i] * factor[i, j]
    x, pull = np.zeros(len(right)), right.copy()
    for i in range(count - 1, -1, -1):
        total = own[i]
        for j in range(i + 1, count):
            total -= factor[i, j] * own[j]
        x[kept[i]] = own[i] = size = total / factor[i, i]
        for j in range(len(right)):
            pull[j] -= size * matrix[kept[i], j]
    return x, pull


@compiled
def minimise_on_orthant(hessian: Array, start: Array, gradient: Array) -> Array:
    """The x >= 0 that minimises the quadratic with this Hessian, and this gradient at `start`.

    Exchanging all wrong entries at once mostly ends in a few solves. If it cycles, the method of
    Lawson and Hanson goes on from `start`, and cannot.
    """
    count = len(start)
    size, matrix, right = np.empty(count), np.empty((count, count)), np.empty(count)
    free = np.empty(count, dtype=np.bool_)
    for i in range(count):
        size[i] = np.sqrt(abs(hessian[i, i]))
    for i in range(count):
        total = DAMPING * start[i] * size[i] - gradient[i] / size[i]
        for j in range(count):
            matrix[i, j] = hessian[i, j] / (size[i] * size[j])
            total += matrix[i, j] * start[j] * size[j]
        matrix[i, i], right[i], free[i] = 1 + DAMPING, total, start[i] > 0 or gradient[i] < 0
    for _ in range(EXCHANGES):
        (x, pull), wrong = _on_face(matrix, right, free), False
        for i in range(count):
            if x[i] < 0 if free[i] else pull[i] > 0:
                free[i], wrong = not free[i], True
        if not wrong:
            break
    if wrong:
        for i in range(count):
            x[i] = start[i] * size[i]
        _lawson_hanson(matrix, right, x)
    for i in range(count):
        x[i] /= size[i]
    return x


@part
def _lawson_hanson(matrix: Array, right: Array, x: Array) -> None:
    """Moves x in place."""
    free = np.empty(len(x), dtype=np.bool_)
    for i in range(len(x)):
        free[i] = x[i] > 0
    for _ in range(10 * len(x)):
        aim, pull = _on_face(matrix, right, free)
        length, blocked, strongest, entering = 1.0, -1, 0.0, -1
        for i in range(len(x)):
            strongest = max(strongest, 1e-13 * abs(right[i]))
            if aim[i] < 0 and x[i] / (x[i] - aim[i]) < length:
                length, blocked = x[i] / (x[i] - aim[i]), i
        for i in range(len(x)):
            x[i] = max(x[i] + length * (aim[i] - x[i]), 0)
            if not free[i] and pull[i] > strongest:
                strongest, entering = pull[i], i
        if blocked >= 0:
            x[blocked], free[blocked] = 0, False
        elif entering >= 0:
            free[entering] = True
        else:
            break
