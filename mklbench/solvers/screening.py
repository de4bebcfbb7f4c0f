"""Solves a problem of very many kernels on the few that are in use or nearest to entering.

One pass over all factors then certifies the fit, or finds the kernels that were wrongly left out.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Progress, Stop

MANY_KERNELS = 600  # from which screening pays
NEWCOMERS = 50  # so many kernels at zero join in one round, and two more for each one in use

Method = Callable[[Problem, Terms, Stop, Solution], Solution]


def can_screen(problem: Problem, terms: Terms) -> bool:
    """Whether the kernels are many, and each can be left out whatever the others do."""
    if type(problem) is not Problem or len(terms.spectra) < MANY_KERNELS or terms.coupling:
        return False
    return terms.weights is not None or bool(terms.slope.all())


def by_screening(method: Method, terms: Terms, progress: Progress, start: Solution) -> Solution:
    """Solve on a growing set of kernels, from the shortlist of `start`, and record each round."""
    problem, stop, spectra = progress.problem, progress.stop, terms.spectra
    v, b, alpha, working = start.v, start.b, start.alpha, start.shortlist
    if working is None:
        scores = terms.dual_norms(problem.correlations(alpha), exact_from=1)
        in_use = np.flatnonzero(spectra.norms(v) > 0)
        working = _with_newcomers(in_use, scores, len(in_use))
    while True:
        few, own = terms.among(working), spectra.positions(working)
        small = replace(problem, factors=problem.factors[own], spectra=few.spectra)
        small_stop = replace(stop, seconds=progress.seconds_left)
        fit = method(small, few, small_stop, replace(start, v=v[own], b=b, alpha=alpha))

        v, b, alpha = np.zeros(len(v)), fit.b, fit.alpha
        v[own] = fit.v
        u = problem.correlations(alpha)
        scores = terms.dual_norms(u, exact_from=1)
        would_enter = np.count_nonzero(scores > 1) > np.count_nonzero(scores[working] > 1)
        if would_enter:
            bound = problem.lower_bound(terms, alpha, u)
        else:  # the other kernels add nothing to the penalty's conjugate
            bound = problem.lower_bound(few, alpha, u[own])
        progress.record(progress.steps + fit.trace[-1].iteration, v, b, alpha, fit.objective, bound)
        in_use = working[few.spectra.norms(fit.v) > 0]
        is_enough = progress.converged and not stop.settle_support
        if is_enough or progress.late or not would_enter:
            shortlist = _with_newcomers(in_use, scores, len(in_use))
            return replace(progress.solution(), shortlist=shortlist)
        working = _with_newcomers(working, scores, len(in_use))


def _with_newcomers(held: Array, scores: Array, n_in_use: int) -> Array:
    """The positions of the `held` kernels, and of the others whose scores are highest."""
    ranking = -scores
    ranking[held] = -np.inf
    count = min(len(held) + NEWCOMERS + 2 * n_in_use, len(scores))
    return np.sort(np.argpartition(ranking, count - 1)[:count])
