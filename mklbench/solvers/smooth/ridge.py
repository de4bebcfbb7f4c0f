"""Weighted ridge regression, solved in the smaller of its two dimensions.

    minimise  sum_i curvature_i (z_i - f_i)^2 / 2 + sum_j v_j^2 / (2 variance_j)

where f = v @ factors + b @ free. A coefficient of variance 0 is zero. The dual solution is
beta = curvature (z - f), and v = variances (factors @ beta).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.solvers.grams import Grams, diagonal_of, inverse_of, scale_rows


class RidgeFit(NamedTuple):
    v: Array
    b: Array
    beta: Array
    u: Array  # factors @ beta


def cholesky(matrix: Array) -> Array:
    factor, failed = lapack.dpotrf(matrix, lower=1, clean=0, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the ridge system is singular")
    return np.asarray(factor)


def _lower(factor: Array, rows: Array) -> Array:
    """Each of the rows (k, size), solved against the factor."""
    return np.asarray(blas.dtrsm(1.0, factor, rows.T, lower=1).T)


class PrimalRidge:
    def __init__(self, problem: Problem, variances: Array, curvature: Array) -> None:
        self.problem, self.rows = problem, variances.nonzero()[0]
        self.deviations, self.roots = np.sqrt(variances[self.rows]), np.sqrt(curvature)
        rank = len(self.rows)
        self.design = np.empty((rank + len(problem.free), len(curvature)))
        scale_rows(problem.factors, self.rows, self.deviations, self.roots, self.design)
        self.design[rank:] = problem.free * self.roots
        matrix = blas.dsyrk(1.0, self.design.T, trans=1, lower=1)
        diagonal_of(matrix)[:rank] += 1
        self.factor = cholesky(matrix)

    def _solve(self, z: Array) -> tuple[Array, Array]:
        target = self.roots * z
        x = lapack.dpotrs(self.factor, self.design @ target, lower=1)[0]
        return x, self.roots * (target - x @ self.design)

    def fit(self, z: Array) -> RidgeFit:
        (x, beta), v = self._solve(z), np.zeros(len(self.problem.factors))
        v[self.rows] = self.deviations * x[: len(self.rows)]
        return RidgeFit(v, x[len(self.rows) :], beta, self.problem.factors @ beta)

    def resistance(self, shifts: Array) -> Array:
        """(k, k) shifts M shifts', where M maps z to beta."""
        scaled = shifts * self.roots
        absorbed = _lower(self.factor, scaled @ self.design.T)
        return np.asarray(scaled @ scaled.T - absorbed @ absorbed.T)

    def beta(self, z: Array) -> Array:
        return self._solve(z)[1]


def summed_gram(problem: Problem, variances: Array) -> Array:
    """The lower triangle of factors' diag(variances) factors."""
    n, ranks = len(problem.y), problem.spectra.ranks
    total = np.zeros((n, n), order="F")
    grams = problem.kept("grams", lambda: Grams(problem.factors, ranks, 3 * ranks > n))
    grams.add_to(total, variances)
    return total


class DualRidge:
    def __init__(self, problem: Problem, variances: Array, curvature: Array) -> None:
        self.problem, self.variances = problem, variances
        matrix = summed_gram(problem, variances)
        diagonal_of(matrix)[:] += 1 / curvature
        self.factor = cholesky(matrix)
        self.free = _lower(self.factor, problem.free)
        self.to_b = self.free.T @ inverse_of(self.free @ self.free.T)

    def _solve(self, z: Array) -> tuple[Array, Array]:
        half = blas.dtrsv(self.factor, z, lower=1)
        b = half @ self.to_b
        return b, blas.dtrsv(self.factor, half - b @ self.free, lower=1, trans=1)

    def fit(self, z: Array) -> RidgeFit:
        b, beta = self._solve(z)
        u = self.problem.factors @ beta
        return RidgeFit(self.variances * u, b, beta, u)

    def resistance(self, shifts: Array) -> Array:
        half = _lower(self.factor, shifts)
        half -= half @ self.to_b @ self.free
        return np.asarray(half @ half.T)

    def beta(self, z: Array) -> Array:
        return self._solve(z)[1]


Ridge = PrimalRidge | DualRidge


def ridge_system(problem: Problem, variances: Array, curvature: Array) -> Ridge:
    # Forming the matrix costs more by coefficients, where no part of it can be kept.
    size = np.count_nonzero(variances) + len(problem.free)
    form = PrimalRidge if 0 < size < 0.7 * len(curvature) else DualRidge
    return form(problem, variances, curvature)
