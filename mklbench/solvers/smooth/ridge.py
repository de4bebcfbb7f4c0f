"""Weighted ridge regression, solved in the smaller of its two dimensions.

    minimise  sum_i curvature_i (z_i - f_i)^2 / 2 + sum_j v_j^2 / (2 variance_j)

where f = v @ factors + b @ free. A coefficient of variance 0 is zero. The dual solution is
beta = curvature (z - f), and v = variances (factors @ beta).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.solvers.grams import Grams, diagonal_of, inverse_of, scale_rows

SINGLE_ROUNDING = 2e-7  # the error of a solve in single precision, for each unit of the trace
SINGLE_ROWS = 100  # on fewer it saves nothing


class Solved(NamedTuple):
    """v is `own` + the system's `pulled` times (factors @ beta), which is left to the caller."""

    own: Array
    b: Array
    beta: Array


class RidgeFit(NamedTuple):
    v: Array
    b: Array
    beta: Array
    u: Array  # factors @ beta


def cholesky(matrix: Array) -> Array:
    potrf = lapack.spotrf if matrix.itemsize == 4 else lapack.dpotrf
    factor, failed = potrf(matrix, lower=1, clean=0, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the ridge system is singular")
    return np.asarray(factor)


def _lower(factor: Array, rows: Array) -> Array:
    """Each of the rows (k, size), solved against the factor."""
    trsm = blas.strsm if factor.itemsize == 4 else blas.dtrsm
    return np.asarray(trsm(1.0, factor, rows.T, lower=1).T, dtype=float)


class PrimalRidge:
    def __init__(self, problem: Problem, variances: Array, curvature: Array) -> None:
        self.problem, self.rows = problem, variances.nonzero()[0]
        self.pulled = np.zeros(len(variances))
        self.deviations, self.roots = np.sqrt(variances[self.rows]), np.sqrt(curvature)
        rank = len(self.rows)
        self.design = np.empty((rank + len(problem.free), len(curvature)))
        scale_rows(problem.factors, self.rows, self.deviations, self.roots, self.design)
        np.multiply(problem.free, self.roots, self.design[rank:])
        matrix = blas.dsyrk(1.0, self.design.T, trans=1, lower=1)
        diagonal_of(matrix)[:rank] += 1
        self.factor = cholesky(matrix)

    def solve(self, z: Array) -> Solved:
        target, v, rank = self.roots * z, self.pulled.copy(), len(self.rows)
        half = blas.dtrsv(self.factor, self.design.dot(target), lower=1)
        x = blas.dtrsv(self.factor, half, lower=1, trans=1)
        v[self.rows] = self.deviations * x[:rank]
        return Solved(v, x[rank:], self.roots * (target - x.dot(self.design)))

    def resistance(self, shifts: Array) -> Array:
        """(k, k) shifts M shifts', where M maps z to beta."""
        scaled = shifts * self.roots
        absorbed = _lower(self.factor, scaled.dot(self.design.T))
        return np.asarray(scaled.dot(scaled.T) - absorbed.dot(absorbed.T))


class DualRidge:
    def __init__(self, problem: Problem, variances: Array, curvature: Array, dtype: Any) -> None:
        self.problem, self.pulled = problem, variances
        n, ranks = len(curvature), problem.spectra.ranks
        grams = problem.kept(
            f"grams of {dtype}", lambda: Grams(problem.factors, ranks, 3 * ranks > n, dtype=dtype)
        )
        matrix = grams.total(variances)
        diagonal_of(matrix)[:] += 1 / curvature
        self.factor, self.trsv = cholesky(matrix), blas.dtrsv if dtype is float else blas.strsv
        self.free, self.nothing = _lower(self.factor, problem.free), np.zeros(len(variances))
        self.to_b = self.free.T.dot(inverse_of(self.free.dot(self.free.T)))

    def solve(self, z: Array) -> Solved:
        half = self.trsv(self.factor, z, lower=1)
        b = half.dot(self.to_b)
        beta = self.trsv(self.factor, half - b.dot(self.free), lower=1, trans=1)
        return Solved(self.nothing, b, np.asarray(beta, dtype=float))

    def resistance(self, shifts: Array) -> Array:
        half = _lower(self.factor, shifts)
        half -= half.dot(self.to_b).dot(self.free)
        return np.asarray(half.dot(half.T))


Ridge = PrimalRidge | DualRidge


def ridge_system(problem: Problem, variances: Array, curvature: Array, error: float = 0) -> Ridge:
    """Its solutions may be off by the share `error`."""
    # Forming the matrix costs more by coefficients, where no part of it can be kept.
    size = np.count_nonzero(variances) + len(problem.free)
    if 0 < size < 0.7 * len(curvature):
        return PrimalRidge(problem, variances, curvature)
    trace = variances.dot(problem.spectra.mu) * curvature.sum()
    single = len(curvature) >= SINGLE_ROWS and SINGLE_ROUNDING * (1 + trace) < error
    return DualRidge(problem, variances, curvature, np.float32 if single else float)


def ridge_fit(system: Ridge, z: Array) -> RidgeFit:
    own, b, beta = system.solve(z)
    u = system.problem.factors @ beta
    return RidgeFit(own + system.pulled * u, b, beta, u)
