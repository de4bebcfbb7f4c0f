"""The penalty's part of the Newton matrix: a diagonal plus one rank-one term for each cone."""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine

LEAST_PIVOT = 1e-15  # rounding can take the denominator of Sherman and Morrison to zero


class Curvature(NamedTuple):
    """The matrix P = diag(diagonal) + sum_j kappa_j y_j y_j'.

    y_j is the tail of cone j in `y`, and acts on the coefficients from first[j] on.
    """

    diagonal: Array
    kappa: Array
    y: Array
    starts: Array
    first: Array


@compiled
def add_to(matrix: Array, p: Curvature) -> None:
    """Add P to the upper triangle of the matrix."""
    for i in range(len(p.diagonal)):
        matrix[i, i] += p.diagonal[i]
    for j in range(len(p.kappa)):
        y = p.y[p.starts[j] + 1 : p.starts[j + 1]]
        first = p.first[j]
        for column in range(len(y)):
            for row in range(column, len(y)):
                matrix[first + column, first + row] += p.kappa[j] * y[column] * y[row]


@compiled
def invert(p: Curvature) -> Curvature:
    """Find P^-1 in the same form, by the Sherman-Morrison formula."""
    diagonal = np.empty_like(p.diagonal)
    kappa = np.zeros_like(p.kappa)
    g = np.zeros_like(p.y)  # the inverse's y
    for i in range(len(diagonal)):
        diagonal[i] = 1 / p.diagonal[i]
    for j in range(len(kappa)):
        a, b = p.starts[j] + 1, p.starts[j + 1]  # the tail
        first = p.first[j]
        # A kernel's second cone allows for its first, whose tail lies `back` entries before.
        back = 0
        shared = 0.0
        if j > 0 and first == p.first[j - 1]:
            back = b - a + 1
            for i in range(a, b):
                shared += kappa[j - 1] * g[i - back] * p.y[i]
        along = 0.0
        for i in range(a, b):
            g[i] = p.y[i] * diagonal[first + i - a] + shared * g[i - back]
            along += g[i] * p.y[i]
        kappa[j] = -p.kappa[j] / max(1 + p.kappa[j] * along, LEAST_PIVOT)
        if b - a == 1:  # on a single coefficient, the term is part of the diagonal
            diagonal[first] += kappa[j] * g[a] ** 2
            kappa[j] = 0
    return Curvature(diagonal, kappa, g, p.starts, p.first)


@subroutine
def multiply(p: Curvature, x: Array) -> Array:
    """The product P x."""
    out = p.diagonal * x
    for j in range(len(p.kappa)):
        y = p.y[p.starts[j] + 1 : p.starts[j + 1]]
        first = p.first[j]
        along = 0.0
        for i in range(len(y)):
            along += y[i] * x[first + i]
        for i in range(len(y)):
            out[first + i] += p.kappa[j] * along * y[i]
    return out


@compiled
def square_roots(p: Curvature, factors: Array, cones: Array, out: Array) -> None:
    """Fill `out` with the row sqrt(|kappa_j|) y_j' F for each cone j in `cones`.

    Its outer product is that cone's rank-one term in F' P F, but for the sign of kappa_j.
    """
    for k, j in enumerate(cones):
        y = p.y[p.starts[j] + 1 : p.starts[j + 1]]
        total = out[k]
        total[:] = 0
        for row in range(len(y)):
            weight = np.sqrt(abs(p.kappa[j])) * y[row]
            source = factors[p.first[j] + row]
            for i in range(len(total)):
                total[i] += weight * source[i]
