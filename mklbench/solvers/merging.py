"""Under a pure ridge the kernels enter only through their sum, whose factor has at most n rows."""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.grams import Grams

WORTH_MERGING = 1.5  # coefficients for each row
ROUNDING = 1e-13  # of the sum's diagonal


class Merged:
    """The factor of sum_m K_m variances_m, and the map from its coefficients to v."""

    def __init__(self, problem: Problem, variances: Array) -> None:
        factors, ranks, n = problem.factors, problem.spectra.ranks, len(problem.y)
        self.original, self.variances = factors, variances.repeat(ranks)
        total = Grams(factors, ranks, ranks < 0).total(self.variances)
        least = ROUNDING * total.diagonal().max()
        lower, order, rank, _ = lapack.dpstrf(total, tol=least, lower=1, overwrite_a=1)
        lower, self.anchors = np.tril(lower[:, :rank]), order[:rank] - 1
        self.corner, self.factors = np.asfortranarray(lower[:rank]), np.empty((rank, n))
        self.factors[:, order - 1] = lower.T
        self.spectra = Spectra(np.mean(self.factors**2, axis=1), np.array([rank]))

    def posed(self, problem: Problem) -> Problem:
        return replace(problem, factors=self.factors, spectra=self.spectra)

    def outward(self, own: Array) -> Array:
        beta = np.zeros(self.factors.shape[1])
        beta[self.anchors] = blas.dtrsv(self.corner, own, lower=1, trans=1)
        return np.asarray(self.variances * (self.original @ beta))


def merged(problem: Problem, terms: Terms) -> Merged | None:
    """Its own penalty is the greatest of the ridges."""
    if terms.weights is not None or len(problem.factors) <= WORTH_MERGING * len(problem.y):
        return None
    if terms.coupling or terms.radius or terms.slope.any() or not terms.ridge.all():
        return None
    variances = terms.ridge.max() / terms.ridge
    return problem.kept("merged", lambda: Merged(problem, variances), variances.tobytes())
