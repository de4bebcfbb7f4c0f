"""The linear algebra of a mixed model, whose random effects are the kernels' components.

With variances theta, the rows' precisions w and the unpenalised terms X, the target has the
covariance V = sum_m theta_m K_m + diag(1 / w). All that the marginal likelihood needs follows from

    P = V^-1 - V^-1 X (X' V^-1 X)^-1 X' V^-1.

It is computed from a matrix of the size of the rows or of the factors, whichever is smaller.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from mklbench import Array

WORTH_A_GRAM = 0.25  # a kernel whose rank is this share of the rows is quicker as a Gram matrix


class Effects:
    """M random effects on n rows, as (R, n) factors of these ranks, and (k, n) fixed effects."""

    def __init__(self, factors: Array, ranks: Array, free: Array) -> None:
        self.factors = factors
        self.ranks = ranks
        self.free = free
        self.owner = np.repeat(np.arange(len(ranks)), ranks)
        self._products: tuple[Array, Array] | None = None
        self._kernel: tuple[Array, Array] | None = None

    def sums(self, by_coefficient: Array) -> Array:
        """(M,) Add up (R,) values within each effect."""
        return np.bincount(self.owner, by_coefficient, len(self.ranks))

    def components(self, coefficients: Array) -> Array:
        """(n, M) Each effect's function, given (R,) coefficients of the factors."""
        cells = self.owner, np.arange(len(self.owner))
        by_effect = sparse.csr_array((coefficients, cells), (len(self.ranks), len(self.owner)))
        return np.asarray(by_effect @ self.factors).T

    def projector(self, variances: Array, precisions: Array) -> "Projector":
        """P, for (M,) variances of the effects and (n,) precisions of the rows."""
        rank, n = self.factors.shape
        form = _ByCoefficients if rank + len(self.free) < n else _ByRows
        return form(self, variances, precisions)

    @cached_property
    def stacked(self) -> Array:
        """(R + k, n) The factors, and below them the fixed effects."""
        return np.vstack([self.factors, self.free])

    def products(self, precisions: Array) -> Array:
        """The weighted products of `stacked`. A regression asks for the same ones at every step."""
        if self._products is None or self._products[0] is not precisions:
            weighted = self.stacked * np.sqrt(precisions)
            self._products = precisions, weighted @ weighted.T
        return self._products[1]

    @cached_property
    def grams(self) -> dict[int, Array]:
        """The Gram matrices of the effects of high rank."""
        high = np.flatnonzero(self.ranks > WORTH_A_GRAM * self.factors.shape[1])
        blocks = {m: self.factors[self.owner == m] for m in high.tolist()}
        return {m: block.T @ block for m, block in blocks.items()}

    @cached_property
    def low(self) -> tuple[Array, Array]:
        """The factors of the other effects, and the effect that owns each."""
        is_low = ~np.isin(self.owner, list(self.grams))
        return self.factors[is_low], self.owner[is_low]

    def kernel(self, variances: Array) -> Array:
        """(n, n) sum_m theta_m K_m. Every class asks for the same one."""
        if self._kernel is None or self._kernel[0] is not variances:
            factors, owner = self.low
            scaled = factors * np.sqrt(variances[owner])[:, None]
            total = scaled.T @ scaled
            for m, gram in self.grams.items():
                total += variances[m] * gram
            self._kernel = variances, total
        return self._kernel[1]


class Projector(ABC):
    """P at one setting of the variances and the precisions."""

    log_determinant: float  # log |V| + log |X' V^-1 X| + sum log w

    def __init__(self, effects: Effects, variances: Array, precisions: Array) -> None:
        self.effects = effects
        self.variances = variances
        self.precisions = precisions

    @abstractmethod
    def __call__(self, columns: Array) -> Array:
        """Multiply (n, j) columns by P."""

    @abstractmethod
    def degrees(self) -> Array:
        """(M,) theta_m tr(P K_m), which is each effect's degrees of freedom."""

    @abstractmethod
    def diagonal(self) -> Array:
        """(n,) The diagonal of P."""

    @abstractmethod
    def block(self, rows: Array) -> Array:
        """The part of P that lies in these rows and the same columns."""


class _ByRows(Projector):
    """Factors the (n, n) matrix I + S K S, where S holds the roots of the precisions."""

    def __init__(self, effects: Effects, variances: Array, precisions: Array) -> None:
        super().__init__(effects, variances, precisions)
        self._roots = np.sqrt(precisions)[:, None]
        matrix = effects.kernel(variances) * self._roots
        matrix *= self._roots.T
        matrix[np.diag_indices_from(matrix)] += 1
        self._lower = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        solved = self._solve(effects.free.T)
        fixed = np.linalg.cholesky(effects.free @ solved)
        self._fixed = np.linalg.solve(fixed, solved.T)  # P = V^-1 - fixed' fixed
        self.log_determinant = _log_determinant(self._lower) + _log_determinant(fixed)

    def _solve(self, columns: Array) -> Array:
        """Multiply (n, j) columns by V^-1."""
        solved = cho_solve((self._lower, True), self._roots * columns, check_finite=False)
        return np.asarray(self._roots * solved)

    def __call__(self, columns: Array) -> Array:
        return np.asarray(self._solve(columns) - self._fixed.T @ (self._fixed @ columns))

    @cached_property
    def _matrix(self) -> Array:
        triangle, _ = lapack.dpotri(self._lower, lower=True)
        matrix: Array = triangle + triangle.T
        matrix[np.diag_indices_from(matrix)] /= 2
        matrix *= self._roots
        matrix *= self._roots.T
        matrix -= self._fixed.T @ self._fixed
        return matrix

    def degrees(self) -> Array:
        factors, owner = self.effects.low
        by_coefficient = np.einsum("ij,ij->i", factors @ self._matrix, factors)
        traces = np.zeros(len(self.variances))
        np.add.at(traces, owner, by_coefficient)
        for m, gram in self.effects.grams.items():
            traces[m] = np.vdot(self._matrix.ravel("K"), gram)
        return np.asarray(self.variances * traces)

    def diagonal(self) -> Array:
        return self._matrix.diagonal()

    def block(self, rows: Array) -> Array:
        return np.asarray(self._matrix[np.ix_(rows, rows)])


class _ByCoefficients(Projector):
    """Factors the posterior precision of the R + k coefficients, each in its prior's units."""

    def __init__(self, effects: Effects, variances: Array, precisions: Array) -> None:
        super().__init__(effects, variances, precisions)
        random = np.arange(len(effects.owner))
        self._scales = np.ones((len(effects.stacked), 1))
        self._scales[random, 0] = np.sqrt(variances[effects.owner])
        matrix = effects.products(precisions) * self._scales
        matrix *= self._scales.T
        matrix[random, random] += 1
        self._lower = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        self.log_determinant = _log_determinant(self._lower)

    def __call__(self, columns: Array) -> Array:
        stacked, precisions = self.effects.stacked, self.precisions[:, None]
        correlations = self._scales * (stacked @ (precisions * columns))
        solved = cho_solve((self._lower, True), correlations, check_finite=False)
        return np.asarray(precisions * (columns - stacked.T @ (self._scales * solved)))

    def degrees(self) -> Array:
        inverse, _ = lapack.dtrtri(self._lower, lower=True)
        posterior = np.einsum("ij,ij->j", inverse, inverse)[: len(self.effects.owner)]
        return self.effects.sums(1 - posterior)

    def _whitened(self, rows: Array | slice) -> Array:
        """The U of these rows, where P = diag(precisions) - U'U."""
        scaled = self._scales * self.effects.stacked[:, rows] * self.precisions[rows]
        return np.asarray(solve_triangular(self._lower, scaled, lower=True, check_finite=False))

    def diagonal(self) -> Array:
        whitened = self._whitened(slice(None))
        return np.asarray(self.precisions - np.einsum("ij,ij->j", whitened, whitened))

    def block(self, rows: Array) -> Array:
        whitened = self._whitened(rows)
        return np.asarray(np.diag(self.precisions[rows]) - whitened.T @ whitened)


def _log_determinant(lower: Array) -> float:
    """The log determinant of the matrix that has this Cholesky factor."""
    return 2 * float(np.log(lower.diagonal()).sum())
