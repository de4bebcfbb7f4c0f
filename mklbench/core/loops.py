"""Vector operations within compiled loops, where NumPy's would allocate or call BLAS."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine


@subroutine
def span(starts: Array, m: int) -> range:
    """The positions in block m. Being unsigned, they need no test for counting from the end."""
    return range(np.uint64(starts[m]), np.uint64(starts[m + 1]))


@subroutine
def dot(a: Array, b: Array) -> float:
    """The inner product of two vectors."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@subroutine
def add(total: Array, size: float, row: Array) -> None:
    """Add size * row to `total`, in place."""
    for i in range(len(total)):
        total[i] += size * row[i]


@compiled
def add_rows(total: Array, sizes: Array, rows: Array) -> Array:
    """Add sizes @ rows to `total` and return it, without reading the rows of size 0."""
    for j in range(len(sizes)):
        if sizes[j]:
            add(total, sizes[j], rows[j])
    return total
