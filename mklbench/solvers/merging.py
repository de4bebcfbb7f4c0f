"""Merges all the kernels into one, under a pure ridge.

There they enter only through their weighted sum, whose factor has at most n coefficients.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.grams import Grams

WORTH_MERGING = 1.5  # the number of coefficients for each row, above which merging pays
ROUNDING = 1e-13  # of the sum's diagonal; the factor ends at pivots this small


class Merged:
    """The factor of sum_m variances_m K_m, and the map from its coefficients back to v."""

    def __init__(self, problem: Problem, variances: Array) -> None:
        ranks = problem.spectra.ranks
        self.original = problem.factors
        self.variances = variances.repeat(ranks)
        none_large = np.zeros(len(ranks), dtype=bool)  # so no kernel's own Gram matrix is kept
        total = Grams(problem.factors, ranks, none_large).total(self.variances)

        # The sum may be singular, so it is factored by Cholesky's method with pivoting.
        least_pivot = ROUNDING * total.diagonal().max()
        lower, pivots, rank, _ = lapack.dpstrf(total, tol=least_pivot, lower=1, overwrite_a=1)
        lower = np.tril(lower[:, :rank])
        order = pivots - 1  # LAPACK counts from 1
        self.anchors = order[:rank]  # the rows that span the sum
        self.corner = np.asfortranarray(lower[:rank])  # the factor on those rows
        self.factors = np.empty((rank, len(total)))
        self.factors[:, order] = lower.T
        self.spectra = Spectra(np.mean(self.factors**2, axis=1), np.array([rank]))

    def posed(self, problem: Problem) -> Problem:
        """The same problem, with the sum as its only kernel."""
        return replace(problem, factors=self.factors, spectra=self.spectra)

    def unmerged(self, merged_v: Array) -> Array:
        """The kernels' coefficients v for the function that has these coefficients in the sum."""
        beta = np.zeros(self.factors.shape[1])  # the function is the sum's Gram matrix times this
        beta[self.anchors] = blas.dtrsv(self.corner, merged_v, lower=1, trans=1)
        return np.asarray(self.variances * (self.original @ beta))


def merged(problem: Problem, terms: Terms) -> Merged | None:
    """Merge the kernels, if the penalty is a pure ridge and they have enough coefficients.

    Each kernel enters the sum in inverse proportion to its ridge, scaled so that the merged
    kernel's ridge is the greatest of them.
    """
    size, n = problem.factors.shape
    if terms.weights is not None or size <= WORTH_MERGING * n:
        return None
    has_other_terms = terms.coupling or terms.radius or terms.slope.any()
    if has_other_terms or not terms.ridge.all():
        return None
    variances = terms.ridge.max() / terms.ridge
    return problem.kept("merged", lambda: Merged(problem, variances), variances.tobytes())
