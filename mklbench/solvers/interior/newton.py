"""The linear system of one Newton step, solved in the smaller of its two dimensions.

    P dv - F beta                   = r
    beta / W + dv @ F + db @ free   = rho
    free beta                       = imbalance

F is (R, n), W is diagonal, and P is a `Curvature`. A step need be only about as accurate as the
gap is small, since the next one corrects it. Early steps use that to save most of the work.
"""

import math
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.solvers.grams import Grams, diagonal_of, inverse_of, outer_products
from mklbench.solvers.interior import curvature
from mklbench.solvers.interior.curvature import Curvature

ROWS_AT_ONCE = 4096
FEW_COEFFICIENTS = 32  # for so few, a general product is faster than a symmetric one


class _Cholesky:
    """Of the lower triangle, in the matrix's own precision."""

    def __init__(self, matrix: Array) -> None:
        single = matrix.itemsize == 4
        self.trsv, potrf = (blas.strsv, lapack.spotrf) if single else (blas.dtrsv, lapack.dpotrf)
        diagonal = diagonal_of(matrix)
        # Near the optimum rounding can make it indefinite.
        for boost in (0.0,) if single else (1e-15, 1e-13, 1e-11, 1e-9, 1e-7):
            diagonal *= 1 + boost
            self.factor, failed = potrf(matrix, lower=1, clean=0)
            if not failed and math.isfinite(self.factor[-1, -1] if len(matrix) else 0):
                return
        raise np.linalg.LinAlgError("the Newton system is singular")

    def solve(self, right: Array) -> Array:
        if not len(right):
            return right
        half = self.trsv(self.factor, right, lower=1)
        return np.asarray(self.trsv(self.factor, half, lower=1, trans=1), dtype=float)


class ByCoefficients:
    """Eliminate beta, leaving R + k unknowns."""

    def __init__(self, design: Array, k: int) -> None:
        self.design, self.rank = design, len(design) - k
        self.weights = np.empty(0)

    def factor(self, p: Curvature, weights: Array, dtype: Any, slack: float) -> None:
        if not (
            len(self.weights) and weights[0] == self.weights[0] and (weights == self.weights).all()
        ):
            # Under a quadratic loss the weights never change, so one exact matrix serves.
            self.gram = self._gram(weights, float if weights[0] == weights[-1] else dtype)
        matrix, self.weights = self.gram.copy(order="F"), np.empty(0)
        curvature.add_to(matrix, p)
        self.cholesky, self.weights = _Cholesky(matrix), weights

    def _gram(self, weights: Array, dtype: Any) -> Array:
        if len(self.design) <= FEW_COEFFICIENTS:
            return np.asarray((self.design * weights) @ self.design.T).T
        roots, starts = np.sqrt(weights), range(0, len(weights), ROWS_AT_ONCE)
        parts = (slice(at, at + ROWS_AT_ONCE) for at in starts)
        scaled = (np.multiply(self.design[:, rows], roots[rows], dtype=dtype) for rows in parts)
        return reduce(iadd, (outer_products(part.T) for part in scaled))

    def solve(self, r: Array, rho: Array, imbalance: Array) -> tuple[Array, Array, Array]:
        """(dv, db, beta)"""
        right = self.design @ (self.weights * rho)
        right[: self.rank] += r
        right[self.rank :] -= imbalance
        step = self.cholesky.solve(right)
        return step[: self.rank], step[self.rank :], self.weights * (rho - step @ self.design)


class BySamples:
    """Eliminate dv, leaving n unknowns."""

    def __init__(self, design: Array, k: int, ranks: Array) -> None:
        self.factors, self.free = design[: len(design) - k], design[len(design) - k :]
        self.ranks = ranks
        self.grams: Grams | None = None

    def factor(self, p: Curvature, weights: Array, dtype: Any, slack: float) -> None:
        """P's inverse may be off by the share `slack`."""
        if not self.grams or self.grams.dtype != dtype:
            large = self.ranks > max(len(weights) / 8, 16)
            self.grams = Grams(self.factors, self.ranks, large, memory=3, dtype=dtype)
        self.inverse = inverse = curvature.invert(p)
        matrix = self._gram(np.flatnonzero(inverse.kappa > 0), dtype)
        if (stiff := np.flatnonzero(inverse.kappa < 0)).size:
            matrix -= self._gram(stiff, dtype)
            slack = 0  # what is subtracted must be there exactly
        self.grams.add_to(matrix, inverse.diagonal, slack)
        diagonal_of(matrix)[:] += 1 / weights
        self.cholesky = _Cholesky(matrix)
        responses = [self.cholesky.solve(row) for row in self.free]
        self.responses = np.array(responses).reshape(self.free.shape)
        self.border = inverse_of(self.free @ self.responses.T)

    def _gram(self, cones: Array, dtype: Any) -> Array:
        """The lower triangle of these cones' part of F' P^-1 F."""
        roots = np.empty((len(cones), self.factors.shape[1]), dtype)
        curvature.square_roots(self.inverse, self.factors, cones, roots)
        return outer_products(roots)

    def solve(self, r: Array, rho: Array, imbalance: Array) -> tuple[Array, Array, Array]:
        beta = self.cholesky.solve(rho - curvature.multiply(self.inverse, r) @ self.factors)
        db = self.border @ (self.free @ beta - imbalance)
        beta -= db @ self.responses
        return curvature.multiply(self.inverse, r + self.factors @ beta), db, beta
