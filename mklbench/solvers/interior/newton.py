"""The linear system of one Newton step, solved in the smaller of its two dimensions.

    P dv - F beta                   = r[:R]
    -free beta                      = r[R:]
    beta / W + dv @ F + db @ free   = rho

F is (R, n), W is diagonal, and P is a `Curvature`. A step need be only about as accurate as the
gap is small, since the next one corrects it. Early steps use that to save most of the work.
"""

import math
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, part
from mklbench.solvers.grams import Grams, diagonal_of, inverse_of, outer_products, substitute
from mklbench.solvers.interior import curvature
from mklbench.solvers.interior.curvature import Curvature

ROWS_AT_ONCE = 4096
FEW_COEFFICIENTS = 32  # for so few, BLAS spends more on repacking than on the products


class System(NamedTuple):
    """Factored, in either form. The last three are only for that by samples."""

    design: Array  # (R + k, n) F, then the free rows
    weights: Array  # (n,) W
    upper: Array  # the Cholesky factor
    by_samples: bool
    inverse: Curvature  # of P
    responses: Array  # (k, n) the free rows, solved against the matrix
    border: Array  # (k, k) the inverse of their products


@part
def plus(x: Array, size: float, y: Array) -> Array:
    out = np.empty_like(x)
    for i in range(len(x)):
        out[i] = x[i] + size * y[i]
    return out


@part
def solve(system: System, r: Array, rho: Array, refine: bool) -> tuple[Array, Array]:
    """(dv and db, beta). To `refine` is to solve again for what rounding has left."""
    design, weights, rank = system.design, system.weights, len(r) - len(system.responses)
    x, beta, r, missed = np.zeros_like(r), np.zeros_like(rho), r.copy(), rho.copy()
    for again in range(1 + refine):
        if again:
            missed, imbalance = plus(rho, -1.0, x @ design), design[rank:] @ beta
            for i in range(len(rho)):
                missed[i] -= beta[i] / weights[i]
            for j in range(len(r)):
                r[j] = 0 if j < rank else r[j] + imbalance[j - rank]
        if system.by_samples:
            pushed = curvature.multiply(system.inverse, r[:rank]) @ design[:rank]
            more = substitute(system.upper, plus(missed, -1.0, pushed))
            db = system.border @ plus(r[rank:], 1.0, design[rank:] @ more)
            more = plus(more, -1.0, db @ system.responses)
            dv = curvature.multiply(system.inverse, plus(r[:rank], 1.0, design[:rank] @ more))
            for j in range(len(r)):
                x[j] += dv[j] if j < rank else db[j - rank]
            beta = plus(beta, 1.0, more)
        else:
            for i in range(len(rho)):
                missed[i] *= weights[i]
            dx = substitute(system.upper, plus(r, 1.0, design @ missed))
            x, df = plus(x, 1.0, dx), dx @ design
            for i in range(len(rho)):
                beta[i] += missed[i] - weights[i] * df[i]
    return x, beta


def _cholesky(matrix: Array) -> Array:
    """Of the lower triangle, in the matrix's own precision. The result is upper, and double."""
    single = matrix.itemsize == 4
    # Near the optimum rounding can make it indefinite.
    for boost in (0.0,) if single else (0.0, 1e-13, 1e-11, 1e-9, 1e-7):
        if boost:
            diagonal_of(matrix)[:] *= 1 + boost
        factor, failed = (lapack.spotrf if single else lapack.dpotrf)(matrix, lower=1, clean=0)
        if not failed and math.isfinite(factor[-1, -1] if len(matrix) else 0):
            return np.asarray(factor.T, dtype=float)
    raise np.linalg.LinAlgError("the Newton system is singular")


@compiled
def _few_products(design: Array, weights: Array) -> Array:
    """The upper triangle of design diag(weights) design', four entries to a pass."""
    last, scaled = len(design) - 1, np.empty_like(weights)
    gram = np.zeros((len(design), len(design) + 3))
    for j in range(len(design)):
        for i in range(len(scaled)):
            scaled[i] = weights[i] * design[j, i]
        for k in range(j, len(design), 4):
            first, second = design[k], design[min(k + 1, last)]
            third, fourth = design[min(k + 2, last)], design[min(k + 3, last)]
            a = b = c = d = 0.0
            for i in range(len(scaled)):
                x = scaled[i]
                a, b, c, d = (
                    a + x * first[i],
                    b + x * second[i],
                    c + x * third[i],
                    d + x * fourth[i],
                )
            gram[j, k], gram[j, k + 1], gram[j, k + 2], gram[j, k + 3] = a, b, c, d
    return gram[:, : len(design)]


class ByCoefficients:
    """Eliminate beta, leaving R + k unknowns."""

    def __init__(self, design: Array, k: int) -> None:
        self.design, self.unused = design, np.empty((k, 0))
        self.weights = np.empty(0)

    def factor(self, p: Curvature, weights: Array, dtype: Any, slack: float) -> System:
        if not (
            len(self.weights) and weights[0] == self.weights[0] and (weights == self.weights).all()
        ):
            # Under a quadratic loss the weights never change, so one exact matrix serves.
            self.gram = self._gram(weights, float if weights[0] == weights[-1] else dtype)
        matrix, self.weights = self.gram.copy(order="F"), np.empty(0)
        curvature.add_to(matrix.T, p)
        upper, self.weights = _cholesky(matrix), weights
        return System(self.design, weights, upper, False, p, self.unused, self.unused)

    def _gram(self, weights: Array, dtype: Any) -> Array:
        if len(self.design) <= FEW_COEFFICIENTS:
            return _few_products(self.design, weights).T
        roots, starts = np.sqrt(weights), range(0, len(weights), ROWS_AT_ONCE)
        parts = (slice(at, at + ROWS_AT_ONCE) for at in starts)
        scaled = (np.multiply(self.design[:, rows], roots[rows], dtype=dtype) for rows in parts)
        return reduce(iadd, (outer_products(block.T) for block in scaled))


class BySamples:
    """Eliminate dv, leaving n unknowns."""

    def __init__(self, design: Array, k: int, ranks: Array) -> None:
        self.factors, self.free = design[: len(design) - k], design[len(design) - k :]
        self.design, self.ranks = design, ranks
        self.grams: Grams | None = None

    def factor(self, p: Curvature, weights: Array, dtype: Any, slack: float) -> System:
        """P's inverse may be off by the share `slack`."""
        if not self.grams or self.grams.dtype != dtype:
            large = self.ranks > max(len(weights) / 8, 16)
            self.grams = Grams(self.factors, self.ranks, large, memory=3, dtype=dtype)
        inverse = curvature.invert(p)
        matrix = self._gram(inverse, np.flatnonzero(inverse.kappa > 0), dtype)
        if (stiff := np.flatnonzero(inverse.kappa < 0)).size:
            matrix -= self._gram(inverse, stiff, dtype)
            slack = 0  # what is subtracted must be there exactly
        self.grams.add_to(matrix, inverse.diagonal, slack)
        diagonal_of(matrix)[:] += 1 / weights
        upper, responses = _cholesky(matrix), self.free.copy()
        for row in responses:
            substitute(upper, row)
        border = np.ascontiguousarray(inverse_of(self.free @ responses.T))
        return System(self.design, weights, upper, True, inverse, responses, border)

    def _gram(self, inverse: Curvature, cones: Array, dtype: Any) -> Array:
        """The lower triangle of these cones' part of F' P^-1 F."""
        roots = np.empty((len(cones), self.factors.shape[1]), dtype)
        curvature.square_roots(inverse, self.factors, cones, roots)
        return outer_products(roots)
