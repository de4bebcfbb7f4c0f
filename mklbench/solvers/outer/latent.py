"""Fits latent groups on the native solver, as a plain sum of norms.

Each group becomes one large kernel, made of copies of its members' factors. A kernel's coefficients
are then the sum of those of its copies.
"""

from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Stop, Substituted
from mklbench.solvers.native import along_path
from mklbench.solvers.outer.function import Groups

MOST_COPIES = 4  # of each kernel on average; deeply nested groups would need too much memory


class _Copies:
    """The factors with one kernel for each group."""

    def __init__(self, problem: Problem, groups: Groups) -> None:
        self.groups = groups  # held, so that its id stays its own
        spectra = problem.spectra
        ranks = spectra.ranks[groups.kernels]
        # How far each member's coefficients lie from those of its copy.
        offsets = spectra.starts[groups.kernels] - (ranks.cumsum() - ranks)
        # For each copied coefficient, the one that it is a copy of.
        self.originals = np.repeat(offsets, ranks) + np.arange(ranks.sum())
        self.weights = np.repeat(groups.weights, ranks)
        self.factors = problem.factors[self.originals]
        group_ranks = np.add.reduceat(ranks, groups.starts[:-1])
        self.spectra = Spectra(spectra.mu[self.originals], group_ranks)


def solve_latent(
    problem: Problem, groups: Groups, weights: Array, lam: float, stop: Stop, start: Solution | None
) -> Solution:
    """Fit the latent `groups` of the norms |weights_m v_m|, at this lam."""
    copies = problem.kept("copies", lambda: _Copies(problem, groups), id(groups))
    posed = replace(problem, factors=copies.factors, spectra=copies.spectra)
    terms = Terms(copies.spectra, weights=copies.weights * weights[copies.originals])
    inner_start = start.inner if isinstance(start, Substituted) else None
    inner = along_path(posed, terms, lam, stop, inner_start)
    v = np.bincount(copies.originals, inner.v, len(weights))  # adds up each coefficient's copies
    return Substituted(
        v, inner.b, inner.alpha, inner.objective, inner.gap, inner.status, inner.trace, inner=inner
    )
