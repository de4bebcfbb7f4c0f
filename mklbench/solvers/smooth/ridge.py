"""Weighted ridge regression, solved in the smaller of its two dimensions.

    minimise  sum_i curvature_i (z_i - f_i)^2 / 2 + sum_j v_j^2 / (2 variance_j)

where f = v @ factors + b @ free. A coefficient of variance 0 is zero. The dual solution is
beta = curvature (z - f), and v = variances (factors @ beta). With `Contrasts`, the squares are
those of the contrasts of z - f, and beta is carried back to the rows.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.objective.contrasts import PLAIN, Contrasts
from mklbench.objective.losses import Squared
from mklbench.objective.problem import Problem
from mklbench.objective.tall import ReducedProblem
from mklbench.solvers.grams import Grams
from mklbench.solvers.linalg import diagonal_of, inverse_of, substitute

SINGLE_ROUNDING = 2e-7  # the error of a solve in single precision, for each unit of the trace
SINGLE_ROWS = 100  # on fewer rows, single precision saves nothing
FEW_VECTORS = 2  # so many are solved for one by one, as a joint solve first repacks the factor
# The primal form is taken for up to this many coefficients for each row. It is less than 1, since
# no part of that form's matrix can be kept from one system to the next. Neither form leaves out
# the coefficients of least variance, as that helps only a fifth of the large systems.
PRIMAL_SHARE = 0.7
KEPT_PER_ROW = 1.5  # the most coefficients for each row whose products are kept


class RidgeSolution(NamedTuple):
    """A ridge's solution without v, whose pass over the factors the caller can join to its own.

    v = direct + system.pulled * (factors @ beta). The primal form has only the first term, and the
    dual form only the second.
    """

    direct: Array
    b: Array
    beta: Array


class RidgeFit(NamedTuple):
    """A ridge's solution in full."""

    v: Array
    b: Array
    beta: Array
    u: Array  # factors @ beta


def cholesky(matrix: Array) -> Array:
    """Overwrite the lower triangle with its Cholesky factor, in the matrix's own precision."""
    potrf = lapack.spotrf if matrix.itemsize == 4 else lapack.dpotrf
    factor, failed = potrf(matrix, lower=1, clean=0, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the ridge system is singular")
    return np.asarray(factor)


def _solve_lower(factor: Array, vectors: Array) -> Array:
    """Solve factor x = vector, for each row of `vectors`."""
    trsv, trsm = (blas.strsv, blas.strsm) if factor.itemsize == 4 else (blas.dtrsv, blas.dtrsm)
    if not len(factor):
        return vectors
    if 0 < len(vectors) <= FEW_VECTORS:
        return np.array([trsv(factor, vector, lower=1) for vector in vectors], dtype=float)
    return np.asarray(trsm(1.0, factor, vectors, side=1, lower=1, trans_a=1), dtype=float)


@compiled
def _design(factors: Array, free: Array, variances: Array, roots: Array) -> tuple[Array, Array]:
    """Stack the factors in use and then the free rows, scaled so that curvatures and ridges are 1.

    `roots` are those of the curvature. Returns that design, and its ridge as a matrix.
    """
    size = len(free)
    for variance in variances:
        if variance != 0:
            size += 1
    design, ridge = np.empty((size, len(roots))), np.zeros((size, size))
    k = 0
    for j in range(len(factors) + len(free)):
        if j >= len(factors):
            source, deviation = free[j - len(factors)], 1.0
        elif variances[j]:
            source, deviation = factors[j], np.sqrt(variances[j])
            ridge[k, k] = 1.0
        else:
            continue
        target = design[k]
        k += 1
        for i in range(len(roots)):
            target[i] = deviation * roots[i] * source[i]
    return design, ridge


@compiled
def _solve_primal(
    upper: Array, design: Array, variances: Array, roots: Array, z: Array
) -> tuple[Array, Array, Array]:
    """Solve the normal equations of `_design`, and undo its scaling. Returns (v, b, beta)."""
    target = np.empty_like(z)
    for i in range(len(z)):
        target[i] = roots[i] * z[i]
    x = substitute(upper, design @ target)
    beta = x @ design
    for i in range(len(z)):
        beta[i] = roots[i] * (target[i] - beta[i])
    v = np.zeros_like(variances)
    k = 0
    for j in range(len(v)):
        if variances[j]:
            v[j] = np.sqrt(variances[j]) * x[k]
            k += 1
    return v, x[k:], beta


class PrimalRidge:
    """The regression, factored in its coefficients."""

    def __init__(
        self, problem: Problem, variances: Array, curvature: Array, contrasts: Contrasts = PLAIN
    ) -> None:
        self.problem, self.variances, self.contrasts = problem, variances, contrasts
        self.pulled = np.zeros(len(variances))
        self.roots = np.sqrt(curvature)
        if contrasts is PLAIN:
            self.design, ridge = _design(problem.factors, problem.free, variances, self.roots)
        else:
            unscaled = np.ones(len(curvature))
            design, ridge = _design(problem.factors, problem.free, variances, unscaled)
            self.design = contrasts.of(design)
            self.design *= self.roots
        self.factor = ridge.T
        if len(ridge):  # BLAS refuses a fit with no kernel and no intercept
            gram = blas.dsyrk(1.0, self.design.T, 1.0, ridge.T, trans=1, lower=1, overwrite_c=1)
            self.factor = cholesky(gram)

    def solve(self, z: Array) -> RidgeSolution:
        """Fit the targets z."""
        z = self.contrasts.of(z)
        v, b, beta = _solve_primal(self.factor.T, self.design, self.variances, self.roots, z)
        return RidgeSolution(v, b, self.contrasts.to_rows(beta))

    def resistance(self, shifts: Array) -> Array:
        """The Hessian of the least objective, as z moves along each of the (k, n) `shifts`.

        It is shifts A shifts', where A is the matrix that maps z to beta.
        """
        scaled = self.contrasts.of(shifts) * self.roots
        absorbed = _solve_lower(self.factor, scaled.dot(self.design.T))
        return np.asarray(scaled.dot(scaled.T) - absorbed.dot(absorbed.T))


@compiled
def _normal_matrix(products: Array, used: Array, scales: Array, n_ridged: int, out: Array) -> None:
    """Fill the upper triangle of `out` with the scaled products in use, and the ridge."""
    for i in range(len(used)):
        source, target = products[used[i]], out[i]
        for j in range(i, len(used)):
            target[j] = scales[i] * scales[j] * source[used[j]]
        if i < n_ridged:
            target[i] += 1


def _kept_products(problem: Problem) -> Array:
    """(R + k, R + k) The inner products of the factors and the free rows, which are formed once."""
    if isinstance(problem, ReducedProblem):
        return problem.products

    def form() -> Array:
        design = np.concatenate([problem.factors, problem.free])
        return np.asarray(design @ design.T)

    return problem.kept("products", form, problem.free.tobytes())


class NormalRidge:
    """The regression at one curvature for all rows, whose normal equations are always the same."""

    def __init__(self, problem: Problem, variances: Array, curvature: float) -> None:
        self.problem, self.curvature = problem, curvature
        self.products = _kept_products(problem)
        self.pulled = np.zeros(len(variances))
        in_use = np.flatnonzero(variances)
        n_free = len(problem.free)
        self.used = np.append(in_use, len(variances) + np.arange(n_free))
        self.scales = np.sqrt(curvature * np.append(variances[in_use], np.ones(n_free)))
        matrix = np.zeros((len(self.used), len(self.used)))
        _normal_matrix(self.products, self.used, self.scales, len(in_use), matrix)
        self.factor = cholesky(matrix.T) if len(matrix) else matrix.T

    def _projected(self, z: Array) -> Array:
        """The scaled products of each row of z with the factors and free rows in use."""
        problem = self.problem
        products = np.concatenate([z @ problem.factors.T, z @ problem.free.T], axis=-1)
        return np.asarray(self.scales * products[..., self.used])

    def solve(self, z: Array) -> RidgeSolution:
        """Fit the targets z."""
        x = np.zeros(len(self.products))
        x[self.used] = self.scales * substitute(self.factor.T, self._projected(z))
        v, b = np.split(x, [len(self.pulled)])
        return RidgeSolution(v, b, self.curvature * (z - self.problem.predict(v, b)))

    def resistance(self, shifts: Array) -> Array:
        """The same matrix as `PrimalRidge.resistance`."""
        absorbed = _solve_lower(self.factor, self._projected(shifts))
        return np.asarray(self.curvature * (shifts.dot(shifts.T) - absorbed.dot(absorbed.T)))


class DualRidge:
    """The regression, factored in its rows, as in kernel ridge regression."""

    def __init__(
        self,
        problem: Problem,
        variances: Array,
        curvature: Array,
        dtype: Any,
        contrasts: Contrasts = PLAIN,
    ) -> None:
        self.problem, self.contrasts = problem, contrasts
        self.pulled = variances
        self.no_direct = np.zeros(len(variances))
        n, ranks = len(curvature), problem.spectra.ranks
        # A kernel keeps a Gram matrix of its own if its rank is above a third of n.
        grams = problem.kept(
            f"grams of {dtype}", lambda: Grams(problem.factors, ranks, 3 * ranks > n, dtype=dtype)
        )
        matrix = grams.total(variances)
        if contrasts is not PLAIN:
            matrix += np.tril(matrix, -1).T
            matrix = contrasts.of(contrasts.of(matrix.T).T).T.astype(dtype, copy=False)
        diagonal_of(matrix)[:] += 1 / curvature
        self.factor = cholesky(matrix)
        self.trsv = blas.dtrsv if dtype is float else blas.strsv
        # With the Cholesky factor L, b is the least-squares fit of L^-1 z by the rows L^-1 free.
        self.free = _solve_lower(self.factor, contrasts.of(problem.free))
        self.to_b = self.free.T.dot(inverse_of(self.free.dot(self.free.T)))

    def solve(self, z: Array) -> RidgeSolution:
        """Fit the targets z."""
        half = self.trsv(self.factor, self.contrasts.of(z), lower=1)
        b = half.dot(self.to_b)
        beta = self.trsv(self.factor, half - b.dot(self.free), lower=1, trans=1)
        return RidgeSolution(self.no_direct, b, self.contrasts.to_rows(np.asarray(beta, float)))

    def resistance(self, shifts: Array) -> Array:
        """The same matrix as `PrimalRidge.resistance`."""
        half = _solve_lower(self.factor, self.contrasts.of(shifts))
        half -= half.dot(self.to_b).dot(self.free)
        return np.asarray(half.dot(half.T))


Ridge = PrimalRidge | NormalRidge | DualRidge


def ridge_system(
    problem: Problem,
    variances: Array,
    curvature: Array,
    error: float = 0,
    contrasts: Contrasts = PLAIN,
) -> Ridge:
    """Factor the regression in its cheaper form. Its solutions may be off by the share `error`."""
    if isinstance(problem, ReducedProblem):
        return NormalRidge(problem, variances, curvature[0])
    size = np.count_nonzero(variances) + len(problem.free)
    if size < len(curvature) and _has_fixed_equations(problem):
        return NormalRidge(problem, variances, curvature[0])
    if size < PRIMAL_SHARE * len(curvature):
        return PrimalRidge(problem, variances, curvature, contrasts)
    # Scaled so that its ridge is 1, the matrix has a condition number of about 1 + trace at most.
    trace = variances.dot(problem.spectra.mu) * curvature.sum()
    single = len(curvature) >= SINGLE_ROWS and SINGLE_ROUNDING * (1 + trace) < error
    return DualRidge(problem, variances, curvature, np.float32 if single else float, contrasts)


def _has_fixed_equations(problem: Problem) -> bool:
    """Whether every ridge has the same normal equations, and they are few enough to keep."""
    size, n = problem.factors.shape
    is_plain = type(problem) is Problem and type(problem.loss) is Squared
    return is_plain and size <= KEPT_PER_ROW * n and not np.ptp(problem.weights)


def ridge_fit(system: Ridge, z: Array) -> RidgeFit:
    """Fit the targets z, with the pass over the factors that `solve` leaves out."""
    direct, b, beta = system.solve(z)
    u = system.problem.factors @ beta
    return RidgeFit(direct + system.pulled * u, b, beta, u)
