"""The ridge regressions of several targets, which one factorisation solves.

On complete rows, one matrix A maps any target to its dual solution beta. A missing cell is as good
as one that holds the fit's own prediction, so that its beta is zero. Those values follow from the
corner of A on the missing rows, which is all that a target needs of its own.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from mklbench.core.arrays import Array
from mklbench.objective.shared import SharedProblem
from mklbench.solvers.linalg import diagonal_of
from mklbench.solvers.smooth.ridge import PrimalRidge, cholesky, ridge_system

# The share of its curvature that a missing cell keeps. Else a covariate that varies only where a
# target is missing would make that target's corner singular.
TRACE_OF_CELL = 1e-13


class _Gap(NamedTuple):
    """Targets that lack the same rows, with the Cholesky factor of A's corner on those rows."""

    targets: Array
    rows: Array
    factor: Array


class SharedRidge:
    """The regressions with these (R,) variances, for all of a problem's targets."""

    def __init__(self, problem: SharedProblem, variances: Array, curvature: Array) -> None:
        self.problem, self.curvature = problem, curvature
        self.shifts: Array | None = None  # (k, T, n), if `resistance` has formed them
        self.kernels = np.empty(0, int)  # whose they are
        # A is either held whole, or as diag(curvature) - absorbed' absorbed.
        self.whole: Array | None = None
        system = ridge_system(problem, variances, curvature)
        if isinstance(system, PrimalRidge):
            self.absorbed = solve_triangular(
                system.factor, system.design * system.roots, lower=True, check_finite=False
            )
        else:
            lower = np.tril(lapack.dpotri(system.factor, lower=1)[0])
            self.whole = lower + lower.T
            diagonal_of(self.whole)[:] /= 2
            solved = problem.free @ self.whole
            self.whole -= solved.T @ np.linalg.solve(solved @ problem.free.T, solved)
        self.gaps = [
            _Gap(targets, missing, cholesky(self._corner(missing)))
            for targets, missing, _ in problem.patterns
            if len(missing)
        ]

    def betas(self, z: Array) -> Array:
        """(T, n) Each target's dual solution, for the (T, n) values z on its observed rows."""
        beta = self._times(z)
        if not self.gaps:
            return beta
        filling = np.zeros_like(z)
        for targets, rows, factor in self.gaps:
            cells = np.ix_(targets, rows)
            filling[cells] = cho_solve((factor, True), beta[cells].T, check_finite=False).T
        return np.asarray((beta - self._times(filling)) * self.problem.observed)

    def resistance(self, kernels: Array, rates: Array) -> Array:
        """The (k, k) sum over the targets of `Ridge.resistance`.

        Kernel m shifts the targets by its part of rates @ factors, for the (T, R) `rates`.
        """
        ranks = self.problem.spectra.ranks[kernels]
        count, n = self.problem.y.shape
        # The multiplications that each way takes, for which A counts as a matrix of this width.
        width = n if self.whole is not None else 2 * len(self.absorbed)
        size, k = int(ranks.sum()), len(kernels)
        by_coefficients = size * (n * width + size * (n + count))
        by_shifts = count * n * (size + k * (width + k))
        if by_coefficients < by_shifts:
            return self._by_coefficients(kernels, rates)
        return self._by_shifts(kernels, rates)

    def shift(self, moves: Array, rates: Array) -> Array:
        """(T, n) The sum of the kernels' shifts, as in `resistance`, times their (M,) moves."""
        if self.shifts is not None:
            return np.tensordot(moves[self.kernels], self.shifts, 1)
        problem = self.problem
        return problem.predict(rates * problem.spectra.spread(moves), 0 * problem.first_b)

    def _by_shifts(self, kernels: Array, rates: Array) -> Array:
        """Form each kernel's shift of each target, which suits a few kernels of high rank."""
        problem, k = self.problem, len(kernels)
        self.kernels = kernels
        self.shifts = shifts = np.empty((k, *problem.y.shape))
        for shift, m in zip(shifts, kernels):
            block = problem.spectra.block(m)
            np.matmul(rates[:, block], problem.factors[block], out=shift)
        pushed = self._times(shifts.reshape(-1, shifts.shape[2])).reshape(shifts.shape)
        total = shifts.reshape(k, -1) @ pushed.reshape(k, -1).T
        for targets, rows, factor in self.gaps:
            for target in targets:
                total -= _relief(factor, pushed[:, target, rows])
        return np.asarray(total)

    def _by_coefficients(self, kernels: Array, rates: Array) -> Array:
        """Sum over the targets first, which suits many kernels of low rank."""
        spectra = self.problem.spectra
        columns = np.isin(spectra.owner, kernels)
        ranks = spectra.ranks[kernels]
        starts = ranks.cumsum() - ranks
        factors, rates = self.problem.factors[columns], rates[:, columns]
        pushed = self._times(factors)
        pairs = (factors @ pushed.T) * (rates.T @ rates)
        total = np.add.reduceat(np.add.reduceat(pairs, starts), starts, axis=1)
        for targets, rows, factor in self.gaps:
            on_missing = pushed[:, rows]
            for target in targets:
                by_kernel = np.add.reduceat(rates[target, :, None] * on_missing, starts)
                total -= _relief(factor, by_kernel)
        return np.asarray(total)

    def _times(self, rows: Array) -> Array:
        """rows @ A."""
        if self.whole is not None:
            return np.asarray(rows @ self.whole)
        return np.asarray(rows * self.curvature - (rows @ self.absorbed.T) @ self.absorbed)

    def _corner(self, rows: Array) -> Array:
        """The part of A on these rows and columns."""
        if self.whole is not None:
            corner = self.whole[np.ix_(rows, rows)]
        else:
            absorbed = self.absorbed[:, rows]
            corner = np.diag(self.curvature[rows]) - absorbed.T @ absorbed
        return np.asarray(corner + np.diag(TRACE_OF_CELL * self.curvature[rows]))


def _relief(factor: Array, pushed: Array) -> Array:
    """How much less a target resists k shifts, as its missing cells give way.

    `pushed` holds the shifts times A, on those cells.
    """
    half = solve_triangular(factor, pushed.T, lower=True, check_finite=False)
    return np.asarray(half.T @ half)
