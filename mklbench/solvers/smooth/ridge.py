"""Weighted ridge regression, solved in the smaller of its two dimensions.

    minimise  sum_i curvature_i (z_i - f_i)^2 / 2 + sum_j v_j^2 / (2 variance_j)

where f = v @ factors + b @ free. A coefficient of variance 0 is zero. The dual solution is
beta = curvature (z - f), and v = variances (factors @ beta).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.objective.problem import Problem
from mklbench.solvers.grams import Grams, diagonal_of, inverse_of, substitute

SINGLE_ROUNDING = 2e-7  # the error of a solve in single precision, for each unit of the trace
FEW_ROWS = 2  # a solve for many at once first repacks the factor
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
    trsv, trsm = (blas.strsv, blas.strsm) if factor.itemsize == 4 else (blas.dtrsv, blas.dtrsm)
    if 0 < len(rows) <= FEW_ROWS:
        return np.array([trsv(factor, row, lower=1) for row in rows], dtype=float)
    return np.asarray(trsm(1.0, factor, rows, side=1, lower=1, trans_a=1), dtype=float)


@compiled
def _design(
    factors: Array, free: Array, variances: Array, curvature: Array
) -> tuple[Array, Array, Array]:
    """The rows in use and then the free ones, scaled so that the ridge is 1; that ridge, as a
    matrix; and the roots of the curvature.
    """
    size, roots, k = len(free), np.sqrt(curvature), 0
    for variance in variances:
        size += variance != 0
    design, ridge = np.empty((size, len(roots))), np.zeros((size, size))
    for j in range(len(factors) + len(free)):
        if j >= len(factors):
            source, deviation = free[j - len(factors)], 1.0
        elif variances[j]:
            source, deviation, ridge[k, k] = factors[j], np.sqrt(variances[j]), 1.0
        else:
            continue
        target, k = design[k], k + 1
        for i in range(len(roots)):
            target[i] = deviation * roots[i] * source[i]
    return design, ridge, roots


@compiled
def _solve_primal(
    upper: Array, design: Array, variances: Array, roots: Array, z: Array
) -> tuple[Array, Array, Array]:
    target, v, k = np.empty_like(z), np.zeros_like(variances), 0
    for i in range(len(z)):
        target[i] = roots[i] * z[i]
    x = substitute(upper, design @ target)
    beta = x @ design
    for i in range(len(z)):
        beta[i] = roots[i] * (target[i] - beta[i])
    for j in range(len(v)):
        if variances[j]:
            v[j], k = np.sqrt(variances[j]) * x[k], k + 1
    return v, x[k:], beta


class PrimalRidge:
    def __init__(self, problem: Problem, variances: Array, curvature: Array) -> None:
        self.problem, self.variances, self.pulled = problem, variances, np.zeros(len(variances))
        self.design, ridge, self.roots = _design(
            problem.factors, problem.free, variances, curvature
        )
        self.factor = cholesky(
            blas.dsyrk(1.0, self.design.T, 1.0, ridge.T, trans=1, lower=1, overwrite_c=1)
        )

    def solve(self, z: Array) -> Solved:
        return Solved(*_solve_primal(self.factor.T, self.design, self.variances, self.roots, z))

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
