"""Latent groups, as a plain sum of norms: each group is one kernel, made of copies of its own."""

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
    def __init__(self, problem: Problem, groups: Groups) -> None:
        spectra, self.groups = problem.spectra, groups  # held, so that its id stays its own
        ranks = spectra.ranks[groups.kernels]
        firsts = spectra.starts[groups.kernels] - (ranks.cumsum() - ranks)
        self.rows = np.repeat(firsts, ranks) + np.arange(ranks.sum())
        self.weights, self.factors = np.repeat(groups.weights, ranks), problem.factors[self.rows]
        self.spectra = Spectra(spectra.mu[self.rows], np.add.reduceat(ranks, groups.starts[:-1]))


def solve_latent(
    problem: Problem, groups: Groups, weights: Array, lam: float, stop: Stop, start: Solution | None
) -> Solution:
    """`weights` (R,) are those of the kernels' norms."""
    copies = problem.kept("copies", lambda: _Copies(problem, groups), id(groups))
    posed = replace(problem, factors=copies.factors, spectra=copies.spectra)
    terms = Terms(copies.spectra, weights=copies.weights * weights[copies.rows])
    near = start.own if isinstance(start, Substituted) else None
    own = along_path(posed, terms, lam, stop, near)
    v = np.bincount(copies.rows, own.v, len(weights))
    return Substituted(v, own.b, own.alpha, own.objective, own.gap, own.status, own.trace, own=own)
