"""Weighted ridge regression, solved in the smaller of its two dimensions.

    minimise  sum_i curvature_i (z_i - f_i)^2 / 2 + sum_j v_j^2 / (2 variance_j)

where f = v @ factors + b @ free. A coefficient of variance 0 is zero. The dual solution is
beta = curvature (z - f), and v = variances (factors @ beta).
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.kernels.spectra import Spectra
from mklbench.objective.problem import Problem


class RidgeFit(NamedTuple):
    v: Array
    b: Array
    beta: Array
    u: Array  # factors @ beta


@compiled
def _scaled(factors: Array, rows: Array, by_row: Array, by_column: Array, out: Array) -> None:
    for k in range(len(rows)):
        source, size = factors[rows[k]], by_row[k]
        for i in range(len(source)):
            out[k, i] = size * by_column[i] * source[i]


def _cholesky(matrix: Array) -> Array:
    factor, failed = lapack.dpotrf(matrix, lower=1, clean=0, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the ridge system is singular")
    return np.asarray(factor)


def _lower(factor: Array, rows: Array) -> Array:
    """Each of the rows (k, size), solved against the factor."""
    return np.asarray(blas.dtrsm(1.0, factor, rows.T, lower=1).T)


class PrimalRidge:
    def __init__(self, problem: Problem, variances: Array, curvature: Array) -> None:
        self.problem, self.rows = problem, np.flatnonzero(variances)
        self.deviations, self.roots = np.sqrt(variances[self.rows]), np.sqrt(curvature)
        rank = len(self.rows)
        self.design = np.empty((rank + len(problem.free), len(curvature)))
        _scaled(problem.factors, self.rows, self.deviations, self.roots, self.design)
        self.design[rank:] = problem.free * self.roots
        matrix = blas.dsyrk(1.0, self.design.T, trans=1, lower=1)
        np.einsum("ii->i", matrix)[:rank] += 1
        self.factor = _cholesky(matrix)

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


class _Gram(NamedTuple):
    factors: Array  # to tell that it is of these rows
    shape: Array  # the variances, over the first one
    matrix: Array


# A large kernel's variances mostly change only in size, from step to step, lam to lam and class
# to class. So its latest Gram matrix is kept for as long as its factors live.
_grams: WeakKeyDictionary[Spectra, dict[int, _Gram]] = WeakKeyDictionary()


def _gram(factors: Array, rows: Array, variances: Array) -> Array:
    n = factors.shape[1]
    if not len(rows):
        return np.zeros((n, n), order="F")
    scaled = np.empty((len(rows), n))
    _scaled(factors, rows, np.sqrt(variances), np.ones(n), scaled)
    return np.asarray(blas.dsyrk(1.0, scaled.T, lower=1))


def _summed_gram(problem: Problem, variances: Array) -> Array:
    """The lower triangle of factors' diag(variances) factors."""
    spectra, factors = problem.spectra, problem.factors
    large = 3 * spectra.ranks > len(problem.y)
    rows = np.flatnonzero(variances * ~large[spectra.owner])
    total, known = _gram(factors, rows, variances[rows]), _grams.setdefault(spectra, {})
    for m in np.flatnonzero(large).tolist():
        own = variances[block := spectra.block(m)]
        if not own[0]:
            continue
        shape, gram = own / own[0], known.get(m)
        if not (gram and gram.factors is factors and np.abs(shape / gram.shape - 1).max() < 1e-13):
            matrix = _gram(factors, np.arange(block.start, block.stop), shape)
            gram = known[m] = _Gram(factors, shape, matrix)
        blas.daxpy(gram.matrix.ravel("K"), total.ravel("K"), a=own[0])
    return total


class DualRidge:
    def __init__(self, problem: Problem, variances: Array, curvature: Array) -> None:
        self.problem, self.variances = problem, variances
        matrix = _summed_gram(problem, variances)
        np.einsum("ii->i", matrix)[:] += 1 / curvature
        self.factor = _cholesky(matrix)
        self.free = _lower(self.factor, problem.free)
        self.to_b = np.linalg.solve(self.free @ self.free.T, self.free).T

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
